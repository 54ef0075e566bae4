"""Takes a row for each product of the benchmark's shop: scrapy runspider FILE -a seed=URL -o OUT"""

from collections.abc import Iterator
from typing import Any

import scrapy_fields
from scrapy.http import Response


class Items(scrapy_fields.Fields):
    name = "items"

    def rows(self, response: Response) -> Iterator[dict[str, Any]]:
        for product in response.css("li.product"):
            yield {
                "url": response.url,
                "name": product.css("h3::text").get(),
                "price": product.css(".price::text").get(),
                "stock": product.css(".stock::text").get(),
                "image": response.urljoin(product.css("img::attr(src)").get("")),
            }
