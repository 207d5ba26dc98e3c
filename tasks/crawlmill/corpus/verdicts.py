"""How a stage records what it decided: one small table for each shard, beside the text."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.corpus.layout import shard_count
from crawlmill.corpus.release import CLUSTERS_SHOWN
from crawlmill.corpus.shard import VERDICT_FILE, Shard
from crawlmill.corpus.tables import SHARD_BITS, numbers, to_parquet, verdict_schema
from crawlmill.engine.records import Tally
from crawlmill.engine.shuffle import receive_each, sender
from crawlmill.engine.unit import Unit


def write_verdicts(unit: Unit, shard: Shard, **columns: Any) -> None:
    """Store a stage's verdicts on one shard, and count its documents in and out."""
    verdicts = pa.table(columns, schema=verdict_schema(*(name for name in columns if name != "doc"))).sort_by("doc")
    unit.write(VERDICT_FILE, to_parquet(verdicts), len(verdicts))
    if "id" not in columns:  # New ids are part of extraction, which has been counted.
        assert len(np.unique(shard.rows_of(numbers(verdicts, "doc")))) == len(verdicts), "two verdicts on one document"
        dropped = Counter(verdicts["reason"].drop_null().to_pylist() if "reason" in columns else [])
        unit.count(Tally(len(shard.documents), len(shard.documents) - dropped.total(), dropped))


def send_verdicts(unit: Unit, doc: NDArray[np.int64], **columns: Any) -> None:
    """Send verdicts from a hash partition to the shards that they concern, for `collect`."""
    with sender(unit, verdict_schema(*columns), shard_count(unit)) as rows:
        rows.send(doc >> SHARD_BITS, doc=doc, **columns)


def collect(unit: Unit) -> None:
    tables = list(receive_each(unit, unit.step.needs[-1], unit.index))
    verdicts = pa.concat_tables(tables or [verdict_schema(*unit.settings["columns"]).empty_table()])
    write_verdicts(unit, Shard(unit, unit.index), **dict(zip(verdicts.column_names, verdicts.columns, strict=True)))


def note_largest_clusters(unit: Unit, ids: pa.ChunkedArray, sizes: NDArray[np.int64]) -> None:
    """`sizes` is, for each document, how many it stands for."""
    clusters = pa.table({"survivor": ids, "size": sizes}).filter(sizes > 1)
    largest = clusters.sort_by([("size", "descending"), ("survivor", "ascending")]).slice(0, CLUSTERS_SHOWN)
    unit.marker.notes["largest_clusters"] = largest.to_pylist()
