"""Finds the repeated windows in snippets, with a suffix array.

A window is marked if an equal one comes wholly before it, better documents first. Its first copy is then held.
"""

import numpy as np
import pyarrow as pa
from pydivsufsort import divsufsort, kasai

from crawlmill.corpus.tables import repeated
from crawlmill.kernels.jit import I32, I64, Bytes, Flags, I64Rows, kernel
from crawlmill.kernels.strings import buffers

MARKED, HELD = 1, 2
COPY = 3  # Marked, and of no further use in finding other repeats.


def settle(snippets: pa.Array, places: I64, length: int, keep_one: bool) -> Bytes:
    """For each snippet, COPY if an equal one lies wholly before it, or the state of one that has such a copy, or 0.

    Equal snippets come in order of place. Inside a long repeat all are settled so, without a suffix array.
    """
    return _settle(snippets.dictionary_encode().indices.to_numpy(), places, length, HELD if keep_one else MARKED)


@kernel
def _settle(kinds: I32, places: I64, length: int, copied_state: int) -> Bytes:
    states, firsts = np.zeros(len(kinds), np.uint8), np.full(len(kinds), -1, np.int64)
    has_copy = np.zeros(len(kinds), np.bool_)
    for row in range(len(kinds)):
        if firsts[kinds[row]] < 0:
            firsts[kinds[row]] = places[row]
        elif places[row] >= firsts[kinds[row]] + length:
            states[row], has_copy[kinds[row]] = COPY, True
    for row in range(len(kinds)):
        if not states[row] and has_copy[kinds[row]]:
            states[row] = copied_state
    return states


def may_repeat(anchors: I64, sizes: I64, length: int) -> Flags:
    """A snippet shares its anchor with another, or is so much longer than a window that it can repeat itself."""
    return repeated(anchors) | (sizes >= 2 * length)


def find_repeats(snippets: pa.Array, anchors: I64, places: I64, length: int, keep_one: bool) -> I64Rows:
    """Rows of snippet, start, end and state.

    The snippets are sorted by anchor, then place. `places` puts them all on one line, with documents far apart.
    One that is shorter than a window is the hash of a single window.
    """
    sizes, states = np.diff(buffers(snippets)[1]), settle(snippets, places, length, keep_one)
    settled = np.flatnonzero(states)
    found = [np.column_stack([settled, np.zeros_like(settled), np.maximum(sizes[settled], length), states[settled]])]

    rows = np.flatnonzero((states != COPY) & (sizes >= length))
    rows = rows[may_repeat(anchors[rows], sizes[rows], length)]
    if len(rows):
        data, offsets = buffers(snippets.take(rows))
        text = data.copy()  # pydivsufsort wants a writable array.
        suffixes = divsufsort(text)
        spans = _spans(
            _judge_windows(suffixes, kasai(text, suffixes), offsets, places[rows], length, keep_one), offsets, length
        )
        spans[:, 0] = rows[spans[:, 0]]
        found.append(spans)
    return np.concatenate(found)


@kernel
def _judge_windows(suffixes: I32, shared: I32, offsets: I64, places: I64, length: int, keep_one: bool) -> Bytes:
    """The state of the window at each byte. `shared[i]` is how many bytes suffix i shares with the next."""
    place_of = np.full(len(suffixes), -1, np.int64)  # -1 where a window would run past its snippet.
    for snippet in range(len(places)):
        for step in range(offsets[snippet + 1] - offsets[snippet] - length + 1):
            place_of[offsets[snippet] + step] = places[snippet] + step
    states, start = np.zeros(len(suffixes), np.uint8), 0
    for end in range(len(suffixes)):
        if end + 1 < len(suffixes) and shared[end] >= length:
            continue
        first, last = 1 << 62, -1
        for rank in range(start, end + 1 if end > start else 0):
            place = place_of[suffixes[rank]]
            if place >= 0:
                first, last = min(first, place), max(last, place)
        for rank in range(start, end + 1 if last >= first + length else 0):
            place = place_of[suffixes[rank]]
            if place >= 0:
                states[suffixes[rank]] = HELD if keep_one and place < first + length else MARKED
        start = end + 1
    return states


@kernel
def _spans(states: Bytes, offsets: I64, length: int) -> I64Rows:
    changes = len(offsets)
    for index in range(len(states) - 1):
        changes += states[index] != states[index + 1]
    spans, count = np.empty((changes, 4), np.int64), 0
    for snippet in range(len(offsets) - 1):
        previous = 0
        for step in range(offsets[snippet + 1] - offsets[snippet] - length + 1):
            state = states[offsets[snippet] + step]
            if state and state != previous:
                spans[count, 0], spans[count, 1], spans[count, 3] = snippet, step, state
                count += 1
            if state:
                spans[count - 1, 2] = step + length
            previous = state
    return spans[:count]
