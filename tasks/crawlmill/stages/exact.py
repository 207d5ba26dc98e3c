"""Drops all but one of each set of equal texts.

A shard sends only its best copy of each text, so a text copied a million times is one row a shard.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.corpus.layout import partition_count
from crawlmill.corpus.partitions import bins, by_key, partition_of
from crawlmill.corpus.precedence import BEST_FIRST, PRECEDENCE, as_survivors, precedence
from crawlmill.corpus.shard import Shard
from crawlmill.corpus.tables import TEXT, leaders, numbers, repeated, verdict_schema
from crawlmill.corpus.verdicts import note_largest_clusters, send_to_shards, verdict_sender, write_verdicts
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.unit import Unit

HASHES = pa.schema(
    [("doc", pa.int64()), ("hash_high", pa.uint64()), ("hash_low", pa.uint64()), ("copies", pa.int32()), *PRECEDENCE]
)
SURVIVOR = ("duplicate_of", "duplicate_of_dump")


def _best_copies(table: pa.Table) -> NDArray[np.intp]:
    """For each row, the row of the best copy of its text."""
    best, rows = np.arange(len(table)), np.flatnonzero(repeated(numbers(table, "hash_low")))
    order = [("hash_high", "ascending"), ("hash_low", "ascending"), *BEST_FIRST]
    rows = rows[pc.sort_indices(table.take(rows), order).to_numpy()]
    best[rows] = rows[leaders(numbers(table, "hash_high")[rows], numbers(table, "hash_low")[rows])]
    return best


def _hashes(unit: Unit, shard: Shard) -> pa.Table:
    columns = {name: shard.documents[name] for name in ("doc", "hash_high", "hash_low")}
    return pa.table(columns | precedence(unit, shard, shard.documents))


def list_hashes(unit: Unit) -> None:
    table = _hashes(unit, Shard(unit, unit.index))
    copies = np.bincount(_best_copies(table), minlength=len(table))
    table = table.filter(copies > 0)
    with sender(unit, HASHES, partition_count(unit)) as rows:
        rows.send(partition_of(unit, numbers(table, "hash_low")), table, copies=copies[copies > 0])


def pick_survivors(unit: Unit) -> None:
    with verdict_sender(unit, *SURVIVOR) as rows:
        for table in bins(unit, "exact.hashes", HASHES, by_key("hash_low")):
            best = _best_copies(table)
            losers = np.flatnonzero(best != np.arange(len(table)))
            send_to_shards(rows, numbers(table, "doc")[losers], **as_survivors(unit, table, best[losers]))
            note_largest_clusters(
                unit, table["id"], np.bincount(best, numbers(table, "copies"), len(table)).astype(int)
            )


def drop_copies(unit: Unit) -> None:
    shard, lost = Shard(unit, unit.index), receive(unit, "exact.pick", verdict_schema(*SURVIVOR))
    table = _hashes(unit, shard)
    best, docs = _best_copies(table), numbers(table, "doc")
    # Where the shard's best copy lost to another shard's, all its copies here name that one.
    news = np.full(len(table), -1)
    news[shard.rows_of(numbers(lost, "doc"))] = np.arange(len(lost))
    dropped = np.flatnonzero((best != np.arange(len(table))) | (news >= 0))
    survivors = pa.concat_tables([lost.select(SURVIVOR), pa.table(as_survivors(unit, table, best[dropped]))])
    news = news[best[dropped]]
    survivors = survivors.take(np.where(news >= 0, news, len(lost) + np.arange(len(dropped))))
    reasons = pa.repeat(pa.scalar("exact_duplicate", TEXT), len(dropped))
    write_verdicts(unit, shard, doc=docs[dropped], reason=reasons, **{name: survivors[name] for name in SURVIVOR})
