"""Sign each shard; link equal band keys; find the components; send each to one worker; verify."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.corpus.layout import partition_count
from crawlmill.corpus.partitions import bin_bytes, bins, by_key, partition_of
from crawlmill.corpus.precedence import BEST_FIRST, PRECEDENCE, as_survivors, precedence
from crawlmill.corpus.shard import SIGNATURES, Shard, signature_files
from crawlmill.corpus.tables import (
    TEXT,
    column,
    from_parquet,
    leaders,
    numbers,
    pack_rows,
    repeated,
    to_parquet,
    unpack_rows,
)
from crawlmill.corpus.verdicts import note_largest_clusters, send_to_shards, verdict_sender
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.spill import Spill, scratch
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.models.tokenizer import load_tokenizer
from crawlmill.recipe.schema import Minhash
from crawlmill.stages.minhash.clusters import verified_survivors
from crawlmill.stages.minhash.components import LABELS, ROOTS, answering_step
from crawlmill.stages.minhash.signatures import SKETCH_BINS, Signer

BANDS = pa.schema([("doc", pa.int64()), ("key", pa.uint64())])
SIGNATURES_A_FILE = 32_768
CROWD = 16  # Documents of one table that share a band key.


def _signature_schema(inputs: Inputs) -> pa.Schema:
    keys = pa.binary(8 * inputs.settings["bands"])
    return pa.schema([("doc", pa.int64()), ("band_keys", keys), ("sketch", pa.binary(SKETCH_BINS))])


def _member_schema(inputs: Inputs) -> pa.Schema:
    return pa.schema([*_signature_schema(inputs), ("root", pa.int64()), ("weight", pa.int64()), *PRECEDENCE])


def load_signer(inputs: Inputs) -> Signer | None:
    """None for a pool whose datasets are all signed."""
    if "rows" not in inputs.settings:
        return None
    settings = Minhash.model_validate(
        {key: inputs.settings[key] for key in Minhash.model_fields if key in inputs.settings}
    )
    tokenizer = load_tokenizer(inputs.asset(settings.tokenizer)) if settings.tokenizer else None
    return Signer(settings, inputs.settings["seed"], tokenizer)


def _lent_signatures(unit: Unit, shard: Shard, columns: list[str] | None = None) -> Iterator[pa.Table]:
    for number, loan in enumerate(shard.loans):
        for file in loan.signatures or ():
            yield shard.renumbered(number, from_parquet(unit.read(file, loan.dataset), columns))


def _new_signatures(unit: Unit, shard: Shard, signer: Signer) -> Iterator[pa.Table]:
    """Sign and store the documents that have no signature yet."""
    documents = shard.documents_not_of({loan.dataset for loan in shard.loans if loan.signatures is not None})
    for first in range(0, len(documents), SIGNATURES_A_FILE):
        tables = []
        for batch in shard.with_text(documents.slice(first, SIGNATURES_A_FILE)):
            signed = signer.sign(column(batch, "text"))
            columns = [batch["doc"], pack_rows(signed.band_keys), pack_rows(signed.sketches)]
            tables.append(pa.table(columns, schema=_signature_schema(unit)).filter(signed.has_shingles))
        table = pa.concat_tables(tables)
        unit.write(f"{SIGNATURES}-{first // SIGNATURES_A_FILE:05}.parquet", to_parquet(table))
        yield table


def send_bands(unit: Unit, rows: Spill, signatures: pa.Table) -> None:
    bands = unpack_rows(column(signatures, "band_keys"), np.uint64)
    docs, keys = numbers(signatures, "doc").repeat(bands.shape[1]), bands.flatten()
    # A crowd is linked under a key of its own, and only its first document has the real one. That spreads the load.
    shared = np.flatnonzero(repeated(keys))
    shared = shared[np.argsort(keys[shared], kind="stable")]
    firsts = leaders(keys[shared])
    crowded = np.bincount(firsts)[firsts] >= CROWD
    crowd, heads = shared[crowded], shared[firsts[crowded]]
    real = np.unique(heads)
    docs, keys = np.concatenate([docs, docs[real]]), np.concatenate([keys, keys[real]])
    keys[crowd] = (keys[crowd] + docs[heads].astype(np.uint64) * np.uint64(0xD6E8FEB86659FD93)) << np.uint64(1)
    rows.send(partition_of(unit, keys), doc=docs, key=keys)


def sign(unit: Unit) -> None:
    shard, signer = Shard(unit, unit.index), load_signer(unit)
    with sender(unit, BANDS, partition_count(unit)) as rows:
        for table in _lent_signatures(unit, shard, ["doc", "band_keys"]):
            send_bands(unit, rows, table.filter(pc.is_in(table["doc"], column(shard.documents, "doc"))))
        for table in _new_signatures(unit, shard, signer) if signer else ():
            send_bands(unit, rows, table)


def link(unit: Unit) -> None:
    """Label each document that shares a band key with the first that has it."""
    with sender(unit, LABELS, partition_count(unit)) as rows:
        for table in bins(unit, "minhash.sign", BANDS, by_key("key")):
            keys = numbers(table, "key")
            shared = np.flatnonzero(repeated(keys))
            shared = shared[np.lexsort((numbers(table, "doc")[shared], keys[shared]))]
            docs = numbers(table, "doc")[shared]
            links = pa.table({"node": docs, "label": docs[leaders(keys[shared])]})
            links = links.group_by(links.column_names, use_threads=False).aggregate([])
            rows.send(partition_of(unit, numbers(links, "node")), links, via=links["node"])


def gather(unit: Unit) -> None:
    members = receive(unit, answering_step(unit), ROOTS)
    with sender(unit, _member_schema(unit), partition_count(unit)) as rows:
        if not len(members):
            return
        shard, sent = Shard(unit, unit.index), 0
        stored = signature_files(unit.markers("minhash.sign")[unit.index])
        for tables in (_lent_signatures(unit, shard), (from_parquet(unit.read(file)) for file in stored)):
            for signed in tables:
                places = pc.index_in(signed["doc"], column(members, "node"))
                signed, roots = signed.filter(places.is_valid()), members["root"].take(places.drop_null()).to_numpy()
                documents = shard.documents.take(shard.rows_of(numbers(signed, "doc")))
                weights = documents["cluster_size"].fill_null(1)  # A pooled document may stand for a cluster already.
                rows.send(
                    partition_of(unit, roots), signed, root=roots, weight=weights, **precedence(unit, shard, documents)
                )
                sent += len(signed)
        assert sent == len(members), "a candidate has no signature"


def _ordered_rows(values: pa.ChunkedArray, places: NDArray[Any], dtype: type[np.generic], memory: int) -> NDArray[Any]:
    """A column as a matrix whose rows are moved to their places."""
    matrix, start = scratch((len(values), values.type.byte_width // np.dtype(dtype).itemsize), dtype, memory), 0
    for chunk in values.chunks:
        matrix[places[start : (start := start + len(chunk))]] = unpack_rows(chunk, dtype)
    return matrix


def pick_survivors(unit: Unit) -> None:
    memory = 2 * bin_bytes(unit)  # A component too large for that is worked on in files.
    with verdict_sender(unit, "reason", "duplicate_of", "duplicate_of_dump", "cluster_size") as rows:
        for table in bins(unit, "minhash.gather", _member_schema(unit), by_key("root")):
            members = table.drop_columns(["band_keys", "sketch"]).combine_chunks()
            order = pc.sort_indices(members, [("root", "ascending"), *BEST_FIRST]).to_numpy()
            members, places = members.take(order), np.argsort(order)
            if unit.settings["verify"]:
                keys = _ordered_rows(table["band_keys"], places, np.uint64, memory)
                sketches = _ordered_rows(table["sketch"], places, np.uint8, memory)
                survivors = verified_survivors(keys, sketches, unit.settings["threshold"], memory)
            else:
                survivors = leaders(numbers(members, "root"))
            sizes = np.bincount(survivors, minlength=len(members))
            clustered = np.flatnonzero(sizes != 1)
            kept = sizes[clustered] > 0
            weights = np.bincount(survivors, numbers(members, "weight"), len(members)).astype(np.int64)
            send_to_shards(
                rows,
                numbers(members, "doc")[clustered],
                reason=pc.if_else(kept, None, pa.scalar("near_duplicate", TEXT)),
                cluster_size=pa.array(weights[clustered], mask=~kept),
                **as_survivors(unit, members, pa.array(survivors[clustered], mask=kept)),
            )
            note_largest_clusters(unit, members["id"], sizes)
