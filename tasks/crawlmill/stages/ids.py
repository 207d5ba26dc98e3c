"""Makes ids unique. A record keeps the id that its source gave it; later ones with the same id get a suffix."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from crawlmill.corpus.layout import partition_count, partition_of
from crawlmill.corpus.shard import Shard
from crawlmill.corpus.tables import column, leaders, numbers, seeded_hashes, verdict_schema
from crawlmill.corpus.verdicts import send_verdicts
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.unit import Unit

IDS = verdict_schema("id")


def list_ids(unit: Unit) -> None:
    shard = Shard(unit, unit.index)
    with sender(unit, IDS, partition_count(unit)) as rows:
        for table in (shard.documents, *shard.ledger()):
            rows.send(partition_of(unit, seeded_hashes(table["id"], 0, 0)), doc=table["doc"], id=table["id"])


def rename_repeats(unit: Unit) -> None:
    table = receive(unit, "extract.ids", IDS)
    codes = column(table, "id").dictionary_encode().indices.to_numpy()
    order = np.lexsort((numbers(table, "doc"), codes))
    copies = np.arange(len(order)) - leaders(codes[order])
    repeats = table.take(pa.array(order[copies > 0]))
    pairs = zip(repeats["id"].to_pylist(), copies[copies > 0].tolist(), strict=True)
    ids = [f"{given}~{xxh3_64_hexdigest(given.encode(), copy)}" for given, copy in pairs]
    send_verdicts(unit, numbers(repeats, "doc"), id=ids)
