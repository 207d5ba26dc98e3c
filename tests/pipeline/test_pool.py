import json
import shutil
from pathlib import Path

import pytest
import zstandard

import crawlmill
from crawlmill.errors import CrawlmillError, DatasetError, RecipeError
from crawlmill.stages.classify import Classifiers
from crawlmill.stages.minhash.signatures import Signer
from tests.helpers import DEDUP, SPREAD, StepsRun, cli, month, noise, release_files, words

A, B, C = (" ".join(words(seed, 300)) for seed in range(3))


def texts(dataset):
    return {document["id"]: document["text"] for document in dataset.documents()}


def ledger(dataset):
    return {r["id"]: (r["dump"], r["stage"], r["duplicate_of"], r["duplicate_of_dump"]) for r in dataset.dropped()}


def pool(folder, *datasets, **options):
    return crawlmill.pool(datasets, folder / "out", **{"name": "pool", "stages": DEDUP} | options)


def forbid(monkeypatch, kind, method):
    monkeypatch.setattr(kind, method, lambda *_: pytest.fail(f"{kind.__name__}.{method} was called"))


def test_r11_a_new_month_meets_the_stored_work_of_the_earlier_ones(tmp_path, monkeypatch):
    january = month(tmp_path, 1, {"a": A, "c": C})
    february = month(tmp_path, 2, {"a edited": f"{A} more", "b": B, "c again": C})
    shutil.rmtree(tmp_path / "in")
    forbid(monkeypatch, Signer, "sign")
    newest = pool(tmp_path, january, february)
    assert set(texts(newest)) == {"a edited", "b", "c again"}
    assert ledger(newest) == {"a": ("m1", "minhash", "a edited", "m2"), "c": ("m1", "exact", "c again", "m2")}
    assert crawlmill.verify(newest) == []
    oldest = pool(tmp_path, january, february, keep="oldest")
    assert ledger(oldest) == {"a edited": ("m2", "minhash", "a", "m1"), "c again": ("m2", "exact", "c", "m1")}
    assert oldest.status()["documents_by_dump"] == {"m1": 2, "m2": 1}


def test_adding_a_dataset_to_a_pool_lists_only_that_one(tmp_path):
    months = [month(tmp_path, number, {f"a{number}": A, f"b{number}": noise(number, 900)}) for number in (1, 2, 3)]
    grown = pool(tmp_path, pool(tmp_path, *months[:2]), months[2], progress=(work := StepsRun()))
    assert (work.units["extract.read"], set(texts(grown))) == (1, {"a3", "b1", "b2", "b3"})
    assert release_files(grown) == release_files(pool(tmp_path, *months[::-1], name="at once"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("seed=2", "seed is 1 in m1 but 2 in m2"),
        ("minhash.ngram=4", "minhash.ngram is 5 in m1 but 4 in m2"),
        ("minhash={shingles: tokens, tokenizer: gpt2}", "shingles is words in m1 but tokens in m2; .*SHA-256"),
    ],
)
def test_r12_datasets_signed_under_other_rules_are_refused(change, named, tmp_path):
    january, february = month(tmp_path, 1, {"a": A}), month(tmp_path, 2, {"b": A}, change)
    with pytest.raises(RecipeError, match=named):
        pool(tmp_path, january, february)
    assert not (tmp_path / "out/pool").exists()
    assert set(texts(pool(tmp_path, january, february, stages=["exact"]))) == {"b"}


def test_r12_so_are_another_hash_scheme_and_a_recipe_with_other_rules(tmp_path, monkeypatch):
    january = month(tmp_path, 1, {"a": A})
    with pytest.raises(RecipeError, match="bands is 14 in m1 but 20 in the pool's recipe"):
        pool(tmp_path, january, overrides=["minhash.bands=20"])
    monkeypatch.setattr("crawlmill.pipeline.steps.SIGNING_SCHEME", 2)
    with pytest.raises(RecipeError, match="scheme is 1 in m1 but 2 in m2"):
        pool(tmp_path, january, month(tmp_path, 2, {"b": B}))


def test_r14_no_document_is_a_duplicate_of_itself(tmp_path):
    january = month(tmp_path, 1, {"a": A, "b": B})
    (tmp_path / "link").symlink_to(january.uri)
    first = pool(tmp_path, january, f"{january.uri}/", tmp_path / "link")
    assert (texts(first), ledger(first)) == (texts(january), {})
    again = pool(tmp_path, first, january, progress=(work := StepsRun()))
    assert (texts(again), work.units) == (texts(january), {})
    with pytest.raises(DatasetError, match="is a dataset, not a pool"):
        pool(tmp_path, january, name="m1")


def test_ids_that_datasets_share_are_made_unique(tmp_path):
    months = [month(tmp_path / str(n), n, [("x", noise(n, 99)), ("x", noise(n + 5, 99))], name="local") for n in (1, 2)]
    pooled = pool(tmp_path, *months)
    assert len(texts(pooled)) == 4
    assert {d["metadata"]["dataset"] for d in pooled.documents()} == {"1/out/local", "2/out/local"}


def test_a_text_cut_in_its_dataset_and_again_in_the_pool_has_offsets_in_the_whole_text(tmp_path):
    own, first, second = [noise(n, 400) for n in range(3)], noise(10, 700), noise(11, 800)
    whole = "\n\n".join([own[0], first, own[1], second, own[2]])
    january = month(tmp_path, 1, {"holder": f"{first}\n\n{noise(20, 2000)}", "victim": whole})
    february = month(tmp_path, 2, {"newer": f"{noise(21, 2000)}\n\n{second}"})
    victim = next(d for d in pool(tmp_path, january, february).documents() if d["id"] == "victim")
    assert victim["text"] == "\n\n".join(own)
    assert [whole[start:end].strip() for start, end in victim["metadata"]["sa_cuts"]] == [first, second]
    marked = [whole[start:end] for start, end in victim["metadata"]["sa"]]
    assert all(
        passage in span and len(span) < len(passage) + 9 for passage, span in zip([first, second], marked, strict=True)
    )


def test_what_a_dataset_lacks_is_worked_out_and_nothing_else(tmp_path, monkeypatch):
    bare = month(tmp_path, 1, {"a": A, "c": C}, stages=["extract"])
    whole = month(tmp_path, 2, {"a edited": f"{A} more", "b": B}, stages=[*DEDUP, "classify"])
    classify = Classifiers.classify

    def only_c(self, given):
        assert B not in given.to_pylist()
        return classify(self, given)

    monkeypatch.setattr(Classifiers, "classify", only_c)
    pooled = pool(tmp_path, bare, whole, stages=None, overrides=["mix.shares=null"])
    assert {d["id"] for d in pooled.documents() if "vigintile" in d["metadata"]} == {"a edited", "b", "c"}
    assert pooled.status()["mix"]["delivered"] > 0 and crawlmill.verify(pooled) == []


def test_scores_of_other_classifiers_are_not_mixed(tmp_path):
    stages = [*DEDUP, "classify"]
    january = month(tmp_path, 1, {"a": A}, "classifiers.starter_quality.max_text_length=20", stages=stages)
    pooled = pool(tmp_path, january, month(tmp_path, 2, {"b": B}, stages=stages), stages=stages)
    alone = month(tmp_path, 3, {"a": A}, stages=stages)
    pooled_score, alone_score, own_score = (
        next(d.documents())["metadata"]["quality"] for d in (pooled, alone, january)
    )
    assert pooled_score == alone_score != own_score


def test_a_pool_takes_the_release_not_a_later_run_that_failed_and_follows_its_folder(tmp_path):
    january = month(tmp_path, 1, {"a": A})
    with pytest.raises(CrawlmillError, match="held back"):
        month(tmp_path, 1, {"a": A}, "release={min_documents: 1, max_removal: {filter: 0}}", stages=["filter"])
    pool(tmp_path, january)
    (tmp_path / "out").rename(tmp_path / "moved")
    assert texts(crawlmill.Dataset(tmp_path / "moved/pool")) == {"a": A}
    (tmp_path / "moved/m1/release.json").unlink()
    with pytest.raises(DatasetError, match="m1 has no finished release"):
        pool(tmp_path, tmp_path / "moved/m1")


def test_verify_checks_the_text_that_a_pool_borrows(tmp_path):
    pooled = pool(tmp_path, january := month(tmp_path, 1, {"a": A}))
    (victim := next(Path(january.uri).glob("work/*/*/*/contents*"))).write_bytes(b"other")
    assert str(victim) in crawlmill.verify(pooled)[0]


def test_a_pool_on_s3_in_any_layout_has_the_same_data(bucket, crawl, tmp_path):
    def pooled(out, *layout):
        options = {"recipe": "starter", "overrides": [*layout, "partition.buckets=1"], "stages": DEDUP}
        months = [crawlmill.run(files[first :: first + 1], out, name=f"m{first}", **options) for first in (0, 1)]
        return crawlmill.pool(months, out, name="pool")

    files = sorted(crawl.rglob("*.warc.gz"))
    plain, spread = pooled(tmp_path / "plain"), pooled(bucket, *SPREAD, "layout.bin_bytes=4000")
    assert release_files(spread, data_only=True) == release_files(plain, data_only=True)
    assert ledger(spread) == ledger(plain) != {}


def test_the_recrawled_pages_of_the_real_dumps(shared, tmp_path, monkeypatch):
    names = ["CC-MAIN-2026-90", "CC-MAIN-2026-91"]
    older, newer = (crawlmill.run(name, tmp_path, recipe="starter", crawl_root=shared / "data/crawl") for name in names)
    pages = map(json.loads, zstandard.open(shared / "data/labels/pages.jsonl.zst", "rt"))
    recrawled = {page["url"] for page in pages if page["recrawl"]}
    ids = [{d["metadata"]["url"]: d["id"] for d in dataset.documents()} for dataset in (older, newer)]
    twice = recrawled & ids[0].keys() & ids[1].keys()
    assert len(recrawled) == 141 and len(twice) > 80

    result = cli("pool", older.uri, newer.uri, "--out", tmp_path, "--name", "pool")
    assert result.returncode == 0 and "Documents by dump: CC-MAIN-2026-90" in result.stdout
    forbid(monkeypatch, Signer, "sign")
    forbid(monkeypatch, Classifiers, "classify")
    oldest = crawlmill.pool([older, newer], tmp_path, name="oldest", keep="oldest")
    for pooled, (loser, winner) in ((crawlmill.Dataset(tmp_path / "pool"), (0, 1)), (oldest, (1, 0))):
        dropped = ledger(pooled)
        assert all(
            dropped[ids[loser][url]] == (names[loser], "exact", ids[winner][url], names[winner]) for url in twice
        )
        assert len(dropped) + pooled.manifest().documents == len(ids[0]) + len(ids[1])
        assert crawlmill.verify(pooled) == []
