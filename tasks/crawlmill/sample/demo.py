"""Generates a small crawl with something for every stage to do, and runs the starter recipe on it."""

import html
import os
import random

from crawlmill.engine.runner import Progress
from crawlmill.pipeline.local import run
from crawlmill.report.dataset import Dataset
from crawlmill.sample.prose import article
from crawlmill.sample.warc import dump_files, response
from crawlmill.storage import Store, open_store

DUMP = "CC-MAIN-2000-01"


def page(text: str) -> bytes:
    paragraphs = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in text.split("\n\n"))
    return f'<html><body><nav><a href="/">Home</a></nav><main>{paragraphs}</main></body></html>'.encode()


def sample_crawl(dump: str = DUMP, files: int = 4, pages: int = 150) -> dict[str, bytes]:
    rng = random.Random(dump)
    footer, texts, archives = article(rng, 3), [article(rng)], []
    for file in range(files):
        records = []
        for number in range(pages):
            fresh, earlier = article(rng, rng.randint(3, 8)), rng.choice(texts)
            flawed = [
                earlier,
                f"{earlier} This page was last updated on day {number}.",
                f"{fresh}\n\n{footer}",
                "Page under construction.",
                "\n\n".join([fresh.partition("\n")[0]] * 6),
                "Der Zug fährt heute nicht, weil die Strecke nach dem Sturm gesperrt ist. " * 12,
            ]
            text = rng.choice(flawed) if rng.random() < 0.3 else fresh
            texts += [fresh] * (text is fresh)
            url, date = (
                f"https://site{rng.randrange(40)}.example/{dump}/{file}/{number}",
                f"2026-01-{file % 28 + 1:02}T12:00:00Z",
            )
            records.append(response(url, page(text), date, status=404 if rng.random() < 0.03 else 200))
        archives.append(b"".join(records))
    return dump_files(dump, archives)


def write_missing(store: Store, files: dict[str, bytes]) -> None:
    """Files that are there stay untouched, so that a second run finds its work done."""
    present = store.sizes("crawl-data")
    for path, data in files.items():
        if present.get(path) != len(data):
            store.write(path, [data])


def demo(out: str | os.PathLike[str] = "out", workers: int | None = None, progress: Progress | None = None) -> Dataset:
    """Write the crawl to OUT/sample-crawl and its dataset to OUT/demo."""
    crawl = open_store(f"{os.fspath(out).rstrip('/')}/sample-crawl")
    write_missing(crawl, sample_crawl())
    return run(DUMP, out, name="demo", recipe="starter", crawl_root=crawl.uri, workers=workers, progress=progress)
