"""Times a peer's main text for the HTML files in a directory: extractors.py PEER DIR [PASSES]"""

import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path


def extractor(peer: str) -> Callable[[str], object]:
    if peer == "trafilatura":
        extract = importlib.import_module("trafilatura").extract
        return lambda page: extract(page, include_comments=False)
    if peer == "resiliparse":
        extract = importlib.import_module("resiliparse.extract.html2text").extract_plain_text
        return lambda page: extract(page, main_content=True)
    sys.exit(f"{peer} is neither trafilatura nor resiliparse")


def main(peer: str, directory: str, passes: str = "3") -> None:
    extract = extractor(peer)
    pages = [path.read_text("utf-8", "replace") for path in Path(directory).glob("*.html")]

    def one_pass() -> float:
        started = time.process_time()
        for page in pages:
            extract(page)
        return time.process_time() - started

    best = min(one_pass() for _ in range(int(passes)))
    print(f"{peer}: {len(pages)} pages, {best * 1e3 / len(pages):.3f} ms a page")


if __name__ == "__main__":
    main(*sys.argv[1:])
