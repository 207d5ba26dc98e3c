"""`crawlmill estimate` against whole runs, on real pages and on short documents."""

import argparse
import json
import subprocess
from pathlib import Path

import crawlmill
from benchmarks.corpus import write_corpus
from benchmarks.large import write_warc
from benchmarks.measure import CRAWLMILL, fresh, run
from benchmarks.scale import STAGES


def compare(label, arguments, out):
    arguments = [*map(str, arguments), "--recipe", "starter", "--set", "mix.shares=null"]
    found = json.loads(
        subprocess.run([*CRAWLMILL, "estimate", *arguments, "--json"], capture_output=True, check=True).stdout
    )
    run([*CRAWLMILL, "run", *arguments, "--out", fresh(out), "--name", "whole", "--workers", 1])
    dataset = crawlmill.Dataset(out / "whole")
    status = dataset.status()
    actual = {
        "cpu_seconds": sum(stage["cpu_seconds"] for stage in status["stages"]),
        "tokens": status["tokens"],
        "disk_bytes": sum(dataset.state.store.sizes("work").values()),
    }
    errors = (
        f"{name} {found[name]['expected'] / value - 1:+.0%}"
        + " (out of range)" * (not found[name]["low"] <= value <= found[name]["high"])
        for name, value in actual.items()
    )
    print(f"{label}, from {found['sample_bytes'] / found['input_bytes']:.1%}: {', '.join(errors)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--shared", type=Path, default="../shared")
    options = parser.parse_args()
    out, warc, root = options.scratch / "out", options.scratch / "large.warc.gz", options.shared / "data/crawl"
    for dumps in (["CC-MAIN-2026-90"], ["CC-MAIN-2026-91"], ["CC-MAIN-2026-90", "CC-MAIN-2026-91"]):
        compare(" and ".join(dumps), [*dumps, "--crawl-root", root], out)
    if not warc.exists():
        write_warc(options.shared, warc, 1e9)
    compare("One WARC of 1 GB", [warc], out)
    corpus = write_corpus(options.scratch / "planted-1000000", options.shared, 1_000_000)
    compare("A million short documents", [corpus, "--stages", STAGES], out)


if __name__ == "__main__":
    main()
