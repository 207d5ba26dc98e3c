import json
import random
from collections import Counter

import fasttext
import pytest
import zstandard

import crawlmill
from benchmarks import datamap
from crawlmill import load_recipe
from crawlmill.errors import AssetError, RecipeError
from crawlmill.sample.demo import DUMP
from crawlmill.sample.prose import SUBJECTS, article
from tests.helpers import GPT2, SPREAD, release_folder, run_texts


def train(path, rows, **options):
    path.with_suffix(".txt").write_text("".join(f"__label__{label} {text}\n" for label, text in rows) * 50)
    options = {"dim": 8, "epoch": 30, "lr": 1.0, "thread": 1, "verbose": 0} | options
    fasttext.train_supervised(str(path.with_suffix(".txt")), **options).save_model(str(path))
    return path


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    topic = train(folder / "topic.bin", [("big", "big"), ("small", "small")])
    quality = train(folder / "quality.bin", [("good", "good"), ("bad", "bad")], loss="ova")
    return [
        f"classifiers.starter_topic={{model: {topic}}}",
        f"classifiers.starter_quality={{model: {quality}, label: good}}",
    ]


def buckets(dataset):
    found = {}
    for path in release_folder(dataset).glob("documents/*/vigintile_*/*.jsonl.zst"):
        found.setdefault((path.parts[-3], int(path.parts[-2][-4:])), []).extend(
            map(json.loads, zstandard.open(path, "rt"))
        )
    return found


def test_r18_ties_and_scores_above_one_still_give_even_buckets(models, tmp_path):
    mixtures = [(0, 40)] * 400 + [(40, 0)] * 100 + [(100 + n % 50, 125) for n in range(500)]
    texts = ["big " + "good " * good + "bad " * bad for good, bad in mixtures] + ["small good"] * 3
    dataset = run_texts(texts, tmp_path, "classify,partition,tokenize,mix", *models, *SPREAD, "mix.shares=null")
    found = buckets(dataset)
    expected = {("big", number): 50 for number in range(20)} | {("small", number): 1 for number in (3, 10, 16)}
    assert {bucket: len(documents) for bucket, documents in found.items()} == expected
    scores = [sorted(document["metadata"]["quality"] for document in found["big", number]) for number in range(20)]
    flat = [score for bucket in scores for score in bucket]
    assert flat == sorted(flat) and flat.count(flat[0]) >= 400 and flat[-100] > 1
    assert dataset.status()["mix"]["delivered"] >= dataset.status()["mix"]["budget"] > 0


def test_buckets_can_be_even_in_tokens(models, tmp_path):
    texts = ["big " + "good " * (20 + number // 10) + "bad " * 50 + "and " * number for number in range(600)]
    dataset = run_texts(texts, tmp_path, "classify,partition,tokenize", *models, "partition.weight=tokens")
    sizes = [path.stat().st_size for path in release_folder(dataset).glob("tokens/big/*/*.npy")]
    assert len(sizes) == 20 and max(sizes) < 1.15 * min(sizes)


def test_a_small_reservoir_is_near_even_and_depends_on_the_seed_but_not_the_layout(models, tmp_path):
    texts = ["big " + "good " * (100 + n % 37) + "bad " * 118 for n in range(4000)]

    def assigned(*overrides):
        dataset = run_texts(texts, tmp_path, "classify,partition", *models, "partition.sample_size=1000", *overrides)
        return {document["id"]: document["metadata"]["vigintile"] for document in dataset.documents()}

    assert (first := assigned()) == assigned(*SPREAD) != assigned("seed=2")
    assert all(110 < count < 300 for count in Counter(first.values()).values())


def test_a_wrong_label_or_a_topic_that_escapes_its_folder_stops_the_run(models, tmp_path):
    with pytest.raises(RecipeError, match=r"unknown label 'god'\. Did you mean 'good'"):
        run_texts(["a"], tmp_path, "classify", *models, "classifiers.starter_quality.label=god")
    with pytest.raises(AssetError, match="cannot name a folder"):
        run_texts(["a"], tmp_path, "classify", *models, "classifiers.starter_topic.rename={big: ../x}")


@pytest.mark.parametrize(
    ("quality", "asset", "label"),
    [(None, "ultra_fineweb", "pos"), ("dolma3", "dolma3_quality", "1"), ("dclm", "dclm", "hq")],
)
def test_dolma3_runs_whole_on_stand_ins_for_its_large_models(quality, asset, label, shared, crawl, tmp_path):
    topics = [name.replace("hardware", "hardare") for name in load_recipe("dolma3").mix.shares]
    rng = random.Random(1)
    assets = {
        "weborganizer": train(tmp_path / "topic.bin", zip(topics, SUBJECTS, strict=True), dim=32),
        asset: train(
            tmp_path / "quality.bin", [(label, article(rng, 1)), ("0", article(rng, 1))], wordNgrams=2, bucket=999
        ),
        "deepseek_tokenizer": GPT2,
        "cl100k": shared / "models/cl100k_base.tiktoken.gz",
        "dolma2_tokenizer": shared / "models/cl100k_base.tiktoken.gz",
    }
    overrides = [*datamap.overrides(shared), *(f"assets.{name}={path}" for name, path in assets.items())]
    dataset = crawlmill.run(
        DUMP, tmp_path, crawl_root=crawl, overrides=overrides + [f"classify.quality={quality}"] * bool(quality)
    )
    assert crawlmill.verify(dataset) == []
    assert dataset.manifest().tokenizer == {
        "name": "cl100k_base",
        "dtype": "uint32",
        "eos": 100257,
        "vocabulary": 100277,
    }
    assert "electronics_and_hardware" in {topic for topic, _ in buckets(dataset)}
