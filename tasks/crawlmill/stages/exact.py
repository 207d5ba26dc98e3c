"""Drops all but the most recent of each set of equal texts."""

import numpy as np
import pyarrow as pa

from crawlmill.corpus.layout import partition_count, partition_of
from crawlmill.corpus.shard import Shard
from crawlmill.corpus.tables import NEWEST_FIRST, RECENCY, leaders, numbers, recency
from crawlmill.corpus.verdicts import note_largest_clusters, send_verdicts
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.unit import Unit

HASHES = pa.schema([("doc", pa.int64()), ("hash_high", pa.uint64()), ("hash_low", pa.uint64()), *RECENCY])


def list_hashes(unit: Unit) -> None:
    documents = Shard(unit, unit.index).documents
    columns = {name: documents[name] for name in ("doc", "hash_high", "hash_low")}
    with sender(unit, HASHES, partition_count(unit)) as rows:
        rows.send(partition_of(unit, numbers(documents, "hash_low")), **columns, **recency(documents))


def pick_survivors(unit: Unit) -> None:
    table = receive(unit, "exact.hashes", HASHES)
    table = table.sort_by([("hash_high", "ascending"), ("hash_low", "ascending"), *NEWEST_FIRST])
    survivors = leaders(numbers(table, "hash_high"), numbers(table, "hash_low"))
    copies = np.flatnonzero(survivors != np.arange(len(table)))
    send_verdicts(
        unit,
        numbers(table, "doc")[copies],
        reason=["exact_duplicate"] * len(copies),
        duplicate_of=table["id"].take(survivors[copies]),
    )
    note_largest_clusters(unit, table["id"], np.bincount(survivors, minlength=len(table)))
