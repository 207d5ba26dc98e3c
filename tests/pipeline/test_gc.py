import json
import shutil
from pathlib import Path

import pytest

import crawlmill
from crawlmill.errors import CrawlmillError, DatasetError
from crawlmill.pipeline.batches import publish_plan, store_plan
from crawlmill.pipeline.garbage import EARLIER, OLD_RELEASE, SCRATCH
from crawlmill.storage import open_store
from tests.helpers import DEDUP, StepsRun, cli, month, noise, release_files, run_dump

TEXTS = {"a": noise(1, 2000), "b": noise(2, 2000)}
OTHER_FILTER = "filter.pipeline.word_count.kwargs.lower_bound=250"


def stored(dataset):
    return {path: size for path, size in dataset.state.store.sizes("").items() if not path.startswith(".")}


def disk_bytes(folder):
    return sum({path.stat().st_ino: path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()}.values())


@pytest.mark.parametrize("place", ["local", "s3"])
def test_gc_lists_first_and_leaves_all_that_readers_and_reruns_need(place, request, crawl, tmp_path):
    out, few_files = str(tmp_path) if place == "local" else request.getfixturevalue("bucket"), "partition.buckets=1"
    first = run_dump(crawl, out, few_files, OTHER_FILTER).manifest().folder
    dataset = run_dump(crawl, out, few_files)
    before, seen = stored(dataset), (release_files(dataset), list(dataset.documents()), list(dataset.dropped()))
    [listed] = crawlmill.gc(out)
    assert set(listed.paths) == {EARLIER, SCRATCH} and stored(dataset) == before

    space = disk_bytes(tmp_path)
    assert crawlmill.gc(dataset, delete=True)[0].paths == listed.paths
    assert before.keys() - stored(dataset).keys() == {path for paths in listed.paths.values() for path in paths}
    assert place == "s3" or space - disk_bytes(tmp_path) == sum(listed.bytes.values())
    dataset = run_dump(crawl, out, few_files, progress=(work := StepsRun()))
    assert (release_files(dataset), list(dataset.documents()), list(dataset.dropped())) == seen
    assert (work.units, crawlmill.verify(dataset), crawlmill.gc(out)[0].paths) == ({}, [], {})

    assert list(crawlmill.gc(out, delete=True, old_releases=True)[0].paths) == [OLD_RELEASE]
    assert not dataset.state.store.sizes(first) and release_files(dataset) == seen[0]


def test_after_gc_a_change_or_a_loss_rebuilds_what_it_needs_without_extracting(crawl, clean_release, tmp_path):
    dataset = run_dump(crawl, tmp_path)
    crawlmill.gc(tmp_path, delete=True)
    next(Path(dataset.uri).glob("releases/*/tokens/*/*/*.npy")).unlink()
    assert release_files(run_dump(crawl, tmp_path)) == clean_release
    crawlmill.gc(tmp_path, delete=True)
    changed = run_dump(crawl, tmp_path, "mix.budget=5K", "mix.shares=null", progress=(work := StepsRun()))
    assert "extract.read" not in work.units and crawlmill.verify(changed) == []


def test_after_gc_a_changed_input_is_still_noticed(tmp_path):
    month(tmp_path, 1, TEXTS)
    crawlmill.gc(tmp_path / "out", delete=True)
    assert month(tmp_path, 1, TEXTS | {"c": "more"}).manifest().documents == 3


@pytest.mark.parametrize("change", [{"texts": {"c": "another file"}}, {"texts": TEXTS, "stages": ["extract"]}])
def test_what_a_pool_elsewhere_reads_is_kept_until_it_reads_it_no_more(change, tmp_path):
    def pool(*datasets):
        return crawlmill.pool(datasets, tmp_path / "elsewhere", name="pool", stages=DEDUP)

    pooled = pool(january := month(tmp_path, 1, TEXTS))
    month(tmp_path, 1, **change)
    for out in ("out", "elsewhere"):
        crawlmill.gc(tmp_path / out, delete=True, old_releases=True)
    assert {d["id"]: d["text"] for d in pooled.documents()} == TEXTS and crawlmill.verify(pooled) == []

    shutil.move(pooled.uri, tmp_path / "away")
    [missing] = crawlmill.gc(january)
    assert not missing.paths and "If it is gone, delete" in missing.notes[0]
    shutil.move(tmp_path / "away", pooled.uri)
    pooled = pool(january)
    assert any("signatures" in path for path in crawlmill.gc(january, delete=True)[0].paths[EARLIER])
    assert crawlmill.verify(pooled) == [] and len(list(Path(january.uri).glob("holds/*"))) == 1


def test_gc_beside_a_run_deletes_nothing_of_it(crawl, clean_release, tmp_path):
    def collect(step, done, total):
        if step.name == "minhash.pick" and not found:
            found.extend(crawlmill.gc(tmp_path, delete=True))

    found = []
    assert release_files(run_dump(crawl, tmp_path, progress=collect)) == clean_release
    assert (found[0].deleted, found[0].notes) == (False, ["A run is using it, so nothing was deleted."])


def test_a_stopped_run_loses_no_work(crawl, tmp_path):
    def stop(step, done, total):
        if step.name == "substring.mark":
            raise CrawlmillError("stopped")

    run_dump(crawl, tmp_path)
    with pytest.raises(CrawlmillError, match="stopped"):
        run_dump(crawl, tmp_path, OTHER_FILTER, progress=stop)
    crawlmill.gc(tmp_path, delete=True, old_releases=True)
    assert release_files(crawlmill.Dataset(next(tmp_path.iterdir())))
    run_dump(crawl, tmp_path, OTHER_FILTER, progress=(work := StepsRun()))
    assert next(iter(work.units)) == "substring.mark"


def test_a_schedulers_plan_is_kept_until_it_publishes_even_if_another_run_came_between(tmp_path):
    scheduled = store_plan(open_store((dataset := month(tmp_path, 1, TEXTS)).uri), dataset.state.plan)
    crawlmill.run(tmp_path / "in", tmp_path / "out", name="m1", recipe="starter", stages=["extract"])
    assert crawlmill.gc(dataset, delete=True, old_releases=True)[0].paths == {}
    publish_plan(scheduled)
    assert set(crawlmill.gc(dataset, delete=True)[0].paths) == {EARLIER, SCRATCH}
    assert crawlmill.verify(crawlmill.Dataset(dataset)) == []


def test_the_command_deletes_only_when_asked_and_only_its_own_files(tmp_path):
    dataset = month(tmp_path, 1, TEXTS)
    for mine in ("out/notes.txt", "out/m1/notes.txt", "out/other/work/a/b/c"):
        (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / mine).touch()
    assert "Nothing was deleted. --delete frees" in cli("gc", tmp_path / "out").stdout
    [deleted] = json.loads(cli("gc", tmp_path / "out", "--delete", "--json").stdout)
    assert deleted["deleted"] and not any(Path(dataset.uri, path).exists() for path in deleted["paths"][SCRATCH])
    assert len([*tmp_path.rglob("notes.txt"), *tmp_path.rglob("c")]) == 3
    with pytest.raises(DatasetError, match="is not a dataset, and has none"):
        crawlmill.gc(tmp_path / "in")


def test_an_input_saved_again_unchanged_leaves_nothing_pointing_at_what_gc_frees(tmp_path):
    month(tmp_path, 1, TEXTS)
    dataset = month(tmp_path, 1, TEXTS)
    assert any("contents" in path for path in crawlmill.gc(dataset, delete=True)[0].paths[EARLIER])
    assert {document["id"]: document["text"] for document in dataset.documents()} == TEXTS
