"""Room on this machine's disk for rows and arrays that outgrow memory."""

import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

BUFFER_BYTES = 32 << 20


class Spill:
    """Sorts rows into numbered bins, as Arrow streams in one file. Each bin keeps the order in which its rows came."""

    def __init__(self, file: IO[bytes], schema: pa.Schema, bins: int, compress: bool, buffer_bytes: int) -> None:
        self._file, self._schema, self._buffer_bytes = file, schema, buffer_bytes
        self._options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1) if compress else None, use_threads=False)
        self._tables: list[pa.Table] = []
        self._bins: list[NDArray[Any]] = []
        self._buffered = 0
        self._pieces: list[list[tuple[int, int]]] = [[] for _ in range(bins)]
        self.rows = self.plain_size = 0

    def send(self, bins: NDArray[Any], table: pa.Table | None = None, /, **columns: object) -> None:
        """Add the rows of a table, or of columns, or of both side by side."""
        given = dict(zip(table.column_names, table.columns, strict=True)) if table is not None else {}
        self._tables.append(pa.table(given | columns, schema=self._schema))
        self._bins.append(bins.astype(np.min_scalar_type(len(self._pieces))))  # NumPy radix-sorts small integers.
        self._buffered += self._tables[-1].nbytes
        if self._buffered > self._buffer_bytes:
            self.flush()

    def flush(self) -> None:
        if not self._tables:
            return
        table, bins = pa.concat_tables(self._tables), np.concatenate(self._bins)
        self.rows, self.plain_size = self.rows + len(bins), self.plain_size + self._buffered
        self._tables, self._bins, self._buffered = [], [], 0
        table = table.take(np.argsort(bins, kind="stable")) if len(self._pieces) > 1 else table.combine_chunks()
        start = 0
        for number, count in enumerate(np.bincount(bins).tolist()):
            if count:
                stream = pa.BufferOutputStream()
                with pa.ipc.new_stream(stream, self._schema, options=self._options) as writer:
                    writer.write_table(table.slice(start, count))
                self._pieces[number].append((self._file.tell(), self._file.write(stream.getvalue())))
                start += count

    def pieces(self, number: int) -> Iterator[bytes]:
        for offset, size in self._pieces[number]:
            self._file.seek(offset)
            yield self._file.read(size)

    def table(self, number: int) -> pa.Table:
        """A bin's rows, mapped from the file, so that a bin swollen by one key need not fit in memory."""
        tables = [self._schema.empty_table()]
        if pieces := self._pieces[number]:
            descriptor = self._file.fileno()
            self._file.flush()
            whole = pa.py_buffer(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
            tables += [table for offset, size in pieces for table in decode(whole.slice(offset, size))]
        return pa.concat_tables(tables)


@contextmanager
def spill(schema: pa.Schema, bins: int, compress: bool = False, buffer_bytes: int = BUFFER_BYTES) -> Iterator[Spill]:
    with tempfile.SpooledTemporaryFile(min(buffer_bytes, BUFFER_BYTES)) as file:
        yield Spill(file, schema, bins, compress, buffer_bytes)


def decode(data: bytes | pa.Buffer) -> Iterator[pa.Table]:
    """The tables in some consecutive pieces."""
    stream = pa.BufferReader(data)
    while stream.tell() < len(data):
        yield pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def scratch(shape: tuple[int, ...], dtype: type[np.generic], memory_bytes: int) -> NDArray[Any]:
    """An array of zeros, backed by a file if it is larger than `memory_bytes`."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size <= memory_bytes:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        os.posix_fallocate(file.fileno(), 0, size)  # A full disk is then an error here, not a crash later.
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)
