"""Unicode properties for kernels. The tables are shipped, so results do not depend on Python's Unicode version."""

from pathlib import Path
from typing import Any

import numpy as np

from crawlmill.kernels.jit import Bytes, helper

# The low bits of a character's properties are its word-break class (UAX #29).
WORD_BREAK_CLASSES = (
    "Other CR LF Newline Extend Format ZWJ Regional_Indicator Katakana Hebrew_Letter ALetter Single_Quote "
    "Double_Quote MidNumLet MidLetter MidNum Numeric ExtendNumLet WSegSpace"
).split()
CLASS_MASK = 31
ALPHABETIC, ALPHANUMERIC, UPPERCASE, WHITE_SPACE, PICTOGRAPHIC = 32, 64, 128, 256, 512
TABLES = Path(__file__).with_name("unicode.npz")

with np.load(TABLES) as _tables:
    PROPERTIES = np.repeat(_tables["properties"], _tables["run_lengths"])
    LOWERCASE = np.arange(_tables["upper"].max() + 1, dtype=np.int32)
    LOWERCASE[_tables["upper"]] = _tables["lower"]


@helper
def decode(data: Bytes, index: int) -> tuple[Any, Any]:
    """The code point at an index of valid UTF-8, and its size in bytes."""
    at = np.uint64(index)  # Unsigned indices spare the check for negative ones.
    lead = np.int64(data[at])
    if lead < 0x80:
        return lead, 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> size)
    for step in range(1, size):
        point = point << 6 | data[at + np.uint64(step)] & 0x3F
    return point, size


@helper
def properties_at(data: Bytes, index: int, properties: Any) -> tuple[Any, int]:
    point, size = decode(data, index)
    return np.int64(properties[np.uint64(point)]), size


@helper
def encode(point: int, out: Bytes, index: int) -> int:
    """Write a code point as UTF-8 and return its size."""
    if point < 0x80:
        out[index] = point
        return 1
    size = 2 + (point >= 0x800) + (point >= 0x10000)
    for step in range(size - 1, 0, -1):
        out[index + step] = 0x80 | point & 0x3F
        point >>= 6
    out[index] = (0xF00 >> size) & 0xFF | point
    return size


@helper
def continues_character(byte: Any) -> Any:
    return byte & 0xC0 == 0x80
