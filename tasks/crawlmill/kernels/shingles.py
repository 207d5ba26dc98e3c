"""Hashes of runs of consecutive words, tokens or sentences. Stored signatures depend on them."""

import numpy as np
import pyarrow as pa

from crawlmill.kernels.folding import hash_words
from crawlmill.kernels.hashing import GOLDEN, combine
from crawlmill.kernels.jit import I64, U32, U64, Bytes, kernel
from crawlmill.kernels.spans import longest
from crawlmill.kernels.strings import buffers


def word_hashes(folded: pa.Array) -> tuple[U64, I64]:
    """A hash for each word of some folded texts, and where each text's start."""
    return _hash_words(*buffers(folded))


def whole_shingles(units: U64, offsets: I64, ngram: int) -> tuple[U64, I64]:
    """The hash of each run of `ngram` units within one text, and the run's first unit."""
    hashes, bounds = shingle(units, offsets, ngram)
    texts = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    whole = (np.diff(offsets) >= ngram)[texts]
    return hashes[whole], (np.arange(len(hashes)) + (offsets - bounds)[texts])[whole]


@kernel
def _hash_words(folded: Bytes, offsets: I64) -> tuple[U64, I64]:
    hashes, bounds = np.empty(len(folded) // 2 + len(offsets), np.uint64), np.zeros(len(offsets), np.int64)
    ends = np.empty(longest(offsets) // 2 + 2, np.int64)
    for text in range(len(offsets) - 1):
        bounds[text + 1] = bounds[text] + hash_words(
            folded, offsets[text], offsets[text + 1], ends, hashes[bounds[text] :]
        )
    return hashes[: bounds[-1]], bounds


@kernel
def hash_ids(ids: U32) -> U64:
    hashes = np.empty(len(ids), np.uint64)
    for index in range(len(ids)):
        hashes[index] = combine(1, ids[index])
    return hashes


@kernel
def shingle(units: U64, offsets: I64, ngram: int) -> tuple[U64, I64]:
    """The hash of each run of units, and where each text's start. A shorter text is one run."""
    shingles, bounds, count = np.empty(len(units), np.uint64), np.zeros(len(offsets), np.int64), 0
    leaving = np.uint64(1)
    for _ in range(ngram):
        leaving *= GOLDEN
    for text in range(len(offsets) - 1):
        start, end, rolling = offsets[text], offsets[text + 1], np.uint64(0)
        for index in range(start, end):
            rolling = rolling * GOLDEN + units[np.uint64(index)]
            if index - ngram >= start:
                rolling -= units[np.uint64(index - ngram)] * leaving
            if index + 1 - start >= ngram or index + 1 == end:
                shingles[np.uint64(count)] = combine(0, rolling ^ rolling >> np.uint64(29))
                count += 1
        bounds[text + 1] = count
    return shingles[:count], bounds
