"""Takes the benchmark's fields from every page of a site: scrapy runspider FILE -a seed=URL -o OUT"""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import scrapy
from scrapy.http import Response


class Fields(scrapy.Spider):
    name = "fields"
    seed: str
    custom_settings = {  # noqa: RUF012 - Scrapy does not declare it as a ClassVar
        "CONCURRENT_REQUESTS": 64,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
        "COOKIES_ENABLED": False,
        "LOG_LEVEL": "ERROR",
        "TELNETCONSOLE_ENABLED": False,
    }

    async def start(self) -> AsyncIterator[scrapy.Request]:
        self.queued = {self.seed}
        yield scrapy.Request(self.seed)

    def rows(self, response: Response) -> Iterator[dict[str, Any]]:
        yield {
            "url": response.url,
            "heading": response.css("h1::text").get(),
            "sections": response.css("h2::text").getall(),
        }

    def parse(self, response: Response, **_: Any) -> Iterator[Any]:
        yield from self.rows(response)
        # A set of its own is much quicker than making a request for Scrapy's filter to drop.
        for href in response.css("a::attr(href)").getall():
            url = response.urljoin(href).partition("#")[0]
            if url not in self.queued:
                self.queued.add(url)
                yield scrapy.Request(url)
