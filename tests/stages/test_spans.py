import json
import random
import textwrap

import pyarrow as pa
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from crawlmill.errors import AssetError
from crawlmill.recipe.schema import Spans
from crawlmill.stages.spans.units import split_units
from tests.helpers import SPILLING, SPREAD, noise, run_texts, texts_by_id, words, write_jsonl

ANY_REMOVAL = "release.max_removal={spans: 1, decontaminate: 1}"
DCLM = "spans={method: ngrams, length: 13, page_threshold: 0.8}"


def sentence(seed):
    return " ".join(words(seed, 6)).capitalize() + "."


def oracle(pages, spans_of, decide):
    """Goes through the pages in order with one set, as a Bloom filter without errors would."""
    seen, left = set(), {}
    for number, units in enumerate(pages):
        counts = []
        for spans in spans_of(units):
            counts.append((sum(span in seen for span in spans), len(spans)))
            seen.update(spans)
        if (kept := decide(units, counts)) is not None:
            left[number] = kept
    return left


@pytest.mark.parametrize("layout", [[], [*SPREAD, SPILLING]])
def test_three_sentence_spans_are_cut_as_one_pass_in_order_would(layout, tmp_path):
    rng = random.Random(1)
    pages = [[sentence(rng.randrange(7)) for _ in range(rng.randint(1, 12))] for _ in range(120)]

    def decide(units, counts):
        kept = [
            unit for place, unit in enumerate(units) if not any(hit for hit, _ in counts[max(place - 2, 0) : place + 1])
        ]
        return " ".join(kept).split() if len(kept) >= min(3, len(units)) else None

    expected = oracle(pages, lambda units: [[tuple(units[n : n + 3])] for n in range(len(units) - 2)], decide)
    texts = ["".join(unit + rng.choice(" \n") for unit in units) for units in pages]
    found = texts_by_id(run_texts(texts, tmp_path, "spans", ANY_REMOVAL, *layout))
    assert {number: text.split() for number, text in found.items()} == expected and 30 < len(found) < 110


@pytest.mark.parametrize("layout", [[], [*SPREAD, SPILLING]])
def test_lines_and_pages_of_seen_ngrams_go_as_one_pass_in_order_would(layout, tmp_path):
    rng, stock = random.Random(2), words(0, 900)
    pages = [
        [stock[(at := rng.randrange(900)) : at + rng.randint(1, 40)] for _ in range(rng.randint(1, 5))]
        for _ in range(150)
    ]

    def decide(lines, counts):
        if sum(hits for hits, _ in counts) / max(sum(total for _, total in counts), 1) <= 0.8:
            return [
                line for line, (hits, total) in zip(lines, counts, strict=True) if hits / max(total, 1) <= 0.8
            ] or None

    expected = oracle(
        pages, lambda lines: [[tuple(line[n : n + 13]) for n in range(len(line) - 12)] for line in lines], decide
    )
    found = texts_by_id(
        run_texts(["\n".join(map(" ".join, lines)) for lines in pages], tmp_path, "spans", DCLM, ANY_REMOVAL, *layout)
    )
    assert {number: [line.split() for line in text.splitlines()] for number, text in found.items()} == expected


def test_a_cut_keeps_the_line_break_and_a_page_can_be_dropped_instead(tmp_path):
    own, common = [sentence(n) for n in range(20)], " ".join(sentence(n) for n in range(30, 33))
    texts = [
        common,
        f"{own[0]} {own[1]} {common.upper().lower()}\n{own[2]}",
        f"{common} {own[3]}",
        " ".join([*own[4:], common]),
    ]
    assert texts_by_id(run_texts(texts, tmp_path, "spans"))[1] == f"{own[0]} {own[1]}\n{own[2]}"
    dropping = run_texts(texts, tmp_path, "spans", "spans={cut: false, page_threshold: 0.3}")
    assert texts_by_id(dropping) == {number: texts[number] for number in (0, 1, 3)}


@given(
    st.lists(st.text("ab .!\né中😀-", max_size=40), min_size=1, max_size=4), st.sampled_from(["sentences", "ngrams"])
)
def test_a_texts_units_do_not_depend_on_its_batch(texts, method):
    together, *alone = (
        split_units(pa.array(batch), Spans(method=method, length=2)) for batch in (texts, *([t] for t in texts))
    )
    for part in ("starts", "hashes"):
        assert getattr(together, part).tolist() == [value for units in alone for value in getattr(units, part).tolist()]


def benchmark(path):
    return f"decontaminate.benchmarks={{quiz: {{benchmark_file: {path}}}}}"


def test_r19_a_pasted_item_is_named_and_a_stock_sentence_is_not_enough(tmp_path):
    stock, questions = " ".join(words(99, 50)), [" ".join(words(100 + number, 40)) for number in range(8)]
    items = write_jsonl(tmp_path / "quiz.jsonl", [{"Question": f"{stock} {question}?"} for question in questions])
    pasted = "\n".join(textwrap.wrap(questions[2].upper(), 40))
    texts = [f"{noise(1, 500)}\n{pasted}\n{noise(2, 500)}", f"{stock} {noise(3, 500)}", questions[3][:100] * 9, "short"]
    dataset = run_texts(texts, tmp_path, "decontaminate", benchmark(items))
    assert [(row["id"], row["reason"], row["duplicate_of"]) for row in dataset.dropped()] == [
        ("0", "benchmark:quiz", "quiz:3")
    ]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "it is empty"),
        ("\n\n", "no item of 8 words"),
        ('{"q": "a"}\n', "line 1 has no text"),
        ('{"text": "few words"}\n', "no item of 8"),
    ],
)
def test_r19_a_benchmark_that_would_find_nothing_is_an_error(content, problem, tmp_path):
    (tmp_path / "quiz.jsonl").write_text(content)
    with pytest.raises(AssetError, match=problem):
        run_texts(["text"], tmp_path, "decontaminate", benchmark(tmp_path / "quiz.jsonl"))


def test_gsm8k_is_found_in_pages_that_quote_it_and_in_no_other(shared, tmp_path):
    sources = shared / "data/sources"
    items, pages = (
        [json.loads(line) for line in zstandard.open(sources / f"{name}.jsonl.zst", "rt")]
        for name in ("benchmarks/gsm8k-test", "topics/weborganizer")
    )
    texts = [f"{page['text']}\n{items[n]['question'] if n < 300 else ''}" for n, page in enumerate(pages[:2000])]
    dataset = run_texts(
        texts, tmp_path, "decontaminate", benchmark(sources / "benchmarks/gsm8k-test.jsonl.zst"), ANY_REMOVAL
    )
    assert {int(row["id"]): row["duplicate_of"] for row in dataset.dropped()} == {
        n: f"quiz:{n + 1}" for n in range(300)
    }
