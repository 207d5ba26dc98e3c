"""Splits texts into the units that may be cut, sentences or lines, and hashes the spans by which they are judged."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from crawlmill.kernels.folding import alphanumeric_runs
from crawlmill.kernels.hashing import hash_span
from crawlmill.kernels.jit import I64, U16, U64, Bytes, kernel
from crawlmill.kernels.shingles import whole_shingles
from crawlmill.kernels.spans import take_spans
from crawlmill.kernels.strings import buffers, strings
from crawlmill.kernels.tokens import hash_each, sentence_starts, split_tokens
from crawlmill.kernels.unicode import PROPERTIES, WHITE_SPACE, properties_at
from crawlmill.recipe.schema import Spans
from crawlmill.stages.filter.counting import split_lines
from crawlmill.stages.filter.words import is_ascii_letter, segment


class Units(NamedTuple):
    bounds: I64  # Each text's first unit, with the end last.
    starts: I64  # Within its text. A unit runs to where the next starts.
    hashes: U64  # Of each span.
    owners: I64  # For each span, its line, or its first sentence.


def split_units(texts: pa.Array, settings: Spans) -> Units:
    data, offsets = buffers(texts)
    pages, starts, ends = split_lines(data, offsets)
    if settings.method == "ngrams":
        segments, firsts = _hash_segments(data, starts, ends, PROPERTIES)
        hashes, places = whole_shingles(segments, firsts, settings.length)
        owners = np.repeat(np.arange(len(starts)), np.diff(firsts))[places]
        return Units(pages.searchsorted(np.arange(len(offsets))), starts - offsets[pages], hashes, owners)

    tokens = split_tokens(data, starts, ends)
    starts = tokens.starts[sentence_starts(tokens.bounds, tokens.kinds)]
    pages = offsets.searchsorted(starts, side="right") - 1
    ends = np.minimum(np.append(starts[1:], len(data)), offsets[pages + 1])
    folded = alphanumeric_runs(strings(*take_spans(data, starts, ends)))
    worded = np.diff(buffers(folded)[1]) > 0  # A rule or an ornament goes with the sentence before it.
    bounds = pages[worded].searchsorted(np.arange(len(offsets)))
    return Units(
        bounds, (starts - offsets[pages])[worded], *whole_shingles(hash_each(folded)[worded], bounds, settings.length)
    )


@kernel
def _hash_segments(data: Bytes, starts: I64, ends: I64, properties: U16) -> tuple[U64, I64]:
    """A hash for each UAX #29 segment that is not whitespace, and where each line's start."""
    hashes, firsts, count = np.empty(len(data), np.uint64), np.zeros(len(starts) + 1, np.int64), 0
    for line in range(len(starts)):
        index, end = starts[line], ends[line]
        while index < end:
            start = index
            while index < end and is_ascii_letter(data[np.uint64(index)]):
                index += 1
            if start < index < end - 1 and data[np.uint64(index)] == 32 and is_ascii_letter(data[np.uint64(index + 1)]):
                stop, index = index, index + 1
            else:
                stop = index = segment(data, max(index - 1, start), end, properties)[0]
            hashes[np.uint64(count)] = hash_span(data, start, stop)
            count += not properties_at(data, start, properties)[0] & WHITE_SPACE
        firsts[line + 1] = count
    return hashes[:count], firsts
