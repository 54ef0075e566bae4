"""Crawls a file of hosts: scrapy runspider FILE -a seeds=FILE [-a follow=yes]"""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from scrapy import Request, Spider, signals
from scrapy.http import Response, TextResponse


class Hosts(Spider):
    name = "hosts"

    def __init__(self, seeds: str, follow: str = "no", **others: Any) -> None:
        super().__init__(**others)
        self.seeds = Path(seeds).read_text().split()
        self.follow = follow == "yes"
        self.queued = set(self.seeds)

    async def start(self) -> AsyncIterator[Request]:
        # The scheduler looks at every queued host for each request, so seeds wait outside it.
        for seed in self.seeds:
            if self.crawler.engine.needs_backout():
                await self.crawler.signals.wait_for(signals.scheduler_empty)
            yield Request(seed)

    def parse(self, response: Response, **_: Any) -> Iterator[Request]:
        if not self.follow or not isinstance(response, TextResponse):
            return
        root = response.urljoin("/")
        page = response.selector.root
        # Every other host is a seed already. Plain lxml and a set are quicker than Scrapy's
        # selectors and filter.
        for href in set(page.xpath("//a/@href", smart_strings=False)):
            url = response.urljoin(href).partition("#")[0]
            if url.startswith(root) and url not in self.queued:
                self.queued.add(url)
                yield Request(url)
