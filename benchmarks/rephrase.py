"""Rephrases some real pages through a running OpenAI-compatible server, and counts what is kept and rejected."""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import zstandard

import crawlmill
from benchmarks.stand_ins import stand_ins


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", help="Such as http://127.0.0.1:8000/v1")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--shared", type=lambda path: Path(path).resolve(), default="../shared")
    parser.add_argument("--pages", type=int, default=60)
    options = parser.parse_args()
    rows = map(json.loads, zstandard.open(options.shared / "data/sources/topics/weborganizer.jsonl.zst", "rt"))
    short = [
        json.dumps({"text": row["text"]})
        for row in rows
        if 600 < len(row["text"]) < 1500 and "Adult" not in row["topic"]
    ]
    with tempfile.TemporaryDirectory() as out:
        (pages := Path(out, "pages.jsonl")).write_text(
            "\n".join(short[:: len(short) // options.pages][: options.pages])
        )
        settings = [*stand_ins("nemotron-cc", options.shared, encoder=True), f"rephrase.server={options.server}"]
        settings += [f"rephrase.served_model={options.model}", "rephrase.concurrency=4"]
        stages = ["classify", "partition", "rephrase", "tokenize", "mix"]
        for label, more in (("First run", []), ("Again, in another layout", ["layout.partitions=2"])):
            started = time.monotonic()
            dataset = crawlmill.run(pages, out, recipe="nemotron-cc", overrides=settings + more, stages=stages)
            print(
                f"{label}: {time.monotonic() - started:.0f} s, "
                f"{len(dataset.state.store.sizes('replies'))} replies stored"
            )
        made = [document for document in dataset.documents() if document["source"] == "synthetic"]
        print("Kept:", dict(Counter(document["metadata"]["synthetic"]["style"] for document in made)))
        print(
            "Rejected:",
            dict(Counter(row["reason"] for row in dataset.dropped())),
            "Problems:",
            crawlmill.verify(dataset),
        )
        for document in made[:3]:
            print(f"\n{document['id']}: {document['text'][:300]!r}")


if __name__ == "__main__":
    main()
