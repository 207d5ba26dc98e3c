"""Scores batches of text with a fastText classifier.

A model is converted once a machine into arrays that all workers map from the cache. The model is linear, so where it
has fewer labels than dimensions its output layer is multiplied in beforehand: a 4 GB quality model becomes 130 MB.
"""

import functools
import struct
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.assets.pins import Asset
from crawlmill.cache import cached
from crawlmill.errors import AssetError
from crawlmill.kernels.strings import buffers, offsets_of
from crawlmill.kernels.wide import LANES
from crawlmill.models.fasttext_file import FastTextFile, read_fasttext
from crawlmill.models.fasttext_kernels import embed, index_words, multiply

LABEL_PREFIX = "__label__"
SMOOTHING = 1e-5  # fastText adds this to every probability.
MEMO_WORDS = 1 << 16
TRIAL_TEXTS = ["The river rose overnight,\nand the bridge was closed.", "Größe: 12 € — naïve 東京 данные", ""]


class _Shape(msgspec.Struct):
    labels: list[str]
    loss: str
    word_ngrams: int
    min_subword: int
    max_subword: int
    tree: list[tuple[int, int]]


class FastText:
    def __init__(self, folder: Path) -> None:
        self._shape = msgspec.json.decode((folder / "shape.json").read_bytes(), type=_Shape)
        self._arrays = {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}
        self._memo = np.zeros((MEMO_WORDS, 2), np.uint64)
        self._memo_vectors = np.zeros((MEMO_WORDS, self._arrays["rows"].shape[1]), np.float32)
        self.labels = self._shape.labels

    def predict(self, texts: pa.Array) -> NDArray[np.float32]:
        """A row for each text, with a probability for each label. Newlines count as spaces."""
        shape, arrays = self._shape, self._arrays
        means = embed(
            *buffers(texts),
            arrays["rows"],
            arrays["word_keys"],
            arrays["word_rows"],
            arrays["bucket_rows"],
            shape.word_ngrams,
            shape.min_subword,
            shape.max_subword,
            self._memo,
            self._memo_vectors,
        )
        logits = multiply(means, arrays["output"])
        if shape.loss == "hierarchical":
            return _down_the_tree(_sigmoid(logits.T), shape.tree).astype(np.float32)
        if shape.loss == "softmax":
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
            chances = weights / weights.sum(axis=1, keepdims=True)
        else:  # fastText looks these up in a table of 512 steps from -8 to 8.
            chances = np.where(np.abs(logits) > 8, logits > 0, _sigmoid(np.floor(logits * 32) / 32))
        return np.asarray(chances + SMOOTHING, np.float32)


@functools.cache
def load_fasttext(asset: Asset) -> FastText:
    return FastText(cached(f"fasttext/{asset.sha256}-1", lambda folder: _convert(asset, folder)))


def _sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(1 / (1 + np.exp(-np.maximum(logits, -100))))


def _down_the_tree(right_turns: NDArray[Any], tree: list[tuple[int, int]]) -> NDArray[Any]:
    labels = len(tree) + 1
    reached = np.ones((2 * labels - 1, right_turns.shape[1]))
    for fork, (left, right) in reversed(list(enumerate(tree))):
        reached[left] = reached[labels + fork] * (1 - right_turns[fork] + SMOOTHING)
        reached[right] = reached[labels + fork] * (right_turns[fork] + SMOOTHING)
    return reached[:labels].T


def _huffman_tree(counts: list[int]) -> list[tuple[int, int]]:
    """The two children of each fork. Labels come most frequent first, and forks are numbered after them."""
    weights, tree = list(counts), list[tuple[int, int]]()
    leaf, fork = len(counts) - 1, len(counts)
    for _ in range(len(counts) - 1):
        children = []
        for _ in range(2):
            takes_leaf = leaf >= 0 and (fork == len(weights) or weights[leaf] < weights[fork])
            children.append(leaf if takes_leaf else fork)
            leaf, fork = leaf - takes_leaf, fork + (not takes_leaf)
        tree.append((children[0], children[1]))
        weights.append(weights[children[0]] + weights[children[1]])
    return tree


def _convert(asset: Asset, folder: Path) -> None:
    try:
        model = read_fasttext(asset.path)
    except (ValueError, KeyError, struct.error) as error:
        raise AssetError(f"{asset.location} is not a whole fastText classifier: {error}.") from None
    folder.mkdir(exist_ok=True)
    _write_weights(model, folder)
    words = np.frombuffer(b"".join(model.words), np.uint8)
    word_keys, word_rows = index_words(words, offsets_of([len(word) for word in model.words]))
    bucket_rows = np.arange(model.buckets, dtype=np.int32) + len(model.words)
    if model.kept_buckets is not None:
        bucket_rows[:] = -1
        bucket_rows[model.kept_buckets[:, 0]] = model.kept_buckets[:, 1] + len(model.words)
    np.save(folder / "word_keys", word_keys)
    np.save(folder / "word_rows", word_rows)
    np.save(folder / "bucket_rows", bucket_rows)
    tree = _huffman_tree(model.label_counts) if model.loss == "hierarchical" else []
    shape = _Shape(model.labels, model.loss, model.word_ngrams, model.min_subword, model.max_subword, tree)
    (folder / "shape.json").write_bytes(msgspec.json.encode(shape))
    _compare_with_fasttext(asset, FastText(folder))


def _write_weights(model: FastTextFile, folder: Path) -> None:
    output = np.ascontiguousarray(model.output.T, np.float64)
    dimensions, labels = output.shape
    width = min(dimensions, labels)
    padded = -(-width // LANES) * LANES
    rows = np.lib.format.open_memmap(folder / "rows.npy", "w+", np.float32, (len(model.input), padded))
    for start in range(0, len(rows), 1 << 15):
        block = model.input[start : start + (1 << 15)].astype(np.float64)
        rows[start : start + len(block), :width] = multiply(block, output) if labels < dimensions else block
    rows.flush()
    np.save(folder / "output", np.pad(np.eye(labels) if labels < dimensions else output, ((0, padded - width), (0, 0))))


def _compare_with_fasttext(asset: Asset, converted: FastText) -> None:
    import fasttext

    original = fasttext.load_model(str(asset.path))
    for text, ours in zip(TRIAL_TEXTS, converted.predict(pa.array(TRIAL_TEXTS)), strict=True):
        for label, chance in zip(*original.predict(text.replace("\n", " "), k=3), strict=True):
            if not abs(ours[converted.labels.index(label)] - chance) < 0.01:
                raise AssetError(f"{asset.location} cannot be used: fastText itself scores it differently.")
