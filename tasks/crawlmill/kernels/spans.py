"""Half-open ranges of bytes."""

from typing import Any

import numpy as np

from crawlmill.kernels.jit import I64, Bytes, helper, kernel


@helper
def longest(offsets: I64) -> int:
    """The length of the longest piece, for sizing scratch arrays."""
    most = 0
    for index in range(len(offsets) - 1):
        most = max(most, offsets[index + 1] - offsets[index])
    return most


@helper
def append(out: Any, length: int, data: Bytes, start: int, end: int) -> int:
    """Copy a span to the end of `out`, and return the new length."""
    for step in range(end - start):
        out[np.uint64(length + step)] = data[np.uint64(start + step)]
    return length + end - start


@helper
def holds(data: Bytes, index: int, end: int, text: Bytes) -> bool:
    """Whether `text` stands at `index`, wholly before `end`."""
    matched = 0
    while matched < len(text) and index + matched < end and data[index + matched] == text[matched]:
        matched += 1
    return matched == len(text)


@kernel
def take_spans(data: Bytes, starts: I64, ends: I64) -> tuple[Bytes, I64]:
    """The spans one after another, and where each starts, with the end last."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for span in range(len(starts)):
        offsets[span + 1] = offsets[span] + ends[span] - starts[span]
    out = np.empty(offsets[-1], np.uint8)
    for span in range(len(starts)):
        append(out, offsets[span], data, starts[span], ends[span])
    return out, offsets
