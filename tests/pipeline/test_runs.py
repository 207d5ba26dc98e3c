import json
import os
import subprocess
from pathlib import Path

import pytest
import zstandard

import crawlmill
from crawlmill.engine.runner import Runner
from crawlmill.errors import CrawlmillError, DatasetError, InputError
from crawlmill.sample.demo import DUMP
from crawlmill.sample.warc import response
from crawlmill.storage import open_store
from tests.helpers import (
    COMMAND,
    SPREAD,
    StepsRun,
    cli,
    copy_of,
    release_files,
    release_folder,
    run_dump,
    run_files,
    run_texts,
    write_crawl,
)

ALL = "filter,exact,minhash,substring,classify,partition,tokenize,mix"


def data_of(release):
    return {path: data for path, data in release.items() if "/" in path}


def test_every_record_ends_as_a_document_or_in_the_ledger(crawl, tmp_path):
    dataset = run_dump(crawl, tmp_path)
    stages, documents, dropped = dataset.status()["stages"], list(dataset.documents()), list(dataset.dropped())
    assert [stage["name"] for stage in stages] == ["extract", *ALL.split(",")]
    assert len({row["id"] for row in documents + dropped}) == len(documents + dropped) == stages[0]["docs_in"] == 240
    assert {row["stage"] for row in dropped} == {"extract", "filter", "exact", "minhash"}
    assert dataset.status()["bytes_cut"] > 0
    files = release_folder(dataset).glob("documents/*/vigintile_00??/*.jsonl.zst")
    published = [json.loads(line) for file in files for line in zstandard.open(file, "rt")]
    assert sorted(published, key=lambda d: d["id"]) == sorted(documents, key=lambda d: d["id"])
    assert crawlmill.verify(dataset) == []


def test_the_release_is_the_same_for_any_workers_or_layout(crawl, clean_release, tmp_path):
    assert release_files(run_dump(crawl, tmp_path / "a", workers=2)) == clean_release
    spread = release_files(run_dump(crawl, tmp_path / "b", *SPREAD, workers=3))
    assert (data_of(spread), spread["report.json"]) == (data_of(clean_release), clean_release["report.json"])


def test_the_release_is_the_same_on_s3(bucket, clean_release):
    dataset = run_dump(write_crawl(f"{bucket}/crawl"), f"{bucket}/out")
    assert release_files(dataset) == clean_release
    assert crawlmill.verify(dataset) == []
    by_glob = crawlmill.run(f"{bucket}/crawl/*-0000[01].warc.gz", f"{bucket}/out", recipe="starter", stages=["extract"])
    assert by_glob.status()["stages"][0]["docs_in"] == 120


def test_r13_the_order_of_inputs_changes_nothing(crawl, tmp_path):
    files = sorted(crawl.rglob("*.warc.gz"))
    one, other = (
        run_files(files, tmp_path / "a", ALL, workers=4),
        run_files(files[::-1], tmp_path / "b", ALL, workers=3),
    )
    assert release_files(one) == release_files(other)


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ("description=again", set()),
        ("mix.budget=10K", {"mix"}),
        ("tokenize.dtype=uint32", {"tokenize", "mix"}),
        ("partition.buckets=4", {"partition", "documents", "tokenize", "mix"}),
        ("minhash.threshold=0.99", {"minhash", "substring", "classify", "partition", "documents", "tokenize"}),
        ("filter.pipeline.word_count.kwargs.lower_bound=250", {"extract", "documents", *ALL.split(",")} - {"filter"}),
    ],
)
def test_r14_r26_only_what_depends_on_a_change_is_redone(change, redone, crawl, clean_release, tmp_path):
    base = ["mix.shares=null"]
    first = release_files(run_dump(crawl, tmp_path, *base))
    changed = run_dump(crawl, tmp_path, *base, change, progress=(work := StepsRun()))
    assert work.stages == redone | {"release"}
    assert "minhash.sign" not in work.units or "extract" in redone
    assert release_files(changed) == release_files(run_dump(crawl, tmp_path / "fresh", *base, change))
    assert release_files(run_dump(crawl, tmp_path, *base, workers=1, progress=(work := StepsRun()))) == first
    assert not work.units


def test_r26_a_changed_input_or_model_file_is_noticed(crawl, tmp_path):
    root, banned = copy_of(crawl, tmp_path / "crawl"), tmp_path / "banned.txt"
    kwargs = f"{{banlist_file: {banned}, exact_domain_match: true}}"
    step = f"filter.pipeline.ours={{name: url_substring_filter, kwargs: {kwargs}}}"
    banned.write_text("none.example")
    run_dump(root, tmp_path, step, stages=["filter"])
    first = min(root.rglob("*.warc.gz"))
    first.write_bytes(first.read_bytes() + response("http://new/", b"a"))
    dataset = run_dump(root, tmp_path, step, stages=["filter"], progress=(work := StepsRun()))
    assert (work.units["extract.read"], dataset.status()["stages"][0]["docs_in"]) == (1, 241)
    banned.write_text("site1.example")
    assert run_dump(root, tmp_path, step, stages=["filter"]).status()["stages"][1]["dropped"]["ours"] > 0


@pytest.mark.parametrize(
    "pattern",
    [
        "work/extract.read/*/*/contents*",
        "work/exact.apply/*/*/verdicts*",
        "work/minhash.sign/*/*/shuffle*",
        "releases/*/tokens/*/*/*.npy",
    ],
)
@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: os.truncate(path, path.stat().st_size - 100)], ids=["deleted", "cut"]
)
def test_r05_r26_a_lost_or_cut_output_fails_verification_and_is_rebuilt(pattern, harm, crawl, clean_release, tmp_path):
    dataset = run_dump(crawl, tmp_path)
    harm(victim := next(Path(dataset.uri).glob(pattern)))
    assert any(str(victim) in problem for problem in crawlmill.verify(dataset))
    mended = run_dump(crawl, tmp_path, progress=(work := StepsRun()))
    assert release_files(mended) == clean_release
    assert 1 <= sum(work.units.values()) <= 2


@pytest.mark.parametrize(
    "pattern", ["work/extract.read/*/*/contents*", "work/exact.hashes/*/*/shuffle*", "work/tokenize.write/*/*/00000"]
)
def test_r05_a_flipped_byte_is_refused_by_the_next_step(pattern, crawl, clean_release, tmp_path):
    def flip(step, done, total):
        if done == total and not flipped and (victim := next((tmp_path / DUMP).glob(pattern), None)):
            data = victim.read_bytes()
            victim.write_bytes(data[:50] + bytes([data[50] ^ 1]) + data[51:])
            flipped.append(victim)

    flipped = []
    with pytest.raises(CrawlmillError, match="does not match its checksum") as refusal:
        run_dump(crawl, tmp_path, progress=flip)
    assert str(flipped[0]) in str(refusal.value)
    assert crawlmill.Dataset(tmp_path / DUMP).manifest() is None
    assert release_files(run_dump(crawl, tmp_path)) == clean_release


def test_r13_a_missing_removal_list_is_an_error_not_an_empty_one(crawl, tmp_path):
    dataset = run_dump(crawl, tmp_path, *SPREAD)
    next(Path(dataset.uri).glob("work/minhash.apply/*/00001/verdicts.parquet")).unlink()
    with pytest.raises(CrawlmillError, match=r"verdicts\.parquet does not exist"):
        list(dataset.documents())
    for folder in dataset.state.folders(step := dataset.state.steps["documents.route"], [1]):
        dataset.state.store.delete(f"{folder}/marker.json")
    with Runner(dataset.state, 1) as runner, pytest.raises(CrawlmillError, match=r"verdicts\.parquet does not exist"):
        runner.run_units(step, [1])


@pytest.mark.parametrize("place", ["local", "s3"])
def test_r26_a_run_killed_again_and_again_ends_with_the_clean_bytes(place, request, crawl, clean_release, tmp_path):
    out = str(tmp_path) if place == "local" else request.getfixturevalue("bucket")
    command = [*COMMAND, "run", DUMP, "--crawl-root", crawl, "--recipe", "starter", "--out", out, "--workers", "2"]
    for after in ("extract.read", "minhash.sign", "documents.route", "release.check"):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith(after) for line in process.stderr)
            process.kill()
        assert crawlmill.Dataset(f"{out}/{DUMP}").manifest() is None
    dataset = run_dump(crawl, out, workers=1, progress=(work := StepsRun()))
    assert work.stages <= {"release"}
    assert release_files(dataset) == clean_release


def test_a_second_run_into_a_dataset_in_use_is_refused(crawl, tmp_path):
    with open_store(f"{tmp_path}/{DUMP}").lock(), pytest.raises(DatasetError, match="in use by another run"):
        run_dump(crawl, tmp_path)


def test_r02_a_damaged_archive_fails_alone_and_is_left_out_only_on_request(crawl, clean_release, tmp_path):
    root = copy_of(crawl, tmp_path / "crawl")
    victim = sorted(root.rglob("*.warc.gz"))[2]
    victim.write_bytes((whole := victim.read_bytes())[:-5000])
    with pytest.raises(InputError, match=r"(?s)1 of 4 units.*sample-00002\.warc\.gz: it is cut off.*--skip-damaged"):
        run_dump(root, tmp_path)
    assert len(list(tmp_path.glob("*/work/extract.read/*/*/marker.json"))) == 3
    assert crawlmill.Dataset(tmp_path / DUMP).manifest() is None

    partial = run_dump(root, tmp_path, skip_damaged=True)
    assert (partial.manifest().complete, partial.manifest().skipped_inputs) == (False, [str(victim.relative_to(root))])
    assert "incomplete" in cli("status", partial.uri).stdout
    victim.write_bytes(whole)
    assert release_files(run_dump(root, tmp_path, progress=(work := StepsRun()))) == clean_release
    assert work.units["extract.read"] == 1


def test_a_failed_run_leaves_the_last_release_current(crawl, clean_release, tmp_path):
    run_dump(crawl, tmp_path)
    with pytest.raises(CrawlmillError, match="held back: filter removed 100"):
        run_dump(crawl, tmp_path, "filter.pipeline.word_count.kwargs.lower_bound=9999")
    dataset = crawlmill.Dataset(tmp_path / DUMP)
    assert release_files(dataset) == clean_release
    assert crawlmill.verify(dataset) == ["The latest run stopped before release.check. Run it again to finish it."]


def test_a_few_documents_that_all_fail_give_an_empty_release(tmp_path):
    dataset = run_texts(["short", "brief"], tmp_path, ALL, "mix.write_shards=true")
    assert (dataset.manifest().documents, len(list(dataset.dropped())), crawlmill.verify(dataset)) == (0, 2, [])


def test_verify_finds_tokens_of_other_text_and_stray_files(tmp_path, monkeypatch):
    from crawlmill.stages.tokenize import Encoder

    with monkeypatch.context() as faulty:
        faulty.setattr(Encoder, "_ids", lambda self, text: self.tokenizer.encode_one(text.upper()))
        dataset = run_texts(["some text"], tmp_path, "tokenize")
    (release_folder(dataset) / "documents/extra.jsonl.zst").touch()
    stray, tokens = crawlmill.verify(dataset)
    assert "extra.jsonl.zst" in stray and "do not decode" in tokens


def test_data_of_a_later_format_is_refused(crawl, tmp_path):
    (tmp_path / "dataset.json").write_text('{"format": 99}')
    with pytest.raises(DatasetError, match=r"format 99\. Upgrade"):
        crawlmill.Dataset(tmp_path)


def test_the_real_dump(shared, tmp_path):
    dataset = crawlmill.run("CC-MAIN-2026-90", tmp_path, recipe="starter", crawl_root=shared / "data/crawl")
    stages = dataset.status()["stages"]
    assert stages[0]["docs_in"] == 1963 and 1200 < stages[-1]["docs_out"] < 1300
    assert crawlmill.verify(dataset) == []
