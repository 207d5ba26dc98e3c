"""Splits English text into words and punctuation, and those into sentences, much as spaCy's blank pipeline does.

datatrove counts in these tokens. Between spaces, punctuation is peeled from both ends; the rest is split at hyphens and
the like, unless it is an address.
"""

import string
from typing import Any, NamedTuple
from unicodedata import ucd_3_2_0 as fixed_unicode

import numpy as np
import pyarrow as pa

from crawlmill.kernels.hashing import hash_span
from crawlmill.kernels.jit import I64, U16, U64, Bytes, Flags, helper, kernel
from crawlmill.kernels.strings import buffers
from crawlmill.kernels.unicode import (
    ALPHABETIC,
    PICTOGRAPHIC,
    PROPERTIES,
    UPPERCASE,
    WHITE_SPACE,
    continues_character,
    decode,
)

SPACE, LETTER, CAPITAL, DIGIT, PREFIX, SUFFIX, AFTER_DIGIT, JOINT, ICON, PUNCTUATION, TERMINAL = (
    1 << n for n in range(11)
)
# What a token is: it has a letter; it has something other than punctuation; it is a full stop or the like.
HAS_LETTER, IS_WORD, ENDS_SENTENCE = 1, 2, 4
DOT, APOSTROPHE, CURLY_APOSTROPHE, HYPHEN = 46, 39, 0x2019, 45
BRACKETS_AND_QUOTES = "…,:;!?¿¡()[]{}<>_#*&。？！，、；：～·'\"”“`‘´’‚„»«「」『』（）【】《》〈〉—–"
ABBREVIATIONS = (
    "Mr. Mrs. Ms. Dr. Prof. St. Jr. Inc. Ltd. Co. Corp. Bros. Gen. Gov. Sen. Rep. Rev. Mt. vs. e.g. i.e. a.m. p.m. "
    "Ph.D. Jan. Feb. Mar. Apr. Jun. Jul. Aug. Sep. Sept. Oct. Nov. Dec. Calif. Fla. Mass."
).split()


def _classes() -> U16:
    classes = np.zeros(len(PROPERTIES), np.uint16)
    for flag, meaning in ((WHITE_SPACE, SPACE), (ALPHABETIC, LETTER), (UPPERCASE, CAPITAL), (PICTOGRAPHIC, ICON)):
        classes[PROPERTIES & flag != 0] |= meaning
    symbols = "".join(c for c in map(chr, range(0xA0, 0x2800)) if fixed_unicode.category(c) == "So")
    for characters, meaning in {
        string.digits: DIGIT,
        BRACKETS_AND_QUOTES: PREFIX | SUFFIX,
        "§%=+$£€¥₹": PREFIX,
        "%+$£€¥₹": AFTER_DIGIT,
        "-–—~:<>=/": JOINT,
        symbols + "\ufffd": ICON,
        string.punctuation + "—–”“„’«»…、。，：；！？（）【】《》〈〉「」～´►": PUNCTUATION,
        ".!?。！？।؟": TERMINAL,
    }.items():
        classes[list(map(ord, characters))] |= meaning
    return classes


@kernel
def _hash_all(data: Bytes, offsets: I64) -> U64:
    return np.array([hash_span(data, offsets[n], offsets[n + 1]) for n in range(len(offsets) - 1)], np.uint64)


def hash_each(texts: pa.Array) -> U64:
    """As `hash_span` gives them."""
    return _hash_all(*buffers(texts))


CLASSES, _ABBREVIATIONS = _classes(), hash_each(pa.array(ABBREVIATIONS))


class Tokens(NamedTuple):
    bounds: I64  # Each text's first token, with the end last.
    starts: I64
    ends: I64
    kinds: Bytes


def split_tokens(data: Bytes, starts: I64, ends: I64) -> Tokens:
    """The tokens of some spans of the data."""
    return Tokens(*_split(data, starts, ends, CLASSES, _ABBREVIATIONS))


@helper
def _last(data: Bytes, start: int, end: int, classes: U16) -> tuple[Any, Any, int]:
    """The last character of a span, its classes and its start; zeros if there is none."""
    if end <= start:
        return 0, np.uint16(0), start
    end -= 1
    while continues_character(data[end]):
        end -= 1
    point = decode(data, end)[0]
    return point, classes[point], end


@helper
def _prefix_end(data: Bytes, start: int, end: int, classes: U16) -> int:
    point, size = decode(data, start)
    if point == DOT:
        stop = start
        while stop < end and data[stop] == DOT:
            stop += 1
        return stop if stop > start + 1 else start
    signed_number = point == 43 and start + 1 < end and classes[data[start + 1] & 127] & DIGIT
    return start + size if classes[point] & (PREFIX | ICON) and not signed_number else start


@helper
def _suffix_start(data: Bytes, start: int, end: int, classes: U16, abbreviations: U64) -> int:
    point, kind, at = _last(data, start, end, classes)
    previous, previous_kind, before = _last(data, start, at, classes)
    if point == DOT and previous == DOT:
        while at > start and data[at - 1] == DOT:
            at -= 1
        return at
    if point == DOT:
        whole = hash_span(data, start, end)
        for abbreviation in abbreviations:
            if whole == abbreviation:
                return end
        if previous_kind & CAPITAL:  # NATO. ends a sentence, and U.S. need not.
            return at if _last(data, start, before, classes)[1] & CAPITAL else end
        initial = before == start and previous_kind & LETTER
        return at if previous_kind & (LETTER | DIGIT | SUFFIX | AFTER_DIGIT) and not initial else end
    if kind & (SUFFIX | ICON) or (kind & AFTER_DIGIT and previous_kind & DIGIT):
        return at
    if previous == APOSTROPHE or previous == CURLY_APOSTROPHE:  # noqa: SIM109 - 's, 'd, 'm and n't
        if point == 116 and before > start + 1 and data[before - 1] == 110:
            return before - 1
        return before if before > start and (point | 32 == 115 or point == 100 or point == 109) else end
    if (point == 101 and (previous == 114 or previous == 118)) or point == previous == 108:  # 're, 've and 'll
        mark, _, mark_at = _last(data, start, before, classes)
        return mark_at if mark_at > start and (mark == APOSTROPHE or mark == CURLY_APOSTROPHE) else end  # noqa: SIM109
    return end


@helper
def _is_address(data: Bytes, start: int, end: int) -> bool:
    """Whether a host, with a top-level domain in lower case, comes before any path."""
    letters = -1
    for index in range(start, end):
        byte = data[index]
        if byte == 47 and index > start and index + 1 < end and (data[index - 1] == 58 or data[index - 1] == 47):
            continue
        if byte == 47 or byte == 63:
            break
        letters = (
            0
            if byte == DOT and index > start and data[index - 1] != DOT
            else letters + 1
            if letters >= 0 and 97 <= byte <= 122
            else -1
        )
    return letters >= 2


@helper
def _infix_end(data: Bytes, index: int, end: int, before: Any, classes: U16) -> int:
    """The end of a mark at `index` that splits a word, or `index` if there is none."""
    point, size = decode(data, index)
    stop = index + size
    while (point == DOT or point == HYPHEN) and stop < end and data[stop] == point:  # noqa: SIM109
        stop += 1
    after = classes[decode(data, stop)[0]] if stop < end else np.uint16(0)
    if point == DOT:
        splits = stop > index + 1 or (before & (LETTER | CAPITAL) == LETTER and after & CAPITAL != 0)
    elif before & DIGIT and after & DIGIT:
        splits = point == HYPHEN or point == 43 or point == 42 or point == 94
    else:
        joins = (classes[point] & JOINT and before & (LETTER | DIGIT)) or (point == 44 and before & LETTER)
        splits = (joins != 0 and after & LETTER != 0) or classes[point] & ICON != 0 or point == 0x2026
    return stop if splits else index


@helper
def _kind(data: Bytes, start: int, end: int, classes: U16) -> int:
    point, size = decode(data, start)
    kind = ENDS_SENTENCE if start + size == end and classes[point] & TERMINAL else 0
    while start < end and not kind & HAS_LETTER:
        point, size = decode(data, start)
        kind |= HAS_LETTER * (classes[point] & LETTER != 0) | IS_WORD * (classes[point] & PUNCTUATION == 0)
        start += size
    return kind


@helper
def _split_chunk(data: Bytes, start: int, end: int, classes: U16, abbreviations: U64, starts: Any, count: int) -> int:
    """Add the starts of the tokens of a run without spaces. They touch, so each ends where the next starts."""
    room, suffixes = count + end - start, 0  # Suffixes wait at the far end of the room that the run could fill.
    while start < end:
        stop = _prefix_end(data, start, end, classes)
        if stop == start:
            break
        starts[count], count, start = start, count + 1, stop
    while start < end:
        stop = _suffix_start(data, start, end, classes, abbreviations)
        if stop == end:
            break
        suffixes += 1
        starts[room - suffixes] = end = stop
    before = np.uint16(0)
    if start < end:
        starts[count], count = start, count + 1
        index = end if _is_address(data, start, end) else start
        while index < end:
            point, size = decode(data, index)
            stop = (
                index
                if classes[point] & (LETTER | DIGIT) or index == start
                else _infix_end(data, index, end, before, classes)
            )
            if stop > index:
                if starts[count - 1] != index:
                    starts[count], count = index, count + 1
                if stop < end:
                    starts[count], count = stop, count + 1
            index, before = max(stop, index + size), classes[point]
    for waiting in range(room - suffixes, room):
        starts[count], count = starts[waiting], count + 1
    return count


@kernel
def _split(
    data: Bytes, span_starts: I64, span_ends: I64, classes: U16, abbreviations: U64
) -> tuple[I64, I64, I64, Bytes]:
    capacity = (span_ends - span_starts).sum() + 1
    starts, ends, kinds = np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.empty(capacity, np.uint8)
    bounds, count = np.zeros(len(span_starts) + 1, np.int64), 0
    for span in range(len(span_starts)):
        index, end = span_starts[span], span_ends[span]
        while index < end:
            start = index
            while index < end and np.uint8((data[np.uint64(index)] | 32) - 97) < 26:
                index += 1
            if index > start and (index == end or data[np.uint64(index)] == 32):  # The usual case: a plain word.
                starts[np.uint64(count)], ends[np.uint64(count)], kinds[np.uint64(count)] = (
                    start,
                    index,
                    HAS_LETTER | IS_WORD,
                )
                index, count = index + 1, count + 1
                continue
            size = 0
            while index < end:
                point, size = decode(data, index)
                if classes[point] & SPACE:
                    break
                index += size
            first, count = count, _split_chunk(data, start, index, classes, abbreviations, starts, count)
            for token in range(first, count):
                ends[token] = starts[token + 1] if token + 1 < count else index
                kinds[token] = _kind(data, starts[token], ends[token], classes)
            index += size
        bounds[span + 1] = count
    return bounds, starts[:count], ends[:count], kinds[:count]


@kernel
def sentence_starts(bounds: I64, kinds: Bytes) -> Flags:
    """For each token, whether it starts a sentence: it is its span's first, or the first word after a full stop."""
    starts = np.zeros(len(kinds), np.bool_)
    for span in range(len(bounds) - 1):
        stopped = False
        for token in range(bounds[span], bounds[span + 1]):
            starts[token] = token == bounds[span] or (stopped and kinds[token] & IS_WORD != 0)
            stopped = kinds[token] & ENDS_SENTENCE != 0 or (stopped and not starts[token])
    return starts
