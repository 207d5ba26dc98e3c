"""Crawlmill's C4, Gopher and FineWeb filters and its MinHash beside datatrove's, on the same extracted texts."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa

import crawlmill
from benchmarks.measure import ONE_THREAD, fresh
from crawlmill.assets.pins import load_asset
from crawlmill.recipe.filters import Filter
from crawlmill.stages.filter.chain import Chain

BATCH = 300


def ours(name, texts):
    chain, reasons, edited = Chain(Filter(pipeline={name: {"name": name}}), load_asset), [], []
    chain.try_out()
    started = time.process_time()
    for first in range(0, len(texts), BATCH):
        batch = pa.array(texts[first : first + BATCH], pa.large_string())
        results = chain.apply(batch, [{} for _ in range(len(batch))])
        edited.append(results[0])
        reasons += results[1]
    return time.process_time() - started, reasons, pa.chunked_array(edited).to_pylist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="A Python that has datatrove[processing] and spaCy.")
    parser.add_argument("--shared", type=Path, default="../shared")
    parser.add_argument("--dumps", nargs="+", default=["CC-MAIN-2026-90", "CC-MAIN-2026-91"])
    parser.add_argument(
        "--keep", type=Path, help="Store datatrove's results here, or reuse them. For comparing decisions."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        reading = {"recipe": "starter", "stages": ["extract"], "crawl_root": options.shared / "data/crawl"}
        rows = [
            {"id": d["id"], "text": d["text"]} for d in crawlmill.run(options.dumps, scratch, **reading).documents()
        ]
        (path := Path(scratch, "texts.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
        if not (stored := options.keep or Path(scratch, "theirs.json")).exists():
            command = [options.python, "-P", Path(__file__).with_name("datatrove_side.py"), path]
            stored.write_bytes(
                subprocess.run(command, capture_output=True, check=True, env=os.environ | ONE_THREAD).stdout
            )
        theirs, texts = json.loads(stored.read_bytes()), [row["text"] for row in rows]
        minhash = theirs.pop("minhash")
        print(f"{len(texts):,} texts, {sum(len(text.encode()) for text in texts) / 1e6:.1f} MB")
        for name, peer in theirs.items():
            runs = [ours(name, texts) for _ in range(5)]
            cpu, (_, reasons, edited) = statistics.median(run[0] for run in runs), runs[0]
            differing = Counter((a, b) for a, b in zip(reasons, peer["reasons"], strict=True) if bool(a) != bool(b))
            both = [n for n, pair in enumerate(zip(reasons, peer["reasons"], strict=True)) if not any(pair)]
            print(
                f"{name}: same decision for {1 - differing.total() / len(texts):.2%}; {cpu:.3f} s against "
                f"{peer['cpu']:.1f} s, {peer['cpu'] / cpu:.0f}x; same text for "
                f"{sum(edited[n].strip() == peer['texts'][n].strip() for n in both):,} of {len(both):,} that both keep"
            )
            print(f"  Differences, ours and theirs: {dict(differing)}")
        given = {"recipe": "fineweb", "stages": ["minhash"], "workers": 1}
        runs = [crawlmill.run(path, fresh(Path(scratch, "out")), **given).status()["stages"][-1] for _ in range(5)]
        cpu = statistics.median(run["cpu_seconds"] for run in runs)
        times = f"{cpu:.3f} s against {minhash['cpu']:.1f} s, {minhash['cpu'] / cpu:.0f}x"
        print(f"minhash: keeps {runs[0]['docs_out']:,} against {minhash['kept']:,}; {times}")


if __name__ == "__main__":
    main()
