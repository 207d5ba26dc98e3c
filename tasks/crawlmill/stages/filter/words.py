"""Splits lines into words by Unicode's rules (UAX #29), keeping the segments that hold a letter or a number."""

from typing import Any

import numpy as np

from crawlmill.kernels.jit import I32, I64, U16, Bytes, helper, kernel
from crawlmill.kernels.unicode import ALPHANUMERIC, CLASS_MASK, PICTOGRAPHIC, WORD_BREAK_CLASSES, properties_at


def _classes(names: str) -> int:
    return sum(1 << WORD_BREAK_CLASSES.index(name) for name in names.split())


def _by_class(table: dict[str, str]) -> I64:
    """For each class, the set of classes that `table` pairs it with."""
    rows = [[others for names, others in table.items() if name in names.split()] for name in WORD_BREAK_CLASSES]
    return np.array([_classes(" ".join(set(" ".join(row).split()))) for row in rows])


LETTERS = "ALetter Hebrew_Letter"
# What may directly follow each class within a word.
FOLLOWERS = _by_class(
    {
        f"{LETTERS} Numeric ExtendNumLet": f"{LETTERS} Numeric ExtendNumLet",
        "Katakana ExtendNumLet": "Katakana ExtendNumLet",
        "Hebrew_Letter": "Single_Quote",
        "Regional_Indicator": "Regional_Indicator",
    }
)
# What may stand between two of a kind, as in don't and 3.14.
INFIXES = _by_class(
    {
        LETTERS: "MidLetter MidNumLet Single_Quote",
        "Hebrew_Letter": "Double_Quote",
        "Numeric": "MidNum MidNumLet Single_Quote",
    }
)
ANY_LETTER, ATTACHED, LINE_ENDS = _classes(LETTERS), _classes("Extend Format ZWJ"), _classes("CR LF Newline")
LETTER, NUMBER, JOINER, FLAG, QUOTE, BLANK = map(
    WORD_BREAK_CLASSES.index, ("ALetter", "Numeric", "ZWJ", "Regional_Indicator", "Double_Quote", "WSegSpace")
)


@helper
def is_ascii_letter(byte: Any) -> Any:
    return np.uint8((byte | 32) - 97) < 26


@helper
def _bridges(data: Bytes, index: int, end: int, properties: U16, before: int, infix: int) -> bool:
    """Whether what follows an infix, from `index`, is of the same kind as what came before it."""
    wanted = 1 << before if before == NUMBER or infix == QUOTE else ANY_LETTER
    while index < end:
        found, size = properties_at(data, index, properties)
        if not ATTACHED >> (found & CLASS_MASK) & 1:
            return bool(wanted >> (found & CLASS_MASK) & 1)
        index += size
    return False


@helper
def segment(data: Bytes, index: int, end: int, properties: U16) -> tuple[int, bool]:
    """Where the segment that starts at `index` ends, and whether it is a word."""
    seen, size = properties_at(data, index, properties)
    index += size
    before = adjacent = seen & CLASS_MASK  # `before` looks past combining marks; `adjacent` does not.
    bridging = False
    while index < end and not LINE_ENDS >> before & 1:
        found, size = properties_at(data, index, properties)
        current = found & CLASS_MASK
        if ATTACHED >> current & 1:
            pass
        elif INFIXES[before] >> current & 1 and _bridges(data, index + size, end, properties, before, current):
            before, bridging = current, True
        elif bridging or FOLLOWERS[before] >> current & 1:
            before, bridging = 0 if current == FLAG else current, False
        elif (adjacent == JOINER and found & PICTOGRAPHIC) or adjacent == current == BLANK:
            before = current
        else:
            break
        index, adjacent, seen = index + size, current, seen | found
    return index, bool(seen & ALPHANUMERIC)


@kernel
def split_words(data: Bytes, starts: I64, ends: I64, properties: U16) -> tuple[I64, I32, I32]:
    """How many words each line has, and where each word starts and ends within its line."""
    capacity = 1
    for line in range(len(starts)):
        capacity += (ends[line] - starts[line]) * 2 // 3 + 1
    counts, word_starts, word_ends = (
        np.zeros(len(starts), np.int64),
        np.empty(capacity, np.int32),
        np.empty(capacity, np.int32),
    )
    total = 0
    for line in range(len(starts)):
        index, end, first = starts[line], ends[line], total
        while index < end:
            start = index
            while index < end and is_ascii_letter(data[np.uint64(index)]):
                index += 1
            if index + 1 < end and data[np.uint64(index)] == 32 and is_ascii_letter(data[np.uint64(index + 1)]):
                stop, is_word = index, index > start  # The usual case: plain letters, a space, and more letters.
                index += 1
            else:
                stop, is_word = segment(data, max(index - 1, start), end, properties)
                index = stop
            word_starts[np.uint64(total)], word_ends[np.uint64(total)] = start - starts[line], stop - starts[line]
            total += is_word
        counts[line] = total - first
    return counts, word_starts[:total], word_ends[:total]
