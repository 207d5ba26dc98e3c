"""Groups the parts that reading wrote into shards, and sets the number of hash partitions."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.corpus.tables import TEXT
from crawlmill.engine.records import Marker, StoredFile
from crawlmill.engine.shuffle import receive_each, sender
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit

READ, LAYOUT = "extract.read", "extract.layout"
SMALLEST_SHARD, LARGEST_SHARD, SHARDS_WANTED = 8 << 20, 512 << 20, 128
RECORD_BYTES = 256  # What a record weighs besides its text, so that short ones do not make huge shards.
PARTITION_BYTES = 1 << 30
PARTS = pa.schema([("part", TEXT)])


class Part(msgspec.Struct):
    """Some consecutive records of one input file."""

    file: str
    dump: str | None
    text_bytes: int
    documents: StoredFile
    contents: StoredFile
    drops: StoredFile

    @property
    def records(self) -> int:
        return self.documents.rows + self.drops.rows


def parts_of(marker: Marker) -> list[Part]:
    kinds = ("documents", "contents", "drops")
    return [
        Part(marker.notes["file"], marker.notes["dump"], size, *(marker.files[f"{k}-{n:05}.parquet"] for k in kinds))
        for n, size in enumerate(marker.notes["text_bytes"])
    ]


def group(sizes: list[int], limit: int) -> list[int]:
    """A group number for each item, such that consecutive items fill each group up to about `limit`."""
    groups, number, filled = [], 0, 0
    for size in sizes:
        if filled and filled + size > limit:
            number, filled = number + 1, 0
        groups.append(number)
        filled += size
    return groups


def lay_out(unit: Unit) -> None:
    parts = [part for marker in unit.markers(READ) for part in parts_of(marker)]
    sizes = [part.text_bytes + RECORD_BYTES * part.records for part in parts]
    shard_bytes = unit.settings["shard_bytes"] or min(max(sum(sizes) // SHARDS_WANTED, SMALLEST_SHARD), LARGEST_SHARD)
    shard_of_part = group(sizes, shard_bytes)
    shards = max(shard_of_part, default=0) + 1
    with sender(unit, PARTS, shards, compress=True) as rows:
        rows.send(np.array(shard_of_part), part=[msgspec.json.encode(part) for part in parts])
    unit.marker.notes = {
        "shards": shards,
        "shard_bytes": shard_bytes,
        "partitions": unit.settings["partitions"] or max(sum(sizes) // PARTITION_BYTES + 1, int(shards**0.5)),
        "text_bytes": sum(part.text_bytes for part in parts),
    }


def shard_parts(inputs: Inputs, shard: int) -> list[Part]:
    tables = receive_each(inputs, LAYOUT, shard)
    return [msgspec.json.decode(part, type=Part) for table in tables for part in table["part"].to_pylist()]


def shard_count(inputs: Inputs) -> int:
    return int(inputs.notes(LAYOUT)["shards"])


def partition_count(inputs: Inputs) -> int:
    return int(inputs.notes(LAYOUT)["partitions"])


def partition_of(inputs: Inputs, keys: NDArray[Any]) -> NDArray[np.uint64]:
    scattered = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return scattered % np.uint64(partition_count(inputs))
