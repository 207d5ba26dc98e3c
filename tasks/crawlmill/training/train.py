"""Trains a classifier, scores it on text that it has not seen, and writes its card."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import stats

from crawlmill.assets.pins import load_asset
from crawlmill.corpus.tables import TEXT
from crawlmill.errors import InputError
from crawlmill.models.fasttext import LABEL_PREFIX, load_fasttext
from crawlmill.models.fasttext_file import carry_settings
from crawlmill.models.preprocess import preprocess
from crawlmill.recipe.loading import read_mapping
from crawlmill.training.examples import MAX_CHARACTERS, Example, read_examples
from crawlmill.training.fitting import fit

GOOD, OTHER = "good", "other"
YES_OR_NO = dict.fromkeys(("1", "True"), GOOD) | dict.fromkeys(("0", "False"), OTHER)
MAX_LABELS = 1000


class Score(NamedTuple):
    examples: int
    accuracy: float
    # The rest are for a model of good against other. Precision and recall are of `good`, at a score of 0.5.
    auc: float | None = None
    precision: float | None = None
    recall: float | None = None
    threshold: float | None = None  # The least score that keeps the wanted share of `other`...
    good_kept: float | None = None  # ...and the share of `good` that it keeps.


class Trained(NamedTuple):
    held_out: Score
    test: Score | None
    card: str


def train(
    out: str | os.PathLike[str],
    inputs: Sequence[str] = (),
    *,
    label_field: str = "label",
    rename: Path | None = None,
    positive: Sequence[str] = (),
    negative: Sequence[str] = (),
    test: Sequence[str] = (),
    credit: str = "",
    max_words: int = 60_000,
    retention: float = 0.1,
    seed: int = 1,
) -> Trained:
    """Write a fastText model to `out`, and its card beside it. A fifth of the sites are held out, and stay so."""
    names = {str(old): str(new) for old, new in read_mapping(rename).items()} if rename else {}
    groups = ((inputs, None), (positive, GOOD), (negative, OTHER))
    examples = [example for files, label in groups for example in read_examples(files, label, label_field, names)]
    held_out = [example for example in examples if example.is_held_out(seed)]
    order = np.random.RandomState(seed).permutation(len(examples))
    learned = [examples[index] for index in order if not examples[index].is_held_out(seed)]
    labels = Counter(example.label for example in learned)
    if not 2 <= len(labels) <= MAX_LABELS or not held_out:
        raise InputError(
            f"Training needs 2 to {MAX_LABELS:,} labels, on pages of enough sites to hold some out; there are "
            f"{len(labels):,} on {len(examples):,} examples. Give labelled files, or --positive and --negative."
        )
    tested = list(read_examples(test, None, "label", names | (YES_OR_NO if GOOD in labels else {})))
    if strange := sorted({example.label for example in tested} - set(labels)):
        raise InputError(f"The --test files have a label that the training files lack: {strange[0]!r}.")

    path = Path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    fit(_prepared(learned), [example.label for example in learned], max_words, path)
    carry_settings(
        path,
        {"preprocess": "keywords", "max_text_length": MAX_CHARACTERS} | ({"label": GOOD} if GOOD in labels else {}),
    )
    scores = score(path, held_out, retention), score(path, tested, retention) if tested else None
    sources = ", ".join(Path(name).name + f" (as `{label}`)" * bool(label) for files, label in groups for name in files)
    results = [f"| Held-out sites | {_cells(scores[0])} |"]
    results += (
        [f"| {', '.join(Path(name).name for name in test)}, never trained on | {_cells(scores[1])} |"]
        if scores[1]
        else []
    )
    megabytes = path.stat().st_size / 1e6
    card = "\n".join(
        [
            f"# {path.name}\n",
            f"A fastText classifier of {megabytes:.1f} MB, made by `crawlmill train` with seed {seed}.\n",
            f"- Data: {len(learned):,} examples from {sources}.",
            f"- Credit: {credit or 'none given'}",
            f"- Labels: {', '.join(f'{label} ({count:,})' for label, count in sorted(labels.items()))}.",
            f"- In a recipe, under `classifiers`: `{{model: {path.name}}}`. The file carries its preprocessing.\n",
            "| Scored on | Examples | Accuracy | AUC | Precision | Recall |\n|---|---|---|---|---|---|",
            *results,
            *_threshold_advice(scores[0], retention),
        ]
    )
    path.with_name(f"{path.name}.md").write_text(f"{card}\n", "utf-8")
    return Trained(*scores, card)


def _prepared(examples: list[Example]) -> pa.Array:
    return preprocess(pa.array([example.text for example in examples], TEXT), "keywords", MAX_CHARACTERS)


def score(path: Path, examples: list[Example], retention: float = 0.1) -> Score:
    model = load_fasttext(load_asset(str(path)))
    labels = [label.removeprefix(LABEL_PREFIX) for label in model.labels]
    chances, truth = model.predict(_prepared(examples)), np.array([example.label for example in examples])
    found = Score(len(examples), float(np.mean(np.array(labels)[chances.argmax(axis=1)] == truth)))
    if not set(labels) == set(truth) == {GOOD, OTHER}:
        return found
    good, other = (chances[truth == label, labels.index(GOOD)] for label in (GOOD, OTHER))
    hits, threshold = np.count_nonzero(good >= 0.5), np.sort(other)[-max(round(retention * len(other)), 1)]
    return found._replace(
        auc=float(stats.mannwhitneyu(good, other).statistic / (len(good) * len(other))),
        precision=float(hits / np.maximum(hits + np.count_nonzero(other >= 0.5), 1)),
        recall=float(hits / len(good)),
        threshold=float(threshold),
        good_kept=float(np.mean(good >= threshold)),
    )


def _cells(result: Score) -> str:
    shares = (result.accuracy, result.auc, result.precision, result.recall)
    return " | ".join([f"{result.examples:,}", *("" if share is None else f"{share:.3f}" for share in shares)])


def _threshold_advice(result: Score, retention: float) -> list[str]:
    if result.threshold is None:
        return []
    kept = f"{retention:.0%} of the held-out `{OTHER}` and {result.good_kept:.0%} of `{GOOD}`"
    return [f"\n`classify.min_quality: {result.threshold:.9g}` keeps {kept}."]
