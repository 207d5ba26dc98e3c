"""Reduces text to lower-case words with one space between, as hashing and classifying want it."""

import functools
import string
from typing import Any
from unicodedata import ucd_3_2_0 as fixed_unicode

import numpy as np
import pyarrow as pa

from crawlmill.kernels.hashing import hash_span
from crawlmill.kernels.jit import I32, I64, U16, Bytes, helper, kernel
from crawlmill.kernels.strings import buffers, strings
from crawlmill.kernels.unicode import ALPHANUMERIC, LOWERCASE, PROPERTIES, WHITE_SPACE, decode, encode

SPACE, ZERO, DELETE = 32, 48, 255
ACCENTS = slice(0x300, 0x370)


def _ascii_map(changes: dict[int, int]) -> Bytes:
    spaces = {point: SPACE for point in range(128) if PROPERTIES[point] & WHITE_SPACE}
    return np.array([(spaces | changes).get(point, LOWERCASE[point]) for point in range(128)], np.uint8)


_WITHOUT_PUNCTUATION = _ascii_map(dict.fromkeys(string.punctuation.encode(), DELETE))
_ALPHANUMERIC_RUNS = _ascii_map({point: SPACE for point in range(128) if not chr(point).isalnum()})
_ZEROED_RUNS = np.where(np.isin(np.arange(128), list(string.digits.encode())), np.uint8(ZERO), _ALPHANUMERIC_RUNS)


def without_punctuation(texts: pa.Array) -> pa.Array:
    """Lower-case, delete ASCII punctuation, collapse whitespace and trim."""
    return strings(*_fold(*buffers(texts), _WITHOUT_PUNCTUATION, False, PROPERTIES, LOWERCASE))


def alphanumeric_runs(texts: pa.Array) -> pa.Array:
    """Lower-case, and keep only the runs of letters and numbers."""
    return strings(*_fold(*buffers(texts), _ALPHANUMERIC_RUNS, True, PROPERTIES, LOWERCASE))


def as_fineweb(texts: pa.Array) -> pa.Array:
    """Lower-case, without accents, with each number as 0, and with spaces for all else that is not a letter."""
    return strings(*_one_zero_a_number(*_fold(*buffers(texts), _ZEROED_RUNS, True, *_accentless_tables())))


@functools.cache
def _accentless_tables() -> tuple[U16, I32]:
    properties, letters = PROPERTIES.copy(), LOWERCASE.copy()
    for point in (*range(0xC0, 0x500), *range(0x1E00, 0x2000)):
        letters[point] = ord(fixed_unicode.normalize("NFD", chr(letters[point]))[0])
    properties[ACCENTS] |= ALPHANUMERIC
    letters[ACCENTS] = -1
    return properties, letters


@kernel
def _one_zero_a_number(data: Bytes, offsets: I64) -> tuple[Bytes, I64]:
    out, out_offsets, length = np.empty(len(data) + 1, np.uint8), np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        previous = 0
        for index in range(offsets[text], offsets[text + 1]):
            byte = out[np.uint64(length)] = data[np.uint64(index)]
            length += (byte != ZERO) | (previous != ZERO)
            previous = byte
        out_offsets[text + 1] = length
    return out[:length], out_offsets


@kernel
def _fold(
    data: Bytes, offsets: I64, ascii_map: Bytes, symbols_separate: bool, properties: U16, lowercase: I32
) -> tuple[Bytes, I64]:
    out = np.empty(len(data) * 3 // 2 + 4, np.uint8)  # A few letters are a byte longer in lower case.
    out_offsets = np.zeros(len(offsets), np.int64)
    length = 0
    for text in range(len(offsets) - 1):
        index, end, after_space = offsets[text], offsets[text + 1], True
        while index < end:
            point, size = decode(data, index)
            index += size
            if size == 1:
                byte = ascii_map[np.uint64(point)]
            elif properties[point] & WHITE_SPACE or (symbols_separate and not properties[point] & ALPHANUMERIC):
                byte = np.uint8(SPACE)
            else:
                if (letter := lowercase[point] if point < len(lowercase) else point) >= 0:
                    length, after_space = length + encode(letter, out, length), False
                continue
            # Always writing, and only sometimes advancing, avoids a mispredicted branch for each word.
            out[np.uint64(length)] = byte
            length += (byte != DELETE) & ~(after_space & (byte == SPACE))
            after_space = (byte == SPACE) | (after_space & (byte == DELETE))
        length -= after_space and length > out_offsets[text]
        out_offsets[text + 1] = length
    return out[:length], out_offsets


@helper
def hash_words(folded: Bytes, start: int, end: int, ends: Any, hashes: Any) -> int:
    """Fill in where each word of one folded text ends and its hash, and return how many there are."""
    count = 0
    for index in range(start, end):
        ends[np.uint64(count)] = index
        count += folded[np.uint64(index)] == SPACE
    ends[count] = end
    count += end > start
    for word in range(count):
        hashes[word] = hash_span(folded, start, ends[word])
        start = ends[word] + 1
    return count
