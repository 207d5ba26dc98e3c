"""Moves rows between steps: each unit writes one file, holding a segment for each unit of the next step."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from crawlmill.engine.records import StoredFile
from crawlmill.engine.state import Inputs, damaged
from crawlmill.engine.unit import Unit

SHUFFLE = "shuffle.arrows"
BUFFER_BYTES = 128 << 20
READ_GROUP = 64


class Sender:
    """Collects rows with their targets, and spills them to disk as Arrow streams."""

    def __init__(self, schema: pa.Schema, targets: int, spill: IO[bytes], compress: bool) -> None:
        self._schema, self._spill = schema, spill
        self._options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1) if compress else None, use_threads=False)
        self._tables: list[pa.Table] = []
        self._targets: list[NDArray[np.int64]] = []
        self._buffered = 0
        self.pieces: list[list[tuple[int, int]]] = [[] for _ in range(targets)]
        self.rows = 0

    def send(self, targets: NDArray[Any], **columns: object) -> None:
        self._tables.append(pa.table(columns, schema=self._schema))
        self._targets.append(targets.astype(np.int64))
        self._buffered += self._tables[-1].nbytes
        if self._buffered > BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._tables:
            return
        table, targets = pa.concat_tables(self._tables), np.concatenate(self._targets)
        self._tables, self._targets, self._buffered = [], [], 0
        self.rows += len(targets)
        if len(self.pieces) > 1:
            narrow = targets.astype(np.min_scalar_type(len(self.pieces)))  # NumPy radix-sorts small integers.
            table = table.take(np.argsort(narrow, kind="stable"))
        start = 0
        for target, count in enumerate(np.bincount(targets).tolist()):
            if count:
                stream = pa.BufferOutputStream()
                with pa.ipc.new_stream(stream, self._schema, options=self._options) as writer:
                    writer.write_table(table.slice(start, count))
                self.pieces[target].append((self._spill.tell(), self._spill.write(stream.getvalue())))
                start += count


@contextmanager
def sender(unit: Unit, schema: pa.Schema, targets: int, compress: bool = False) -> Iterator[Sender]:
    with tempfile.SpooledTemporaryFile(BUFFER_BYTES // 4) as spill:
        rows = Sender(schema, targets, spill, compress)
        yield rows
        rows.flush()
        index = np.zeros((targets, 2), "<u8")

        def segments() -> Iterator[bytes]:
            end = 0
            for target, pieces in enumerate(rows.pieces):
                digest = xxhash.xxh3_64()
                for offset, size in pieces:
                    spill.seek(offset)
                    piece = spill.read(size)
                    digest.update(piece)
                    end += size
                    yield piece
                index[target] = end, digest.intdigest()

        file = unit.write_stream(SHUFFLE, segments())
        file.rows, file.segments = rows.rows, index.tobytes()


def receive_each(inputs: Inputs, step: str, target: int) -> Iterator[pa.Table]:
    """The rows that a step sent to one target, in the order sent, a piece at a time."""

    def read_segment(file: StoredFile) -> bytes:
        index = np.frombuffer(file.segments, "<u8").reshape(-1, 2)
        start, end = int(index[target - 1, 0]) if target else 0, int(index[target, 0])
        data = inputs.store.read(file.path, start, end) if end > start else b""
        if xxhash.xxh3_64_intdigest(data) != int(index[target, 1]):
            raise damaged(inputs.store, file)
        return data

    files = [marker.files[SHUFFLE] for marker in inputs.markers(step)]
    for first in range(0, len(files), READ_GROUP):
        for data in inputs.store.map(read_segment, files[first : first + READ_GROUP]):
            stream = pa.BufferReader(data)
            while stream.tell() < len(data):
                yield pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def receive(unit: Unit, step: str, schema: pa.Schema) -> pa.Table:
    """All the rows that a step sent to this unit."""
    return pa.concat_tables([schema.empty_table(), *receive_each(unit, step, unit.index)]).combine_chunks()
