"""From text to MinHash band keys, which find candidates, and a sketch, which verifies them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from crawlmill.cache import cached
from crawlmill.kernels.folding import as_fineweb, without_punctuation
from crawlmill.kernels.hashing import combine
from crawlmill.kernels.jit import I64, U64, ByteRows, Flags, U32Rows, U64Rows, helper, kernel
from crawlmill.kernels.shingles import hash_ids, shingle, word_hashes
from crawlmill.kernels.spans import longest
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
        folded = as_fineweb(texts) if self._settings.folding == "fineweb" else without_punctuation(texts)
        if self._tokenizer:
            ids, offsets = self._tokenizer.encode(folded.to_pylist())
            return shingle(hash_ids(ids), offsets, self._settings.ngram)
        return shingle(*word_hashes(folded), self._settings.ngram)

    def sign(self, texts: pa.Array) -> Signatures:
        shingles, offsets = self.shingles(texts)
        values = _minima(shingles, offsets, self._permutations)
        return Signatures(
            np.diff(offsets) > 0, values, _band_keys(values, self._settings.rows), _sketch(shingles, offsets)
        )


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
            key = shingles[np.uint64(index)]
            place = key >> np.uint64(64 - SKETCH_BITS)
            least[place] = min(least[place], np.uint32(key >> np.uint64(32 - SKETCH_BITS)) >> np.uint32(1))
        for place in range(SKETCH_BINS):
            sketches[text, place] = 0 if least[place] == EMPTY else least[place] % 255 + 1
    return sketches
