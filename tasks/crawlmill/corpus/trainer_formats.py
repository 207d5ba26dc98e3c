"""The files that Megatron and nanotron want beside a flat array of token ids."""

import struct

import numpy as np

TOKEN_SUFFIXES = {"megatron": ".bin", "nanotron": ".ds"}
MEGATRON_TYPES = {2: 8, 4: 4}  # Its codes for uint16 and for int32, which ids below 2^31 also are.


def side_files(kind: str, ends: list[int], width: int, tokenizer: str) -> dict[str, bytes]:
    """By suffix. `ends` is where each document ends, in tokens, and `width` the bytes of a token."""
    edges = np.array([0, *ends], "<i8")
    if kind == "nanotron":
        return {
            ".ds.index": edges[1:].tobytes(),
            ".ds.metadata": f"{tokenizer}|{width}\n{ends[-1]}\n{ends[-1]:,} T".encode(),
        }
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, MEGATRON_TYPES[width], len(ends), len(edges))
    arrays = np.diff(edges).astype("<i4"), edges[:-1] * width, np.arange(len(edges), dtype="<i8")
    return {".idx": header + b"".join(array.tobytes() for array in arrays)}
