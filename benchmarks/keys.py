"""The global steps alone, on made-up keys with known duplicates, under a 4 GB memory cap."""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.capped import run_capped
from benchmarks.measure import fresh
from benchmarks.scale import steps_table
from crawlmill import load_recipe
from crawlmill.corpus.layout import LAYOUT, partition_count, shard_count
from crawlmill.corpus.partitions import partition_of
from crawlmill.corpus.tables import TEXT, numbers, pack_rows
from crawlmill.engine.records import Plan, Step
from crawlmill.engine.runner import Runner
from crawlmill.engine.shuffle import SHUFFLE, receive, sender
from crawlmill.engine.state import State
from crawlmill.pipeline.steps import SHARDS, plan_steps
from crawlmill.recipe.schema import Layout
from crawlmill.stages.exact import HASHES
from crawlmill.stages.minhash.components import ROOTS, answering_step
from crawlmill.stages.minhash.steps import BANDS, send_bands
from crawlmill.stages.substring.tables import ANCHORS
from crawlmill.storage import open_store

KEYS_A_SHARD, BANDS_EACH, CROWD = 700_000, 14, 1_000_000
# For each stage, the step that is replaced by made-up keys, and the last one that is run.
STAGES = {
    "exact": ("exact.hashes", "exact.pick"),
    "minhash": ("minhash.sign", "minhash.gather"),
    "substring": ("substring.anchors", "substring.match"),
}


def mixed(*columns):
    state = np.uint64(1)
    for values in columns:
        state = (state ^ np.atleast_1d(values).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return state ^ state >> np.uint64(29)


def documents(unit, count):
    """A shard's document numbers, and their ranks. Neighbours in rank lie in different shards."""
    return (unit.index << 32) + np.arange(count), np.arange(count) * shard_count(unit) + unit.index


def layout(unit):
    unit.marker.notes = unit.settings


def exact(unit):
    """Each text has three copies, as in Dolma 3's pool."""
    docs, ranks = documents(unit, KEYS_A_SHARD)
    ids = pack_rows(np.frombuffer(np.repeat(mixed(ranks), 2).tobytes().hex().encode(), np.uint8).reshape(-1, 32))
    hashes = {"hash_high": mixed(ranks // 3, 1), "hash_low": mixed(ranks // 3, 2), "copies": np.ones(len(docs))}
    order = {"date": ranks, "origin": np.zeros(len(docs)), "id": ids.cast(pa.large_binary()).cast(TEXT)}
    with sender(unit, HASHES, partition_count(unit)) as rows:
        rows.send(partition_of(unit, hashes["hash_low"]), doc=docs, **hashes, **order)


def clusters(ranks):
    """A third of the documents are in clusters: half as many at each doubling of the size, from 2 to 4,096."""
    blocks = ranks // 4096
    doublings = np.minimum(np.floor(-np.log2((mixed(blocks, 3) >> np.uint64(11)) / 2.0**53)), 11).astype(int)
    sizes = np.where((blocks % 3 == 0) & (ranks >= CROWD), 2 << doublings, 1)
    return np.where(ranks < CROWD, 0, ranks // sizes * sizes)


def minhash(unit):
    """A band is the cluster's with the chance that 0.9 similarity gives, else at times a few members', else its own."""
    docs, ranks = documents(unit, KEYS_A_SHARD // BANDS_EACH)
    ranks, bands = ranks[:, None], np.arange(BANDS_EACH)
    cluster, chance = clusters(ranks), mixed(ranks, bands, 4) / 2.0**64
    few = np.maximum(cluster, (ranks + bands) // 4 * 4 - bands)
    keys = np.where(chance < 0.9**8, mixed(cluster, bands, 5), mixed(np.where(chance < 0.6, few, ranks), bands, 6))
    keys = np.where(ranks < CROWD, mixed(ranks, bands, 7), keys)
    keys[:, 0] = mixed(cluster[:, 0], 8)  # So each cluster is connected, and the first million share one band.
    with sender(unit, BANDS, partition_count(unit)) as rows:
        send_bands(unit, rows, pa.table({"doc": docs, "band_keys": pack_rows(keys | np.uint64(1))}))


def check_roots(unit):
    """Stands in for gathering: every document of a cluster must have come back, with a root in that cluster."""
    roots, (docs, ranks) = receive(unit, answering_step(unit), ROOTS), documents(unit, KEYS_A_SHARD // BANDS_EACH)
    total = len(docs) * shard_count(unit)
    has_company = (clusters(ranks) != ranks) | ((clusters(ranks + 1) == ranks) & (ranks + 1 < total))
    assert np.array_equal(np.sort(numbers(roots, "node")), docs[has_company])
    node, root = (
        (ids & 0xFFFFFFFF) * shard_count(unit) + (ids >> 32) for ids in (numbers(roots, n) for n in ("node", "root"))
    )
    assert np.array_equal(clusters(node), clusters(root))
    unit.write("roots", np.unique(root).tobytes())
    unit.write("clusters", np.unique(clusters(node)).tobytes())


def substring(unit):
    """One anchor in seven is one of a pair."""
    docs, ranks = documents(unit, KEYS_A_SHARD)
    anchors = mixed(ranks - (ranks % 14 == 1)).view(np.int64)
    sizes = np.full(len(docs), 624)
    with sender(unit, ANCHORS, partition_count(unit)) as rows:
        rows.send(partition_of(unit, anchors), anchor=anchors, doc=docs, start=0 * sizes, end=sizes, weight=sizes)


def work(stage, folder, keys, bin_bytes):
    steps = {step.name: step for step in plan_steps(load_recipe("starter", stages=[stage]), True)}
    first, last = (list(steps).index(name) for name in STAGES[stage])
    shards = -(-keys // KEYS_A_SHARD)
    notes = {"shards": shards, "partitions": int(shards**0.5), "bin_bytes": bin_bytes}
    made_up = [
        Step(name=LAYOUT, stage="extract", run="benchmarks.keys:layout", settings=notes | {"origins": [""]}),
        Step(name=STAGES[stage][0], stage="extract", run=f"benchmarks.keys:{stage}", count=SHARDS, needs=[LAYOUT]),
    ]
    plan = Plan(steps=made_up + list(steps.values())[first + 1 : last + 1], sources={})
    if stage == "minhash":
        plan.steps[-1].run, plan.steps[-1].stage = "benchmarks.keys:check_roots", "extract"
    (state := State(open_store(folder), plan)).make_current()
    with Runner(state, 2) as runner:
        runner.run()


def found_all(stage, state, keys):
    markers = state.seal(STAGES[stage][1]).markers
    if stage == "minhash":
        roots, planted = (
            np.unique(np.frombuffer(b"".join(state.store.read(m.files[name].path) for m in markers), np.int64))
            for name in ("roots", "clusters")
        )
        return len(roots) == len(planted)
    return (
        sum(marker.files[SHUFFLE].rows for marker in markers)
        == {"exact": keys + keys // -3, "substring": keys // 7}[stage]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--keys", type=int, nargs="*", default=[20_000_000, 100_000_000])
    parser.add_argument("--stages", nargs="*", default=list(STAGES), choices=STAGES)
    parser.add_argument("--bin-bytes", type=int, default=Layout().bin_bytes, help="Lower it to see every contraction.")
    parser.add_argument("--work", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        return work(options.stages[0], str(options.scratch), options.keys[0], options.bin_bytes)
    for stage in options.stages:
        for keys in (-(-keys // KEYS_A_SHARD) * KEYS_A_SHARD for keys in options.keys):
            out = fresh(options.scratch / "keys")
            usage = run_capped(
                [
                    sys.executable,
                    "-m",
                    "benchmarks.keys",
                    out,
                    "--work",
                    "--keys",
                    keys,
                    "--stages",
                    stage,
                    "--bin-bytes",
                    options.bin_bytes,
                ]
            )
            state = State.open(open_store(str(out)))
            cpu = sum(m.cpu_seconds.get(stage, 0) for step in state.steps for m in state.seal(step).markers)
            print(
                f"{stage}, {keys:,} keys: {cpu:.1f} s, {cpu / keys * 1e9:.0f} ns a key, memory "
                f"{usage.peak_bytes / 1e9:.2f} GB, found exactly the planted: {found_all(stage, state, keys)}",
                flush=True,
            )
            steps_table(state)
            shutil.rmtree(out)


if __name__ == "__main__":
    main()
