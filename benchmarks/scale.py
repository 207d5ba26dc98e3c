"""Time, memory and recall on ever more short documents, and on skewed ones, under a 4 GB memory cap."""

import argparse
import shutil
from collections import Counter
from pathlib import Path

import crawlmill
from benchmarks.capped import run_capped
from benchmarks.corpus import PLANTED, planted, skewed, write_corpus
from benchmarks.measure import CRAWLMILL, fresh
from crawlmill.engine.shuffle import SHUFFLE

# The filters would drop most of such short texts. They work on one document at a time, and are timed elsewhere.
STAGES = "exact,minhash,substring,classify,partition,tokenize,mix"
SKEWS = {"text": "exact", "band": "minhash", "footer": "substring"}


def run(corpus, out, stages, *overrides):
    settings = [f"--set={override}" for override in overrides]
    command = [*CRAWLMILL, "run", corpus, "--out", fresh(out), "--recipe", "starter", "--stages", stages, *settings]
    return run_capped([*command, "--workers", 2]), crawlmill.Dataset(out / "local")


def recall(dataset, total):
    """The share of each kind of planted copy that was dropped for its source, or cut."""
    found = Counter()
    for shard in dataset.shards():
        for table in shard.ledger():
            for row in table.to_pylist():
                kind, *_, source = row["id"].split("-")
                found["lost"] += kind == "original"
                found[kind] += row.get("duplicate_of") == f"original-{source}"
        cut = shard.documents.filter(shard.documents["cuts"].is_valid())
        found["passage"] += sum(name.startswith("passage") for name in cut["id"].to_pylist())
    shares = (f"{kind} {found[kind] / (count * total / 20):.4f}" for kind, count in Counter(PLANTED.values()).items())
    return f"recall {', '.join(shares)}; {found['lost']} originals dropped"


def steps_table(state):
    for step in state.plan.steps:
        markers = state.seal(step.name).markers
        cpu = sum(sum(marker.cpu_seconds.values()) for marker in markers)
        sent = [marker.files[SHUFFLE] for marker in markers if SHUFFLE in marker.files]
        rows, size = sum(file.rows for file in sent), sum(file.size for file in sent)
        print(f"  {step.name:20} {len(markers):5} units {cpu:8.1f} s {rows:14,} rows {size / 1e6:10,.1f} MB sent")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="Corpora are kept here between runs.")
    parser.add_argument("--shared", default="../shared")
    parser.add_argument("--documents", type=int, nargs="*", default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--skews", nargs="*", default=list(SKEWS), choices=SKEWS)
    parser.add_argument("--skewed-documents", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--steps", action="store_true", help="Also show each step.")
    options = parser.parse_args()
    out = options.scratch / "out"

    def report(label, total, usage, dataset, more):
        staged = sum(stage["cpu_seconds"] for stage in dataset.status()["stages"])
        print(
            f"{label} {total:,}: CPU {usage.cpu:.1f} s, wall {usage.wall:.1f} s, {staged / total * 1e6:.1f} µs a "
            f"document in the stages, memory {usage.peak_bytes / 1e9:.2f} GB after {usage.peak_after!r}; {more}",
            flush=True,
        )
        if options.steps:
            steps_table(dataset.state)

    for total in options.documents:
        corpus = write_corpus(options.scratch / f"planted-{total}", options.shared, total, planted)
        usage, dataset = run(corpus, out, STAGES, "mix.shares=null")
        report("planted", total, usage, dataset, recall(dataset, total))
    for kind in options.skews:
        for total in options.skewed_documents:
            corpus = write_corpus(options.scratch / f"{kind}-{total}", options.shared, total, skewed(kind))
            usage, dataset = run(corpus, out, SKEWS[kind], f"release.max_removal.{SKEWS[kind]}=1")
            status = dataset.status()
            report(kind, total, usage, dataset, f"{status['stages'][-1]}, {status.get('bytes_cut', 0):,} bytes cut")
    shutil.rmtree(out)


if __name__ == "__main__":
    main()
