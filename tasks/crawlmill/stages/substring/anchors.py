"""Content-defined anchors: what lets repeats be found without a suffix array over all the text.

A window is any `length` consecutive bytes. Its anchor is the least hash among the half-length pieces inside it, so
equal windows have equal anchors, wherever they are. Consecutive windows with one anchor make a snippet.
"""

import numpy as np

from crawlmill.kernels.hashing import GOLDEN, combine
from crawlmill.kernels.jit import I64, Bytes, I64Rows, U32Rows, kernel
from crawlmill.kernels.spans import longest
from crawlmill.kernels.wide import load64


@kernel
def find_anchors(data: Bytes, offsets: I64, length: int) -> I64Rows:
    """A row for each snippet: anchor, text, and start and end within the text. Each window is in exactly one."""
    piece = length // 2
    choices = length - piece + 1
    leaving = np.uint64(1)
    for _ in range(piece):
        leaving *= GOLDEN
    hashes = np.empty(longest(offsets) + 1, np.uint64)
    found, count = np.empty((8 * len(data) // length + 16, 4), np.int64), 0
    for text in range(len(offsets) - 1):
        base, size, first = np.uint64(offsets[text]), offsets[text + 1] - offsets[text], count
        if size < length:
            continue
        rolling = np.uint64(0)
        for index in range(piece):
            rolling = rolling * GOLDEN + data[base + np.uint64(index)]
        hashes[0] = rolling * GOLDEN
        for index in range(size - piece):
            at = base + np.uint64(index)
            rolling = rolling * GOLDEN + (data[at + np.uint64(piece)] - data[at] * leaving)
            hashes[index + 1] = rolling * GOLDEN

        window, windows, place, least = 0, size - length + 1, -1, np.uint64(0)
        while window < windows:
            if place < window:  # The anchor has left the window: take the last of the least that remain.
                least = ~np.uint64(0)
                for index in range(choices):
                    least = min(least, hashes[np.uint64(window + index)])
                place = window + choices - 1
                while hashes[np.uint64(place)] != least:
                    place -= 1
            else:
                place = window + choices - 1
                least = hashes[place]
            start, limit = window, min(place + 1, windows)
            window += 1
            while window < limit and hashes[np.uint64(window + choices - 1)] > least:
                window += 1
            # Periodic text has the same anchor again and again. Two snippets are enough to show that it repeats.
            if count < first + 2 or found[count - 1, 0] != np.int64(least) or found[count - 2, 0] != np.int64(least):
                if count == len(found):
                    found = np.concatenate((found, np.empty_like(found)))
                found[count, 0], found[count, 1], found[count, 2] = np.int64(least), text, start
                count += 1
            found[count - 1, 3] = window - 1 + length
    return found[:count]


@kernel
def hash_windows(data: Bytes, starts: I64, length: int) -> U32Rows:
    """96 bits for each window."""
    hashes = np.empty((len(starts), 3), np.uint32)
    for window in range(len(starts)):
        start, one, other = starts[window], np.uint64(1), np.uint64(2)
        for offset in range(0, length, 8):
            word = load64(data, start + min(offset, length - 8))
            one, other = combine(one, word), combine(other, word << np.uint64(29) | word >> np.uint64(35))
        hashes[window, 0], hashes[window, 1], hashes[window, 2] = one, one >> np.uint64(32), other
    return hashes
