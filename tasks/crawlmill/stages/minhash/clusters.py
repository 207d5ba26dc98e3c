"""From candidate pairs to survivors."""

from typing import Any

import numpy as np

from crawlmill.engine.spill import scratch
from crawlmill.kernels.hashing import find_slot
from crawlmill.kernels.jit import I64, ByteRows, U64Rows, WritableI32, WritableI32Rows, WritableU64, helper, kernel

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


def verified_survivors(band_keys: U64Rows, sketches: ByteRows, threshold: float, memory_bytes: int) -> I64:
    """For each document, best first, its survivor: itself, or the most alike of those kept that share a band.

    Only kept documents are candidates, so nothing is dropped through a chain.
    """
    size = 1 << (2 * band_keys.size).bit_length()
    keys, latest = scratch((size,), np.uint64, memory_bytes), scratch((size,), np.int32, memory_bytes)
    return _verify(band_keys, sketches, threshold, keys, latest, scratch(band_keys.shape, np.int32, memory_bytes))


@kernel
def _verify(
    band_keys: U64Rows,
    sketches: ByteRows,
    threshold: float,
    keys: WritableU64,
    latest: WritableI32,
    earlier: WritableI32Rows,
) -> I64:
    """For each key, `latest` has the last kept document with it and `earlier` the one before, both counted from 1."""
    (count, bands), size = band_keys.shape, len(keys)
    survivors, compared_with = np.arange(count), np.full(count, -1, np.int32)
    for document in range(count):
        best = 0.0
        for band in range(bands):
            other = latest[find_slot(keys, size, band_keys[document, band])] - 1
            for _ in range(COMPARISONS):
                if other < 0:
                    break
                if compared_with[other] != document:
                    compared_with[other] = document
                    similarity = _similarity(sketches, document, other)
                    if similarity >= threshold and similarity > best:
                        best, survivors[document] = similarity, other
                other = earlier[other, band] - 1
        for band in range(bands if survivors[document] == document else 0):
            slot = find_slot(keys, size, band_keys[document, band])
            earlier[document, band] = latest[slot]
            keys[slot], latest[slot] = band_keys[document, band], document + 1
    return survivors
