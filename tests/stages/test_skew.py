"""Global steps give the same result when they spill, and stay spread when one key is everywhere."""

import random

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import coo_array, csgraph

import crawlmill
from crawlmill.corpus import layout
from crawlmill.corpus.partitions import partition_of
from crawlmill.engine.records import Plan, Step
from crawlmill.engine.runner import Runner
from crawlmill.engine.shuffle import SHUFFLE, receive_each, sender
from crawlmill.engine.state import Inputs, State
from crawlmill.pipeline.steps import plan_steps
from crawlmill.stages.minhash.components import LABELS, answering_step
from crawlmill.storage import open_store
from tests.helpers import SPILLING, SPREAD, noise, release_files, run_dump, run_texts, texts_by_id, words

NO_LIMITS = "release.max_removal={exact: 1, minhash: 1, substring: 1}"


def rows_received(dataset, step):
    """The bytes that each receiver gets from a step."""
    ends = [np.frombuffer(m.files[SHUFFLE].segments, "<u8")[::2].astype(int) for m in dataset.state.seal(step).markers]
    return np.diff(sum(ends), prepend=0)


def test_the_release_is_the_same_when_every_step_spills(crawl, tmp_path, monkeypatch):
    shards = ["mix.write_shards=true", "mix.shard_tokens=2000", "release.file_bytes=2000"]
    plain = run_dump(crawl, tmp_path / "plain", *shards)
    for module in ("corpus.layout", "stages.mix.shards"):
        monkeypatch.setattr(f"crawlmill.{module}.MAX_PARTITIONS", 2)
    spilled = run_dump(crawl, tmp_path / "spilled", *shards, *SPREAD, SPILLING)
    assert release_files(spilled, data_only=True) == release_files(plain, data_only=True)
    assert sorted(map(str, spilled.dropped())) == sorted(map(str, plain.dropped()))
    units = {name: len(spilled.state.seal(name).markers) for name in spilled.state.steps}
    assert (units["minhash.contract1"], units["documents.write"], units["mix.shards"]) == (3, 2, 2)


def made_up_layout(unit):
    unit.marker.notes = unit.settings


def made_up_links(unit):
    nodes, labels = np.array(unit.settings["links"], np.int64).reshape(-1, 2).T
    with sender(unit, LABELS, layout.partition_count(unit)) as rows:
        rows.send(partition_of(unit, nodes), node=nodes, label=labels, via=nodes)


@pytest.mark.parametrize("bin_bytes", [300, 20_000, 1 << 30])
def test_components_found_over_partitions_equal_scipys(bin_bytes, tmp_path):
    rng, count = np.random.default_rng(bin_bytes), 3000
    chain, star = [(n, n + 1) for n in range(600)], [(n, 700) for n in range(701, 1000)]
    edges = np.array([*chain, *star, *rng.integers(1000, count, (900, 2))])
    docs = (np.arange(count) % 3 << 32) + np.arange(count) // 3
    links = [(docs[node], docs[edge[0]]) for edge in edges for node in edge]
    steps = [
        s
        for s in plan_steps(crawlmill.load_recipe("starter"), True)
        if "components" in s.run or s.name == "minhash.gather"
    ]
    notes = {"shards": 3, "partitions": 4, "bin_bytes": bin_bytes}
    made_up = [
        Step(name=layout.LAYOUT, stage="", run=f"{__name__}:made_up_layout", settings=notes),
        Step(
            name="minhash.link",
            stage="",
            run=f"{__name__}:made_up_links",
            needs=[layout.LAYOUT],
            settings={"links": np.array(links).tolist()},
        ),
    ]
    state = State(open_store(str(tmp_path)), Plan(steps=made_up + steps[:-1], sources={}))
    with Runner(state, 2) as runner:
        runner.run()
    inputs = Inputs(state, steps[-1])
    found = pa.concat_tables(t for shard in range(3) for t in receive_each(inputs, answering_step(inputs), shard))
    roots = dict(zip(found["node"].to_pylist(), found["root"].to_pylist(), strict=True))
    expected = csgraph.connected_components(coo_array((np.ones(len(edges)), edges.T), shape=(count, count)))[1]
    pairs = {(roots[docs[node]], expected[node]) for node in np.unique(edges)}
    assert len(found) == len(np.unique(edges)) and len(pairs) == len(set(roots.values())) == len({b for _, b in pairs})
    assert bool(state.seal("minhash.contract3").markers) == (bin_bytes < 1 << 30)


def test_a_text_copied_everywhere_is_one_row_a_shard(tmp_path):
    dataset = run_texts([noise(1, 300)] * 3000, tmp_path, "exact", *SPREAD, NO_LIMITS)
    assert [marker.files[SHUFFLE].rows for marker in dataset.state.seal("exact.hashes").markers] == [1, 1, 1]
    assert {row["duplicate_of"] for row in dataset.dropped()} == {"0"} and list(texts_by_id(dataset)) == [0]
    assert dataset.status()["largest_clusters"]["exact"] == [{"survivor": "0", "size": 3000}]


def test_a_band_that_all_share_hides_no_pair_and_needs_no_memory(tmp_path):
    common = " ".join(words(0, 160))
    texts = [f"{common} {' '.join(words(1 + n // 2, 70))} {'again' * (n % 2)}" for n in range(2000)]
    plain, spilled = (
        run_texts(texts, tmp_path / str(len(more)), "minhash", *more) for more in ([], [*SPREAD, SPILLING])
    )
    assert list(plain.dropped()) == list(spilled.dropped())
    assert sum(int(row["duplicate_of"]) == int(row["id"]) - 1 for row in plain.dropped()) > 990
    assert max(rows_received(spilled, "minhash.gather")) > 0.5 * sum(rows_received(spilled, "minhash.gather"))


def test_a_footer_on_every_page_is_cut_from_all_but_one_by_all_the_workers(tmp_path):
    footer, rng = noise(0, 900), random.Random(1)
    bodies = [noise(rng.random(), 300) for _ in range(900)]
    texts = [f"{body}\n\n{footer}" for body in bodies]
    dataset = run_texts(texts, tmp_path, "substring", "layout={partitions: 8, bin_bytes: 100000}")
    assert {n: text.strip() for n, text in texts_by_id(dataset).items()} == dict(enumerate([texts[0], *bodies[1:]]))
    received = rows_received(dataset, "substring.gather")
    assert max(received) < 1.3 * np.mean(received)


def test_files_are_near_the_set_size_however_much_was_dropped(tmp_path):
    texts = [noise(number % 1000, 200) for number in range(4000)]
    dataset = run_texts(texts, tmp_path, "exact", "release.file_bytes=50000")
    rows = [file.rows for path, file in dataset.manifest().files.items() if path.startswith("documents/")]
    assert len(rows) == 4 and min(rows) > 200


@pytest.mark.parametrize(("terabytes", "most_shards"), [(0.001, 128), (2.8, 2048), (200, 25_000)])
def test_shards_and_partitions_stay_few(terabytes, most_shards):
    shards = terabytes * 1e12 // layout.shard_size(int(terabytes * 1e12))
    assert shards <= most_shards and layout.partitions_for(int(terabytes * 1e12), int(shards)) <= 512
