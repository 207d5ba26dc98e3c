"""Each extractor's time, tokens and word F1 against the pages' published main texts."""

import argparse
import json
import re
import statistics
import tempfile
from collections import Counter
from pathlib import Path

import zstandard

import crawlmill

EXTRACTORS = {
    "Resiliparse": [],
    "Trafilatura": ["extract.extractor=trafilatura"],
    "jusText": ["extract.extractor=justext"],
    "All visible text, as in WET": ["extract.resiliparse.main_content=false"],
}


def f1(text, truth):
    found, wanted = (Counter(re.findall(r"\w+", each.lower())) for each in (text, truth))
    return 2 * (found & wanted).total() / max(found.total() + wanted.total(), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default="../shared")
    parser.add_argument("--dump", default="CC-MAIN-2026-91")
    options = parser.parse_args()
    labels, pages = (
        [json.loads(line) for line in zstandard.open(options.shared / f"data/labels/{name}.jsonl.zst", "rt")]
        for name in ("extraction", "pages")
    )
    urls = {page["url"] for page in pages if page["dump"] == options.dump}
    labels = [row for row in labels if row.get("main_text") and row["url"] in urls]
    sources = [source for source, count in Counter(row["source"] for row in labels).most_common() if count >= 20]
    print(
        f"{len(urls):,} pages, {len(labels):,} with a main text\n\n"
        f"| Extractor | ms a page | Tokens | F1 | {' | '.join(sources)} |"
    )
    for name, overrides in EXTRACTORS.items():
        with tempfile.TemporaryDirectory() as out:
            given = {"recipe": "starter", "stages": ["tokenize"], "crawl_root": options.shared / "data/crawl"}
            dataset = crawlmill.run(options.dump, out, overrides=overrides, workers=1, **given)
            status, texts = dataset.status(), {d["metadata"]["url"]: d["text"] for d in dataset.documents()}
        scores = [(row["source"], f1(texts.get(row["url"], ""), row["main_text"])) for row in labels]
        means = [
            statistics.mean(score for own, score in scores if source in (own, None)) for source in (None, *sources)
        ]
        reading = status["stages"][0]
        milliseconds = reading["cpu_seconds"] / reading["docs_in"] * 1000
        print(
            f"| {name} | {milliseconds:.1f} | {status['tokens']:,} | {' | '.join(f'{mean:.3f}' for mean in means)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
