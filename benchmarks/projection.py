"""Projects a whole dump and a pool of 104 from two runs here: one on real pages, one on a million short documents."""

import argparse
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from scipy.optimize import nnls

import crawlmill
from benchmarks.corpus import write_corpus
from benchmarks.large import write_warc
from benchmarks.scale import STAGES, run
from crawlmill.engine.shuffle import SHUFFLE
from crawlmill.estimating.fleet import Volume, dollars, instance_hours, shape_of
from crawlmill.estimating.prices import load_prices
from crawlmill.pipeline.steps import every_step

DOCUMENT_BYTES = 4400  # Dolma 3: 36.5 TB in 9.7 billion documents, after cuts of 14%.
SHORT_DOCUMENTS = 1_000_000
KINDS = ("cpu", "sent", "stored")


class Case(NamedTuple):
    inputs: int
    pages: float  # To extract.
    documents: dict[str, float]  # Entering each stage of deduplication, and leaving the last.


# A dump is taken to lose a quarter to each of exact and MinHash. The pool ends at Dolma 3's published counts.
CASES = {
    "One dump": Case(90_000, 3e9, {"exact": 400e6, "minhash": 300e6, "substring": 225e6, "rest": 225e6}),
    "104 dumps, pooled": Case(104 * 2048, 0, {"exact": 23.4e9, "minhash": 12.8e9, "substring": 9.8e9, "rest": 9.7e9}),
}


class Measured(NamedTuple):
    steps: dict[str, Counter]  # CPU seconds, bytes sent and bytes stored.
    entering: dict[str, int]  # Documents, by stage.
    document_bytes: float
    bytes_cut: int


def measure(dataset):
    steps, status = {}, dataset.status()
    for name in dataset.state.steps:
        markers = dataset.state.seal(name).markers
        files = [(key, file.size) for marker in markers for key, file in marker.files.items()]
        steps[name] = Counter(
            cpu=sum(sum(marker.cpu_seconds.values()) for marker in markers),
            sent=sum(size for key, size in files if key == SHUFFLE),
            stored=sum(size for _, size in files),
        )
    entering = {stage["name"]: stage["docs_in"] for stage in status["stages"]}
    kept = sum(marker.notes["bytes_kept"] for marker in dataset.state.seal("minhash.apply").markers)
    return Measured(steps, entering, kept / entering["substring"], status["bytes_cut"])


def project(case, step, kind, pages, short):
    """One kind of cost of one step."""
    documents = case.documents.get(step.stage, case.documents["rest"])
    totals = [run.steps.get(step.name, Counter())[kind] for run in (pages, short)]
    each = [
        total / run.entering.get(step.stage, run.entering["classify"])
        for total, run in zip(totals, (pages, short), strict=True)
    ]
    if step.stage == "extract" and kind == "cpu":
        return each[0] * case.pages
    if step.stage == "extract":
        text_bytes = pages.entering["exact"] * pages.document_bytes
        return totals[0] / text_bytes * case.documents["exact"] * DOCUMENT_BYTES * bool(case.pages)
    if step.name in ("substring.gather", "substring.mark", "substring.cut"):
        return totals[1] / short.bytes_cut * 0.14 * documents * DOCUMENT_BYTES
    if step.stage == "minhash" and step.name != "minhash.sign":  # The short documents have half the near-duplicates.
        return 2 * each[1] * documents
    if step.name in ("minhash.sign", "classify.score") and not case.pages:  # A pool only reads these back.
        return short.steps[step.name]["sent" if kind == "stored" else kind] / short.entering[step.stage] * documents
    # So much a document and so much a byte, as fits both runs.
    rates, _ = nnls([[1, run.document_bytes] for run in (pages, short)], each)
    return documents * (rates[0] + rates[1] * DOCUMENT_BYTES)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--shared", type=Path, default="../shared")
    options = parser.parse_args()
    warc, out, prices = options.scratch / "large.warc.gz", options.scratch / "out", load_prices()
    if not warc.exists():
        write_warc(options.shared, warc, 1e9)
    pages = measure(run(warc, out, f"filter,{STAGES}")[1])
    corpus = write_corpus(options.scratch / f"planted-{SHORT_DOCUMENTS}", options.shared, SHORT_DOCUMENTS)
    short = measure(run(corpus, out, STAGES, "mix.shares=null")[1])
    usage, _ = run(corpus, out, STAGES, "mix.shares=null", "layout.shard_bytes=8e9")
    print(f"One shard of {SHORT_DOCUMENTS:,} documents: {usage.peak_bytes / 1e9:.2f} GB.")
    file_bytes = crawlmill.load_recipe("starter").release.file_bytes

    for name, case in CASES.items():
        steps = {s.name: {kind: project(case, s, kind, pages, short) for kind in KINDS} for s in every_step()}
        entering, left = (case.documents[stage] * DOCUMENT_BYTES for stage in ("exact", "rest"))
        records = case.pages or case.documents["exact"]
        volume = Volume(case.inputs, records, entering, 0.86 * left, steps["release.copy"]["stored"], 480, file_bytes)
        shape = shape_of(
            [step for step in every_step() if not step.name.startswith(("mix.scatter", "mix.shards"))], volume, prices
        )
        cpu, sent, stored = (sum(total[kind] for total in steps.values()) for kind in KINDS)
        hours = [instance_hours(cpu, speed, shape, prices) for speed in sorted(prices.vcpu_speed, reverse=True)]
        print(f"\n{name}: {shape}")
        print(f"  CPU {cpu / 3600:,.0f} h; shuffled {sent / 1e12:,.1f} TB")
        print(f"  Stored before gc {stored / 1e12:,.1f} TB, of which the release {volume.release_bytes / 1e12:,.1f}")
        print(f"  Hours of {prices.instance_type}: {', '.join(f'{value:,.0f}' for value in hours)}")
        print(f"  Dollars: {', '.join(f'{dollars(value, shape, prices):,.0f}' for value in hours)}")
        print(f"  Documents a shard: {case.documents['exact'] / shape.shards:,.0f}")
        for step, total in steps.items():
            print(f"    {step:20} {total['cpu'] / 3600:9,.1f} h {total['sent'] / 1e9:11,.0f} GB sent")


if __name__ == "__main__":
    main()
