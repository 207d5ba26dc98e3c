"""64-bit hashes for use inside kernels. Stored signatures depend on them, so they must not change."""

from typing import Any

import numpy as np

from crawlmill.kernels.jit import Bytes, helper
from crawlmill.kernels.wide import load64

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
SCATTER = np.uint64(0xD6E8FEB86659FD93)


@helper
def combine(state: Any, value: Any) -> Any:
    """Fold a value into a hash. Order matters."""
    mixed = (np.uint64(state) * GOLDEN ^ np.uint64(value)) * SCATTER
    return mixed ^ (mixed >> np.uint64(32))


@helper
def hash_span(data: Bytes, start: int, end: int) -> Any:
    state = np.uint64(end - start)
    while end - start > 8:
        state = combine(state, load64(data, start))
        start += 8
    tail = np.uint64(0)
    if start < end and start + 8 <= len(data):
        tail = load64(data, start) & (~tail >> np.uint64(64 - 8 * (end - start)))
    else:
        for index in range(start, end):
            tail |= np.uint64(data[index]) << np.uint64(8 * (index - start))
    return combine(state, tail)


@helper
def table_size(entries: int) -> int:
    """A power of two that leaves an open-addressed table at most half full."""
    size = 16
    while size < 2 * entries:
        size *= 2
    return size


@helper
def find_slot(table: Any, size: int, key: Any) -> Any:
    """The slot that holds a non-zero key, or the empty one where it belongs, among the first `size`."""
    mask = np.uint64(size - 1)
    slot = (key >> np.uint64(20)) & mask
    while table[slot] != 0 and table[slot] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot
