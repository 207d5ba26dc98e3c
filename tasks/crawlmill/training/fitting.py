"""Fits a classifier and stores it as a fastText model.

A fastText classifier is linear in its words. On a few thousand examples its own gradient descent, which knows nothing
of how rare a word is, falls well short of a TF-IDF support vector machine. So the weights are fitted as one of those.
"""

import tempfile
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import optimize, sparse

from crawlmill.errors import InputError
from crawlmill.models.fasttext import LABEL_PREFIX

RARITY_POWER, LOSS_WEIGHT, ITERATIONS = 1.5, 0.5, 60
MARGIN_LOGITS = 4  # What a score on the margin becomes, so that probabilities spread without saturating.
FEWEST_USES, FEWEST_WORDS_TO_QUANTIZE = 3, 256


def fit(texts: pa.Array, labels: list[str], max_words: int, destination: Path) -> None:
    """`texts` have been preprocessed."""
    with tempfile.TemporaryDirectory() as folder:
        lines = (f"{LABEL_PREFIX}{label} {text}\n" for label, text in zip(labels, texts.to_pylist(), strict=True))
        Path(folder, "examples").write_text("".join(lines), "utf-8")
        options = {"dim": len(set(labels)), "epoch": 1, "minCount": FEWEST_USES, "thread": 1, "verbose": 0}
        model = fasttext.train_supervised(str(Path(folder, "examples")), **options)
    words = model.get_words()
    if len(words) < 2:
        raise InputError("The examples share no words, so there is nothing to learn from.")
    targets = np.array(labels)[:, None] == np.array([label.removeprefix(LABEL_PREFIX) for label in model.get_labels()])
    model.set_matrices(_weights(_word_counts(texts, words), np.where(targets, 1.0, -1.0)), np.eye(targets.shape[1]))
    if len(words) >= FEWEST_WORDS_TO_QUANTIZE:
        model.quantize(cutoff=min(max_words, len(words)), qnorm=True, dsub=1 if targets.shape[1] == 2 else 2)
    model.save_model(str(destination))


def _word_counts(texts: pa.Array, vocabulary: list[str]) -> Any:
    words = pc.split_pattern(texts, " ")
    columns = pc.index_in(pc.list_flatten(words), pa.array(vocabulary, texts.type))
    places = pc.list_parent_indices(words).filter(columns.is_valid()).to_numpy(), columns.drop_null().to_numpy()
    return sparse.csr_array((np.ones(len(places[0])), places), shape=(len(texts), len(vocabulary)))


def _weights(counts: Any, targets: NDArray[np.float64]) -> NDArray[np.float64]:
    rarity = (np.log((1 + counts.shape[0]) / (1 + (counts > 0).sum(axis=0))) + 1) ** RARITY_POWER
    weighted = counts @ sparse.diags_array(rarity)
    norms = np.sqrt(np.maximum((weighted * weighted).sum(axis=1), 1))
    features = sparse.diags_array(1 / norms) @ weighted

    def squared_hinge(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = flat.reshape(-1, targets.shape[1])
        shortfall = np.maximum(1 - targets * (features @ weights), 0)
        slope = weights - 2 * LOSS_WEIGHT * (features.T @ (targets * shortfall))
        return flat @ flat / 2 + LOSS_WEIGHT * (shortfall**2).sum(), slope.ravel()

    start = np.zeros(counts.shape[1] * targets.shape[1])
    best = optimize.minimize(squared_hinge, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}).x
    # fastText divides by the number of words where the fit divided by the norm.
    scale = MARGIN_LOGITS * np.median((counts.sum(axis=1) + 1) / norms)
    return np.asarray(best.reshape(-1, targets.shape[1]) * rarity[:, None] * scale)
