"""Hash partitions: how a global step's rows are spread over units, and within a unit over bins that fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.corpus.layout import LAYOUT, partition_count
from crawlmill.corpus.tables import numbers
from crawlmill.engine.shuffle import Spread, receive_bins, sent_bytes
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit

MAX_BINS = 1024


def partition_of(inputs: Inputs, keys: NDArray[Any]) -> NDArray[np.uint64]:
    scattered = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return scattered % np.uint64(partition_count(inputs))


def by_key(name: str) -> Spread:
    """Spreads rows by an integer column, independently of `partition_of`."""
    return lambda table: numbers(table, name).astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93) / 2.0**64


def bin_bytes(inputs: Inputs) -> int:
    return int(inputs.notes(LAYOUT)["bin_bytes"])


def bin_count(unit: Unit, step: str) -> int:
    return min(sent_bytes(unit, step, unit.index) // bin_bytes(unit) + 1, MAX_BINS)


def bins(unit: Unit, step: str, schema: pa.Schema, spread: Spread, compress: bool = False) -> Iterator[pa.Table]:
    """What a step sent to this unit, a bin at a time. Empty bins are left out."""
    return filter(len, receive_bins(unit, step, schema, spread, bin_count(unit, step), compress))
