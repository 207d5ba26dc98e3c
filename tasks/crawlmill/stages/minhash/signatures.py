"""From text to MinHash band keys, which find candidates, and a sketch, which verifies them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from crawlmill.cache import cached
from crawlmill.kernels.folding import hash_words, without_punctuation
from crawlmill.kernels.hashing import GOLDEN, combine
from crawlmill.kernels.jit import I64, U32, U64, ByteRows, Bytes, Flags, U32Rows, U64Rows, helper, kernel
from crawlmill.kernels.spans import longest
from crawlmill.kernels.strings import buffers
from crawlmill.models.tokenizer import Tokenizer
from crawlmill.recipe.schema import Minhash

# With 512 bins, a pair at similarity 0.5 lies nine standard deviations below a threshold of 0.7.
SKETCH_BITS = 9
SKETCH_BINS = 1 << SKETCH_BITS
EMPTY = np.uint32(0xFFFFFFFF)


class Signatures(NamedTuple):
    has_shingles: Flags
    values: U32Rows  # As datasketch computes them from the low 32 bits of the shingle hashes.
    band_keys: U64Rows
    sketches: ByteRows


class Signer:
    def __init__(self, settings: Minhash, seed: int, tokenizer: Tokenizer | None) -> None:
        self._settings, self._tokenizer = settings, tokenizer
        hashes = settings.bands * settings.rows

        def draw(destination: Path) -> None:
            from datasketch import MinHash  # Cached, because importing it takes most of a second.

            destination.write_bytes(MinHash(hashes, seed, scheme="affine32").permutations.astype("<u4").tobytes())

        self._permutations = np.fromfile(cached(f"minhash/affine32-{hashes}-{seed}", draw), "<u4").reshape(2, hashes)

    def shingles(self, texts: pa.Array) -> tuple[U64, I64]:
        """The hashes of all the texts' shingles, and where each text's start. A short text is one shingle."""
        folded = without_punctuation(texts)
        if self._tokenizer:
            ids, offsets = self._tokenizer.encode(folded.to_pylist())
            return _shingle(_hash_tokens(ids), offsets, self._settings.ngram)
        return _shingle(*_hash_words(*buffers(folded)), self._settings.ngram)

    def sign(self, texts: pa.Array) -> Signatures:
        shingles, offsets = self.shingles(texts)
        values = _minima(shingles, offsets, self._permutations)
        return Signatures(
            np.diff(offsets) > 0, values, _band_keys(values, self._settings.rows), _sketch(shingles, offsets)
        )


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
def _hash_tokens(ids: U32) -> U64:
    hashes = np.empty(len(ids), np.uint64)
    for index in range(len(ids)):
        hashes[index] = combine(1, ids[index])
    return hashes


@kernel
def _shingle(units: U64, offsets: I64, ngram: int) -> tuple[U64, I64]:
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


@helper
def _murmur_finalizer(value: Any) -> Any:
    value = np.uint32(value)
    value = np.uint32((value ^ value >> np.uint32(16)) * np.uint32(0x85EBCA6B))
    value = np.uint32((value ^ value >> np.uint32(13)) * np.uint32(0xC2B2AE35))
    return np.uint32(value ^ value >> np.uint32(16))


@kernel
def _minima(shingles: U64, offsets: I64, permutations: U32Rows) -> U32Rows:
    values = np.empty((len(offsets) - 1, permutations.shape[1]), np.uint32)
    mixed = np.empty(longest(offsets), np.uint32)
    for text in range(len(values)):
        start, count = offsets[text], offsets[text + 1] - offsets[text]
        for index in range(count):
            mixed[index] = _murmur_finalizer(shingles[np.uint64(start + index)])
        for column in range(values.shape[1]):
            factor, addend, least = permutations[0, column], permutations[1, column], EMPTY
            for index in range(count):
                least = min(least, np.uint32(factor * mixed[index] + addend))
            values[text, column] = least
    return values


@kernel
def _band_keys(values: U32Rows, rows: int) -> U64Rows:
    keys = np.empty((len(values), values.shape[1] // rows), np.uint64)
    for text in range(len(values)):
        for band in range(keys.shape[1]):
            key = np.uint64(band + 1)
            for row in range(rows):
                key = combine(key, values[text, band * rows + row])
            keys[text, band] = key | np.uint64(1)
    return keys


@kernel
def _sketch(shingles: U64, offsets: I64) -> ByteRows:
    """One-permutation MinHash: a byte from the least hash in each bin, or zero for an empty bin."""
    sketches, least = np.empty((len(offsets) - 1, SKETCH_BINS), np.uint8), np.empty(SKETCH_BINS, np.uint32)
    for text in range(len(sketches)):
        least[:] = EMPTY
        for index in range(offsets[text], offsets[text + 1]):
            shingle = shingles[np.uint64(index)]
            place = shingle >> np.uint64(64 - SKETCH_BITS)
            least[place] = min(least[place], np.uint32(shingle >> np.uint64(32 - SKETCH_BITS)) >> np.uint32(1))
        for place in range(SKETCH_BINS):
            sketches[text, place] = 0 if least[place] == EMPTY else least[place] % 255 + 1
    return sketches
