"""From candidate pairs to survivors."""

from typing import Any

import numpy as np

from crawlmill.kernels.hashing import find_slot, table_size
from crawlmill.kernels.jit import I64, ByteRows, U64Rows, helper, kernel

# How many survivors with one band key a document is compared with. It keeps a band shared by millions linear.
COMPARISONS = 64


def components(left: I64, right: I64) -> tuple[I64, I64]:
    """The nodes of some edges, in order, each with the least node that it is connected to."""
    nodes, ends = np.unique(np.concatenate([left, right]), return_inverse=True)
    return nodes, nodes[_roots(ends[: len(left)], ends[len(left) :], len(nodes))]


@helper
def _root(parents: Any, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _roots(left: I64, right: I64, count: int) -> I64:
    parents = np.arange(count)
    for edge in range(len(left)):
        one, other = _root(parents, left[edge]), _root(parents, right[edge])
        parents[max(one, other)] = min(one, other)
    for node in range(count):
        parents[node] = parents[parents[node]]
    return parents


@helper
def _similarity(sketches: ByteRows, one: int, other: int) -> float:
    equal = used = 0
    for place in range(sketches.shape[1]):
        equal += (sketches[one, place] == sketches[other, place]) & (sketches[one, place] != 0)
        used += (sketches[one, place] | sketches[other, place]) != 0
    return equal / used


@kernel
def verified_survivors(band_keys: U64Rows, sketches: ByteRows, threshold: float) -> I64:
    """For each document, newest first, its survivor: itself, or the most alike of those kept that share a band.

    Only kept documents are candidates, so nothing is dropped through a chain.
    """
    count, bands = band_keys.shape
    size = table_size(count * bands)
    keys, latest = np.zeros(size, np.uint64), np.full(size, -1, np.int32)
    earlier = np.empty((count, bands), np.int32)  # The previous kept document with the same key in that band.
    survivors, compared_with = np.arange(count), np.full(count, -1, np.int32)
    for document in range(count):
        best = 0.0
        for band in range(bands):
            other = latest[find_slot(keys, size, band_keys[document, band])]
            for _ in range(COMPARISONS):
                if other < 0:
                    break
                if compared_with[other] != document:
                    compared_with[other] = document
                    similarity = _similarity(sketches, document, other)
                    if similarity >= threshold and similarity > best:
                        best, survivors[document] = similarity, other
                other = earlier[other, band]
        for band in range(bands if survivors[document] == document else 0):
            slot = find_slot(keys, size, band_keys[document, band])
            earlier[document, band] = latest[slot]
            keys[slot], latest[slot] = band_keys[document, band], document
    return survivors
