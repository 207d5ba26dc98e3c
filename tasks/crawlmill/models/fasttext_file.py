"""Reads fastText's .bin and .ftz files without loading them into memory."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from crawlmill.errors import AssetError

CARRIED = b"\ncrawlmill classifier settings: "
MAGIC = 793712314
SUPERVISED = 3
LOSSES = {1: "hierarchical", 2: "independent", 3: "softmax", 4: "independent"}
CENTROIDS = 256


@dataclass
class FastTextFile:
    words: list[bytes]
    labels: list[str]
    label_counts: list[int]
    loss: str
    word_ngrams: int
    buckets: int
    min_subword: int
    max_subword: int
    kept_buckets: NDArray[np.int32] | None  # Rows of (bucket, input row after the words), if the model is pruned.
    input: NDArray[np.float32]
    output: NDArray[np.float32]


class _Cursor:
    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._at = data, 0

    def values(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values

    def array(self, dtype: str, count: int) -> NDArray[Any]:
        array = np.frombuffer(self._data, dtype, count, self._at)
        self._at += array.nbytes
        return array

    def entry(self) -> tuple[bytes, int]:
        return self.values(f"{self._data.find(bytes(1), self._at) - self._at}sxqx")

    def matrix(self, quantized: bool) -> NDArray[np.float32]:
        if not quantized:
            rows, columns = self.values("qq")
            return self.array("<f4", rows * columns).reshape(rows, columns)
        has_norms, rows, _, code_bytes = self.values("?qqi")
        matrix = self._dequantize(self.array("u1", code_bytes).reshape(rows, -1))
        return matrix * self._dequantize(self.array("u1", rows).reshape(rows, 1)) if has_norms else matrix

    def _dequantize(self, codes: NDArray[np.uint8]) -> NDArray[np.float32]:
        _, parts, width, last_width = self.values("4i")
        widths = [width] * (parts - 1) + [last_width]
        tables = [self.array("<f4", CENTROIDS * width).reshape(CENTROIDS, width) for width in widths]
        return np.hstack([table[codes[:, part]] for part, table in enumerate(tables)])


def read_fasttext(path: Path) -> FastTextFile:
    """Raises ValueError or struct.error if the file is cut off or of another kind."""
    with path.open("rb") as stream:
        cursor = _Cursor(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    magic, version = cursor.values("ii")
    if magic != MAGIC:
        raise ValueError("it does not start as fastText's files do")
    word_ngrams, loss, kind, buckets, min_subword, max_subword = cursor.values("20x6i12x")
    if kind != SUPERVISED:
        raise ValueError("it holds word vectors, not a classifier")
    entries, words, pruned = cursor.values("ii12xq")
    dictionary = [cursor.entry() for _ in range(entries)]
    kept_buckets = cursor.array("<i4", 2 * pruned).reshape(-1, 2) if pruned >= 0 else None
    quantized = cursor.values("?")[0]
    return FastTextFile(
        words=[word for word, _ in dictionary[:words]],
        labels=[label.decode() for label, _ in dictionary[words:]],
        label_counts=[count for _, count in dictionary[words:]],
        loss=LOSSES[loss],
        word_ngrams=word_ngrams,
        buckets=buckets,
        min_subword=min_subword,
        max_subword=max_subword if version > 11 else 0,
        kept_buckets=kept_buckets,
        input=cursor.matrix(quantized),
        output=cursor.matrix(cursor.values("?")[0] and quantized),
    )


def carry_settings(path: Path, settings: dict[str, Any]) -> None:
    """Store how a model wants its text after the end of its file, where fastText does not look."""
    with path.open("ab") as stream:
        stream.write(CARRIED + msgspec.json.encode(settings))


def carried_settings(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - 1024, 0))
        _, found, settings = stream.read().rpartition(CARRIED)
    try:
        return msgspec.json.decode(settings, type=dict[str, Any]) if found else {}
    except msgspec.DecodeError:
        raise AssetError(f"{path} is cut off in the settings at its end.") from None
