import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydivsufsort import divsufsort, kasai

from crawlmill.corpus.cuts import before_cuts
from crawlmill.corpus.shard import remainder
from crawlmill.kernels.strings import buffers
from crawlmill.recipe.schema import Substring
from crawlmill.stages.substring.anchors import find_anchors
from crawlmill.stages.substring.cuts import plan_cuts
from tests.helpers import SPREAD, noise, run_files, run_texts, texts_by_id

KEEP_ALL_DOCUMENTS = ["substring.doc_min_length=0", "substring.proportion_removal=0", "release.max_removal.substring=1"]


def plain_marks(texts, length, keep_one=True):
    """The marks of one suffix array over all the texts, which come newest first."""
    data = np.frombuffer(b"\xff".join(text.encode() for text in texts) + b"\xff", np.uint8).copy()
    ends = np.flatnonzero(data == 255)
    suffixes = divsufsort(data)
    groups = np.cumsum(np.roll(kasai(data, suffixes) < length, 1))
    whole = ends[ends.searchsorted(suffixes)] - suffixes >= length
    groups, suffixes = groups[whole], suffixes[whole]
    first, last = np.full(len(data) + 1, len(data)), np.zeros(len(data) + 1, int)
    np.minimum.at(first, groups, suffixes)
    np.maximum.at(last, groups, suffixes)
    marked = suffixes[(suffixes if keep_one else last[groups]) >= first[groups] + length]
    depth = np.bincount(marked, minlength=len(data)) - np.bincount(marked + length, minlength=len(data))
    spans = np.flatnonzero(np.diff(depth.cumsum() > 0, prepend=False)).reshape(-1, 2)
    marks = [[] for _ in texts]
    for span, owner in zip(spans, ends.searchsorted(spans[:, 0]), strict=True):
        marks[owner].append((span - (ends[owner - 1] + 1 if owner else 0)).tolist())
    return marks


def assert_marks(dataset, ids, expected):
    found = {document["id"]: document["metadata"].get("sa", []) for document in dataset.documents()}
    assert found == {name: marks for name, marks in zip(ids, expected, strict=True) if name in found}
    assert all(marks for name, marks in zip(ids, expected, strict=True) if name not in found)
    assert sum(map(bool, found.values())) > 10


@given(st.lists(st.text("ab", max_size=120), max_size=4), st.integers(16, 33))
def test_every_window_is_in_one_snippet_and_equal_windows_share_an_anchor(texts, length):
    anchors, windows = {}, []
    for anchor, text, start, end in find_anchors(*buffers(pa.array(texts, pa.string())), length).tolist():
        for place in range(start, end - length + 1):
            windows.append((text, place))
            assert anchors.setdefault(texts[text][place : place + length], anchor) == anchor
    assert windows == [(number, place) for number, text in enumerate(texts) for place in range(len(text) - length + 1)]


@pytest.mark.parametrize("bin_bytes", [1000, 1 << 25], ids=["crowded", "plain"])
@pytest.mark.parametrize(("seed", "length", "keep"), [(1, 16, "one"), (2, 41, "one"), (3, 500, "one"), (4, 30, "none")])
def test_marks_equal_those_of_one_plain_suffix_array(seed, length, keep, bin_bytes, tmp_path):
    rng, texts = random.Random(seed), [noise(0, 4 * length)]
    for number in range(1, 400):
        earlier = rng.choice(texts)
        pieces = [
            lambda: noise(rng.random(), rng.randint(1, 2 * length)),
            lambda: earlier[rng.randrange(len(earlier)) :][: rng.randint(length - 2, 3 * length)],  # noqa: B023
            lambda: (noise(rng.randrange(40), rng.randint(1, length)) * 4 * length)[: rng.randint(length, 4 * length)],
            lambda: "".join(rng.choices("aé", k=length)),
        ]
        texts.append(f"{number}" + "".join(rng.choice(pieces)() for _ in range(rng.randint(1, 4))))
    settings = [
        f"substring.min_length={length}",
        f"substring.keep={keep}",
        "layout.shard_bytes=1",
        "layout.partitions=5",
        f"layout.bin_bytes={bin_bytes}",
    ]
    dataset = run_texts(texts, tmp_path, "substring", *settings, *KEEP_ALL_DOCUMENTS)
    assert_marks(dataset, list(map(str, range(400))), plain_marks(texts, length, keep == "one"))


def test_marks_on_real_pages_equal_those_of_one_plain_suffix_array(shared, tmp_path):
    dump = shared / "data/crawl/crawl-data/CC-MAIN-2026-90/segments"
    documents = sorted(run_files(dump, tmp_path).documents(), key=lambda document: document["id"])
    documents.sort(key=lambda document: document["created"], reverse=True)
    dataset = run_files(dump, tmp_path, "substring", *KEEP_ALL_DOCUMENTS)
    assert_marks(dataset, [d["id"] for d in documents], plain_marks([d["text"] for d in documents], 500))


def test_r15_cuts_never_split_a_character(tmp_path):
    passage = noise(1, 600)
    # Each pair of neighbours shares bytes with the other, so the repeat itself ends inside a character.
    for left, right in [("аѰ", "бв"), ("中席", "中丮"), ("😀🙀", "😀😁")]:
        parts = [(noise(2 + n, 300) + left[n], right[n] + noise(4 + n, 300)) for n in range(2)]
        dataset = run_texts([before + passage + after for before, after in parts], tmp_path, "substring")
        assert texts_by_id(dataset) == {0: passage.join(parts[0]), 1: "".join(parts[1])}


def test_r16_one_copy_of_a_paragraph_stays_unless_all_should_go(tmp_path):
    shared = noise(1, 700)
    parts = [
        (noise(10 + n, 300) + ending, f"The {noise(20 + n, 300)}") for n, ending in enumerate(["s.", "ing.", "ing."])
    ]
    texts = [f"{before}\n\n{shared}\n\n{after}" for before, after in parts]
    without = ["\n\n".join(part) for part in parts]
    assert texts_by_id(run_texts(texts, tmp_path, "substring", *SPREAD)) == dict(enumerate([texts[0], *without[1:]]))
    assert texts_by_id(run_texts(texts, tmp_path, "substring", "substring.keep=none")) == dict(enumerate(without))


def test_r16_a_stub_is_dropped_unless_it_holds_the_only_copy_of_something(tmp_path):
    big, small = noise(1, 9000), noise(2, 600)
    texts = [big, f"Intro\n\n{big}", f"{big}\n\n{small}", f"{noise(3, 400)}\n\n{small}", f"{big}\n\n{noise(4, 600)}"]
    dataset = run_texts(texts, tmp_path, "substring")
    assert {row["id"]: row["reason"] for row in dataset.dropped()} == {"1": "stub_after_cuts", "4": "stub_after_cuts"}
    assert "".join(texts_by_id(dataset).values()).count(small) == 1


@pytest.mark.parametrize(
    ("text", "marks", "settings", "cuts"),
    [
        ("." * 400, [(100, 150), (170, 200), (221, 300)], {}, [(100, 200), (221, 300)]),
        ("." * 90 + "\n\n" + "." * 16 + "\n\n" + "." * 290, [(100, 300)], {}, [(91, 300)]),
        ("." * 400, [(49, 351)], {}, [(0, 400)]),
        ("." * 400, [(49, 351)], {"check_paragraph": False}, [(49, 351)]),
        ("-" * 150 + "\n\n" + "-" * 248, [(60, 130), (170, 300)], {}, [(60, 300)]),
        ("-" * 150 + "\n\n" + "-" * 248, [(140, 160)], {}, []),
        (
            "-" * 95 + "!" + "-" * 209 + "\n" + "-" * 94,
            [(100, 300)],
            {"check_newline": True, "check_sentences": True},
            [(95, 306)],
        ),
        ("words " * 70, [(98, 303)], {}, [(101, 300)]),
    ],
    ids=["gaps", "ties go back", "ends", "no checks", "merged again", "vanishes", "sentences", "whole words"],
)
def test_cuts_are_merged_and_snapped(text, marks, settings, cuts):
    assert plan_cuts(text.encode(), marks, Substring(**settings)) == cuts


@given(st.sets(st.integers(0, 40), max_size=8), st.data())
def test_a_span_of_a_cut_text_is_found_in_the_whole_one(edges, data):
    whole, edges = bytes(range(41)), sorted(edges)[: len(edges) // 2 * 2]
    left = remainder(whole, edges)
    start = data.draw(st.integers(0, len(left) - 1))
    end = data.draw(st.integers(start + 1, len(left)))
    assert before_cuts([(start, end)], list(zip(edges[::2], edges[1::2], strict=True))) == [
        (left[start], left[end - 1] + 1)
    ]
