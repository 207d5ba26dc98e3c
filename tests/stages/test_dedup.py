import random
import string

import numpy as np
import pyarrow as pa
import pytest
import regex
from datasketch import MinHash
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array, csgraph

from crawlmill import Dataset
from crawlmill.errors import HeldBack
from crawlmill.kernels.folding import alphanumeric_runs, without_punctuation
from crawlmill.recipe.schema import Minhash
from crawlmill.stages.minhash.clusters import components
from crawlmill.stages.minhash.signatures import Signer
from tests.helpers import SPREAD, run_files, run_texts, texts_by_id, words, write_jsonl

TEXTS = st.lists(st.text("aAb ,.-\n\xa0ÉȺ中—😀", max_size=40), min_size=1, max_size=6)


def shingles(text, n=5):
    units = text.split()
    return {tuple(units[start : start + n]) for start in range(max(len(units) - n + 1, 1))} if units else set()


def jaccard(one, other):
    return len(shingles(one) & shingles(other)) / len(shingles(one) | shingles(other))


def survivors_of(dataset):
    return {int(row["id"]): int(row["duplicate_of"]) for row in dataset.dropped() if row["duplicate_of"]}


def test_exact_keeps_the_most_recent_and_names_it(tmp_path):
    dates = {
        "old": "2020-01-01",
        "new": "2024-01-01T01:00:00Z",
        "other zone": "2024-01-01T02:00:00+05:00",
        "none": None,
    }
    rows = [{"id": name, "text": "same", "created": date} for name, date in dates.items()] + [
        {"id": "b", "text": "same "}
    ]
    dataset = run_files(write_jsonl(tmp_path / "a.jsonl", rows), tmp_path, "exact")
    assert [document["id"] for document in dataset.documents()] == ["new", "b"]
    assert [(row["reason"], row["duplicate_of"]) for row in dataset.dropped()] == [("exact_duplicate", "new")] * 3


@given(TEXTS)
def test_folding_equals_plain_python(texts):
    plain = [" ".join(text.lower().translate(str.maketrans("", "", string.punctuation)).split()) for text in texts]
    assert without_punctuation(pa.array(texts)).to_pylist() == plain
    assert alphanumeric_runs(pa.array(texts)).to_pylist() == [
        " ".join(regex.findall(r"\p{L}+", t.lower())) for t in texts
    ]


@given(TEXTS, st.sampled_from([(14, 8, 5), (26, 11, 2)]))
def test_signatures_equal_datasketchs(texts, shape):
    signer = Signer(Minhash(bands=shape[0], rows=shape[1], ngram=shape[2]), 7, None)
    hashes, offsets = signer.shingles(pa.array(texts))
    for number, folded in enumerate(without_punctuation(pa.array(texts)).to_pylist()):
        own = hashes[offsets[number] : offsets[number + 1]].tolist()
        assert len(set(own)) == len(shingles(folded, shape[2]))
        expected = MinHash(shape[0] * shape[1], 7, hashfunc=lambda value: value & 0xFFFFFFFF)
        expected.update_batch(own)
        assert np.array_equal(signer.sign(pa.array(texts)).values[number], expected.hashvalues)


def test_known_signatures_do_not_change():
    signed = Signer(Minhash(), 1, None).sign(pa.array(["The quick brown fox jumps over the lazy dog, twice a day."]))
    assert (signed.values[0, :3].tolist(), int(signed.band_keys[0, 13]), int(signed.sketches.sum())) == (
        [1799062409, 209854080, 103768650],
        14894655910717974177,
        749,
    )


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=40))
def test_components_equal_scipys(edges):
    left, right = np.array(edges).T
    labels = csgraph.connected_components(coo_array((np.ones(len(edges)), (left, right)), shape=(31, 31)))[1]
    nodes, roots = components(left * 10, right * 10)
    assert roots.tolist() == [np.flatnonzero(labels == labels[node // 10])[0] * 10 for node in nodes]


@pytest.mark.parametrize("bands", [[], ["minhash.bands=26", "minhash.rows=11"]])
def test_planted_pairs_are_found_and_distant_ones_are_kept(bands, tmp_path):
    texts = []
    for pair in range(1200):
        base = words(pair, 194)
        shared = 184 if pair % 2 else 128
        texts += [" ".join(base), " ".join(base[:shared] + words(-pair - 1, 194 - shared))]
    assert jaccard(*texts[2:4]) == 0.9 and 0.48 < jaccard(*texts[:2]) < 0.5
    dataset = run_texts(texts, tmp_path, "minhash", *SPREAD, *bands)
    found = survivors_of(dataset)
    assert all(dropped % 4 == 3 and survivor == dropped - 1 for dropped, survivor in found.items())
    assert len(found) >= 594
    noted = {int(d["id"]): d["metadata"]["minhash"] for d in dataset.documents() if "minhash" in d["metadata"]}
    assert set(noted) == set(found.values())
    assert {(note["cc_size"], note["cc_idx"]) for note in noted.values()} == {(2, 0)}
    assert len({note["cc_id"] for note in noted.values()}) == len(noted)


def test_shingles_of_cl100k_tokens(shared, tmp_path):
    base = " ".join(words(1, 300))
    tokens = ["minhash.shingles=tokens", f"assets.cl100k={shared}/models/cl100k_base.tiktoken.gz"]
    dataset = run_texts([base, f"{base.upper()}, and more!", " ".join(words(2, 300))], tmp_path, "minhash", *tokens)
    assert survivors_of(dataset) == {1: 0}


def test_r09_texts_shorter_than_a_shingle(tmp_path):
    dataset = run_texts(["red fox", "blue whale", "red fox", "", "?!", "..."], tmp_path, "minhash")
    assert texts_by_id(dataset) == {0: "red fox", 1: "blue whale", 4: "?!", 5: "..."}


@pytest.fixture(scope="module")
def chain():
    long_text = words(1, 11_000)
    return [" ".join(long_text[50 * number :][:1000]) for number in range(200)]


def test_r10_a_chain_drops_nothing_for_a_stranger(chain, tmp_path):
    texts = random.Random(1).sample(chain, len(chain))
    dataset = run_texts(texts, tmp_path, "minhash", *SPREAD)
    found = survivors_of(dataset)
    assert len(found) > 100
    assert min(jaccard(texts[dropped], texts[survivor]) for dropped, survivor in found.items()) > 0.6
    assert set(found.values()) <= set(texts_by_id(dataset))
    assert all(survivor < dropped for dropped, survivor in found.items())


def test_r10_an_unverified_chain_collapses_and_is_held_back(chain, tmp_path):
    with pytest.raises(HeldBack, match=r"(?s)minhash removed 99\.5% of 200.*release\.max_removal\.minhash"):
        run_texts(chain, tmp_path, "minhash", "minhash.verify=false")
    held = Dataset(tmp_path / "out/local")
    assert held.manifest() is None
    assert held.status()["largest_clusters"] == {"minhash": [{"survivor": "0", "size": 200}]}
    accepted = run_texts(chain, tmp_path, "minhash", "minhash.verify=false", "release.max_removal.minhash=1")
    assert accepted.manifest().documents == 1
