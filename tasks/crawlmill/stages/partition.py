"""Splits each topic into buckets of equal weight by quality.

The reservoir is the documents with the least seeded hashes, so samples merge in any order to the same result.
Documents with equal scores are ordered by a second hash, which keeps buckets even however many tie.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from crawlmill.corpus.partitions import bins
from crawlmill.corpus.shard import Shard
from crawlmill.corpus.tables import TEXT, column, from_parquet, leaders, numbers, runs, seeded_hashes, to_parquet
from crawlmill.corpus.verdicts import write_verdicts
from crawlmill.engine.shuffle import sender
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.models.tokenizer import Tokenizer, load_tokenizer

PRIORITY, TIE_BREAK = 1, 2
SAMPLE = pa.schema([("topic", TEXT), ("priority", pa.uint64()), ("rank", pa.uint64()), ("weight", pa.int64())])
BOUNDS = pa.schema([("topic", TEXT), ("rank", pa.uint64()), ("vigintile", pa.int16())])


def bucket_folder(topic: str, vigintile: int) -> str:
    return f"{topic}/vigintile_{vigintile:04}"


def _ranks(unit: Unit, documents: pa.Table) -> pa.Array:
    """One integer that sorts as (score, tie-break) does. The bits of a positive float sort as it does."""
    scores = numbers(documents, "quality").view(np.uint32).astype(np.uint64)
    return pa.array(
        scores << np.uint64(32) | seeded_hashes(documents["id"], unit.settings["seed"], TIE_BREAK) >> np.uint64(32)
    )


def _topic_codes(table: pa.Table) -> tuple[list[str], np.ndarray]:
    encoded = column(table, "topic").dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def load_counter(inputs: Inputs) -> Tokenizer | None:
    return load_tokenizer(inputs.asset(inputs.settings["tokenizer"])) if inputs.settings["tokenizer"] else None


def _topic_totals(inputs: Inputs) -> Counter[str]:
    return sum((Counter(marker.notes["topics"]) for marker in inputs.markers("classify.score")), Counter[str]())


def sample(unit: Unit) -> None:
    shard, tokenizer = Shard(unit, unit.index), load_counter(unit)
    totals = unit.once(_topic_totals)
    topics, codes = _topic_codes(shard.documents)
    priority = seeded_hashes(shard.documents["id"], unit.settings["seed"], PRIORITY)
    # Only documents with a fair chance of making the reservoir are sent to it.
    chances = np.array([(1.5 * unit.settings["sample_size"] + 100) / totals[topic] for topic in topics])
    chosen = priority / 2.0**64 <= chances[codes]
    documents = shard.documents.filter(chosen)
    weights = [1] * len(documents)
    if tokenizer:
        texts = (text.strip() for batch in shard.with_text(documents) for text in batch["text"].to_pylist())
        weights = [len(tokenizer.encode_one(text)) + 1 for text in texts]
    with sender(unit, SAMPLE, 1) as rows:
        columns = {"topic": documents["topic"], "priority": priority[chosen], "rank": _ranks(unit, documents)}
        rows.send(np.zeros(len(documents)), **columns, weight=weights)


def _by_topic(table: pa.Table) -> Any:
    topics, codes = _topic_codes(table)
    return (seeded_hashes(pa.array(topics, TEXT), 0, 0) / 2.0**64)[codes]


def _reservoirs(unit: Unit) -> Iterator[pa.Table]:
    for table in bins(unit, "partition.sample", SAMPLE, _by_topic):
        table = table.sort_by([("topic", "ascending"), ("priority", "ascending")])
        yield from (table[start:end][: unit.settings["sample_size"]] for start, end in runs(_topic_codes(table)[1]))


def find_bounds(unit: Unit) -> None:
    """For each topic, the least rank in each bucket. A sampled document goes where the middle of its weight lies."""
    bounds = [BOUNDS.empty_table()]
    for reservoir in (table.sort_by("rank") for table in _reservoirs(unit)):
        weights = numbers(reservoir, "weight")
        buckets = (2 * weights.cumsum() - weights) * unit.settings["buckets"] // (2 * weights.sum())
        firsts = np.unique(leaders(buckets))
        bounds.append(
            pa.table([*reservoir.select(["topic", "rank"]).take(firsts).columns, buckets[firsts]], schema=BOUNDS)
        )
    unit.write("bounds.parquet", to_parquet(pa.concat_tables(bounds)))


def assign(unit: Unit) -> None:
    shard = Shard(unit, unit.index)
    bounds = from_parquet(unit.read(unit.markers("partition.bounds")[0].files["bounds.parquet"]))
    ranks, sizes = _ranks(unit, shard.documents).to_numpy(), numbers(shard.documents, "text_bytes")
    topics, codes = _topic_codes(shard.documents)
    bound_topics, least_ranks, numbered = (numbers(bounds, name) for name in BOUNDS.names)
    vigintiles, folder_bytes = np.zeros(len(ranks), np.int16), dict[str, int]()
    for code, topic in enumerate(topics):
        mine, its = codes == code, bound_topics == topic
        vigintiles[mine] = numbered[its][least_ranks[its][1:].searchsorted(ranks[mine], side="right")]
        totals = np.bincount(vigintiles[mine], sizes[mine]).astype(int).tolist()
        folder_bytes |= {bucket_folder(topic, vigintile): size for vigintile, size in enumerate(totals) if size}
    write_verdicts(unit, shard, doc=shard.documents["doc"], vigintile=vigintiles)
    unit.marker.notes["folder_bytes"] = folder_bytes
