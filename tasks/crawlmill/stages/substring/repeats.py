"""Finds the repeated windows in snippets, with a suffix array.

A window is marked if an equal one comes wholly before it, newer documents first. Its first copy is then held.
"""

import numpy as np
import pyarrow as pa
from pydivsufsort import divsufsort, kasai

from crawlmill.corpus.tables import leaders
from crawlmill.kernels.jit import I32, I64, Bytes, I64Rows, kernel
from crawlmill.kernels.strings import buffers

MARKED, HELD = 1, 2


def find_repeats(snippets: pa.Array, anchors: I64, places: I64, length: int, keep_one: bool) -> I64Rows:
    """Rows of snippet, start, end and MARKED or HELD.

    The snippets are sorted by anchor, then place. `places` puts them all on one line, with documents far apart.
    """
    rows = np.arange(len(snippets))
    sizes = np.diff(buffers(snippets)[1])
    # Inside a long repeat the snippets are equal as wholes, which settles them without a suffix array.
    _, firsts, kinds = np.unique(
        snippets.dictionary_encode().indices.to_numpy(), return_index=True, return_inverse=True
    )
    is_copy = places >= places[firsts[kinds]] + length
    was_copied = ~is_copy & np.isin(kinds, kinds[is_copy])
    settled = np.flatnonzero(is_copy | was_copied)
    states = np.where(is_copy[settled] | (not keep_one), MARKED, HELD)
    found = [np.column_stack([settled, np.zeros_like(settled), sizes[settled], states])]

    rows = rows[~is_copy]
    groups = leaders(anchors[rows])
    # Only a snippet far longer than a window can repeat within itself.
    rows = rows[(np.bincount(groups)[groups] > 1) | (sizes[rows] >= 2 * length)]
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
