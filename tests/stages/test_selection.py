"""Scorers of every kind, the quality gate, ensembles, tiers and stratified sampling."""

import json
import random
from collections import Counter

import pyarrow as pa
import pytest

import crawlmill
from benchmarks.stand_ins import SMALL_BERT
from crawlmill.assets.pins import load_asset
from crawlmill.errors import CrawlmillError
from crawlmill.models.encoder import _as_float32
from crawlmill.models.scorers import Batch, load_scorer
from crawlmill.recipe.classifiers import Classifier
from crawlmill.recipe.loading import parse_yaml
from tests.helpers import SPREAD, TIERS, noise, release_folder, run_texts, texts_by_id

ARPA = """\\data\\
ngram 1=5
ngram 2=2

\\1-grams:
-3\t<unk>\t0
0\t<s>\t0
-1\t</s>\t0
-1\tcafe\t0
-2\t00\t0

\\2-grams:
-0.5\t<s> cafe
-0.5\tcafe 00

\\end\\
"""
BY_LENGTH = ["classifiers.length={kind: length}", "classify={quality: length}"]


def scores(settings, *texts):
    return load_scorer(Classifier.model_validate(settings), load_asset)(
        Batch(pa.array(texts, pa.large_string()))
    ).tolist()


def test_an_encoder_gives_the_scores_that_transformers_5_17_gave():
    texts = ["The river rose overnight, and the bridge was closed.", "Größe naïve 東京 " * 300, ""]
    assert scores(parse_yaml(SMALL_BERT, ""), *texts) == pytest.approx([-3.8925, -3.4274, -3.8284], abs=1e-3)


def test_kenlm_scores_are_negated_perplexities_and_can_filter(tmp_path):
    (model := tmp_path / "tiny.arpa").write_text(ARPA)
    assert scores({"kind": "kenlm", "model": str(model)}, "Café 42", "zzz\n\ncafe") == pytest.approx(
        [-(10 ** (2 / 3)), -(10 ** (5.5 / 4))]
    )
    kwargs = {"output_field": "metadata.fluency", "classifier": {"kind": "kenlm", "model": str(model)}}
    annotator = json.dumps({"name": "score_annotator", "kwargs": kwargs})
    limit = "{name: float_filter, kwargs: {float_field: metadata.fluency, lower_bound: -10}}"
    assert texts_by_id(
        run_texts(["cafe 12", "zzz"], tmp_path, "filter", f"filter.pipeline={{a: {annotator}, b: {limit}}}")
    ) == {0: "cafe 12"}
    (model := tmp_path / "other.arpa").write_text("not a model")
    with pytest.raises(CrawlmillError, match="cannot be used as a KenLM model"):
        scores({"kind": "kenlm", "model": str(model)}, "a")


def test_the_gate_keeps_by_score_or_by_share(tmp_path):
    texts = [noise(size, size) for size in range(1, 201)]
    dataset = run_texts(texts, tmp_path, "classify", *BY_LENGTH, "classify.min_quality=150")
    assert sorted(texts_by_id(dataset)) == list(range(149, 200))
    dataset = run_texts(
        texts, tmp_path, "classify,partition", *BY_LENGTH, "partition={keep_share: 0.1, buckets: 2}", *SPREAD
    )
    assert {int(d["id"]): d["metadata"]["vigintile"] for d in dataset.documents()} == {
        n: n // 190 for n in range(180, 200)
    }
    assert {row["reason"] for row in dataset.dropped()} == {"low_quality"} and crawlmill.verify(dataset) == []
    assert crawlmill.pool(dataset, tmp_path, name="pool", stages=["classify", "partition"]).manifest().documents == 20


def test_an_ensemble_takes_the_best_bucket_and_tiers_are_sampled_to_a_budget(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def leading(text):\n    return int(text[:3]) - 500 if text[:3].isdigit() else 0\n"
    )
    second = random.Random(1).sample(range(1000), 1000)
    texts = [f"{second[n]:03} {noise(n, 100 + n)}" for n in range(1000)]
    settings = [BY_LENGTH[0], f"classifiers.mine={{kind: python, python_file: {tmp_path}/mine.py, function: leading}}"]
    settings += ["classify={quality: [length, mine]}", TIERS, *SPREAD]
    settings += ["mix={curve: flat, max_repeats: 1, throwaway: 0, budget: 30000, shares: {high: 2, medium: 1}}"]
    dataset = run_texts(texts, tmp_path, "classify,partition,tokenize,mix", *settings)
    found = {int(d["id"]): d["metadata"] for d in dataset.documents()}
    assert all(
        found[n]["vigintile"] == max(n, second[n]) // 50 and found[n]["scores"] == [104 + n, second[n] - 500]
        for n in found
    )
    tiers = ["low"] * 7 + ["medium_low"] * 5 + ["medium"] * 6 + ["medium_high", "high"]
    assert Counter(m["topic"] for m in found.values()) == Counter(tiers[m["vigintile"]] for m in found.values())
    topics = json.loads((release_folder(dataset) / "mix/mix.json").read_text())["topics"]
    assert 20_000 <= topics["high"]["delivered"] < 21_000 and 10_000 <= topics["medium"]["delivered"] < 11_000
    assert len({bucket["repeat_factor"] for bucket in topics["medium"]["buckets"].values()}) == 1


def test_an_encoder_stored_in_bfloat16_is_read():
    assert _as_float32("BF16", [1, 2], bytes.fromhex("c03f 20c1")).tolist() == [[1.5, -10]]
