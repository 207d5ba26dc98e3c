"""Arrow string arrays as the flat buffers that kernels read, and back. Nothing is copied."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def buffers(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The UTF-8 bytes of all the texts, and where each starts, with the end last."""
    _, offsets, data = (texts := texts.cast(pa.large_binary())).buffers()
    if not len(texts):
        return np.zeros(0, np.uint8), np.zeros(1, np.int64)
    bounds = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def strings(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def offsets_of(lengths: Any) -> NDArray[np.int64]:
    """Where each of some consecutive pieces starts, with the end last."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
