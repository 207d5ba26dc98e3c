"""Moves rows between steps: each unit writes one file, holding a segment for each unit of the next step."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from crawlmill.engine.records import StoredFile
from crawlmill.engine.spill import BUFFER_BYTES, Spill, decode, spill
from crawlmill.engine.state import Inputs, Mismatch
from crawlmill.engine.unit import Unit

SHUFFLE = "shuffle.arrows"
Spread = Callable[[pa.Table], NDArray[np.float64]]  # Places each row in [0, 1]. Rows with one place stay together.


@contextmanager
def sender(unit: Unit, schema: pa.Schema, targets: int, compress: bool = False) -> Iterator[Spill]:
    with spill(schema, targets, compress) as rows:
        yield rows
        rows.flush()
        index = np.zeros((targets, 2), "<u8")

        def segments() -> Iterator[bytes]:
            end = 0
            for target in range(targets):
                digest = xxhash.xxh3_64()
                for piece in rows.pieces(target):
                    digest.update(piece)
                    end += len(piece)
                    yield piece
                index[target] = end, digest.intdigest()

        file = unit.write_stream(SHUFFLE, segments())
        file.rows, file.plain_size, file.segments = rows.rows, rows.plain_size, index.tobytes()


def _segments(inputs: Inputs, step: str, target: int) -> Iterator[tuple[StoredFile, int, int, int]]:
    """Each file with rows for a target, and their start, end and checksum."""
    for file in (marker.files[SHUFFLE] for marker in inputs.markers(step)):
        index = memoryview(file.segments).cast("Q")
        start, end = index[2 * target - 2] if target else 0, index[2 * target]
        if start < end:
            yield file, start, end, index[2 * target + 1]


def receive_each(inputs: Inputs, step: str, target: int) -> Iterator[pa.Table]:
    """The rows that a step sent to one target, in the order sent, a piece at a time."""

    def read(segment: tuple[StoredFile, int, int, int]) -> bytes:
        file, start, end, digest = segment
        data = inputs.store.read(file.path, start, end)
        if xxhash.xxh3_64_intdigest(data) != digest:
            raise Mismatch(inputs.store, file)
        return data

    segments = list(_segments(inputs, step, target))
    totals = itertools.accumulate(end - start for _, start, end, _ in segments)
    for _, group in itertools.groupby(segments, lambda _: next(totals) // BUFFER_BYTES):
        for data in inputs.store.map(read, group):
            yield from decode(data)


def receive(unit: Unit, step: str, schema: pa.Schema) -> pa.Table:
    """All the rows that a step sent to this unit."""
    return pa.concat_tables([schema.empty_table(), *receive_each(unit, step, unit.index)]).combine_chunks()


def sent_bytes(inputs: Inputs, step: str, target: int | None = None) -> int:
    """About how much memory the rows for one target, or for all, would take."""
    if target is None:
        return sum(marker.files[SHUFFLE].plain_size for marker in inputs.markers(step))
    return sum((end - start) * file.plain_size // file.size for file, start, end, _ in _segments(inputs, step, target))


def receive_bins(
    unit: Unit, step: str, schema: pa.Schema, spread: Spread, bins: int, compress: bool = False
) -> Iterator[pa.Table]:
    """The rows sent to this unit as `bins` tables, in order of place. They wait their turn on disk."""
    if bins == 1:
        yield receive(unit, step, schema)
        return
    # With a buffer as large as a bin, the pieces do not get ever smaller as the rows grow.
    with spill(schema, bins, compress, max(BUFFER_BYTES, sent_bytes(unit, step, unit.index) // bins)) as rows:
        for table in receive_each(unit, step, unit.index):
            places: NDArray[Any] = spread(table) * bins
            rows.send(np.minimum(places, bins - 1), table)
        rows.flush()
        for number in range(bins):
            yield rows.table(number)
