"""Sign each shard; link equal band keys; join the links into components; send each to one worker; verify."""

import numpy as np
import pyarrow as pa

from crawlmill.corpus.layout import partition_count, partition_of, shard_count
from crawlmill.corpus.shard import Shard
from crawlmill.corpus.tables import (
    NEWEST_FIRST,
    RECENCY,
    SHARD_BITS,
    column,
    from_parquet,
    leaders,
    numbers,
    pack_rows,
    recency,
    to_parquet,
    unpack_rows,
)
from crawlmill.corpus.verdicts import note_largest_clusters, send_verdicts
from crawlmill.engine.shuffle import receive, sender
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.models.tokenizer import load_tokenizer
from crawlmill.recipe.schema import Minhash
from crawlmill.stages.minhash.clusters import components, verified_survivors
from crawlmill.stages.minhash.signatures import SKETCH_BINS, Signer

BANDS = pa.schema([("doc", pa.int64()), ("key", pa.uint64())])
LINKS = pa.schema([("doc", pa.int64()), ("root", pa.int64())])
SIGNATURES = "signatures.parquet"


def _signature_schema(inputs: Inputs) -> pa.Schema:
    keys = pa.binary(8 * inputs.settings["bands"])
    return pa.schema([("doc", pa.int64()), ("band_keys", keys), ("sketch", pa.binary(SKETCH_BINS))])


def _member_schema(inputs: Inputs) -> pa.Schema:
    return pa.schema([*_signature_schema(inputs), ("root", pa.int64()), *RECENCY])


def load_signer(inputs: Inputs) -> Signer:
    settings = Minhash.model_validate(
        {key: inputs.settings[key] for key in Minhash.model_fields if key in inputs.settings}
    )
    tokenizer = load_tokenizer(inputs.asset(settings.tokenizer)) if settings.tokenizer else None
    return Signer(settings, inputs.settings["seed"], tokenizer)


def sign(unit: Unit) -> None:
    signer, schema = load_signer(unit), _signature_schema(unit)
    stored = [schema.empty_table()]
    with sender(unit, BANDS, partition_count(unit)) as rows:
        for batch in Shard(unit, unit.index).with_text():
            signed = signer.sign(column(batch, "text"))
            docs, keys = numbers(batch, "doc")[signed.has_shingles], signed.band_keys[signed.has_shingles]
            rows.send(partition_of(unit, keys.ravel()), doc=docs.repeat(keys.shape[1]), key=keys.ravel())
            stored.append(
                pa.table([docs, pack_rows(keys), pack_rows(signed.sketches[signed.has_shingles])], schema=schema)
            )
    unit.write(SIGNATURES, to_parquet(pa.concat_tables(stored)))


def link(unit: Unit) -> None:
    table = receive(unit, "minhash.sign", BANDS)
    order = np.argsort(numbers(table, "key"))
    docs = numbers(table, "doc")[order]
    firsts = docs[leaders(numbers(table, "key")[order])]
    docs, roots = components(docs[docs != firsts], firsts[docs != firsts])
    with sender(unit, LINKS, 1) as rows:
        rows.send(np.zeros(np.count_nonzero(docs != roots)), doc=docs[docs != roots], root=roots[docs != roots])


def connect(unit: Unit) -> None:
    links = receive(unit, "minhash.link", LINKS)
    docs, roots = components(numbers(links, "doc"), numbers(links, "root"))
    with sender(unit, LINKS, shard_count(unit)) as rows:
        rows.send(docs >> SHARD_BITS, doc=docs, root=roots)


def gather(unit: Unit) -> None:
    members = receive(unit, "minhash.connect", LINKS)
    with sender(unit, _member_schema(unit), partition_count(unit)) as rows:
        if len(members):
            shard, docs, roots = Shard(unit, unit.index), numbers(members, "doc"), numbers(members, "root")
            signed = from_parquet(unit.read(unit.markers("minhash.sign")[unit.index].files[SIGNATURES]))
            signed = signed.take(numbers(signed, "doc").searchsorted(docs))
            columns = {name: signed[name] for name in signed.column_names}
            rows.send(
                partition_of(unit, roots), **columns, root=roots, **recency(shard.documents.take(shard.rows_of(docs)))
            )


def pick_survivors(unit: Unit) -> None:
    members = receive(unit, "minhash.gather", _member_schema(unit)).sort_by([("root", "ascending"), *NEWEST_FIRST])
    if unit.settings["verify"]:
        signed = unpack_rows(members, "band_keys", np.uint64), unpack_rows(members, "sketch", np.uint8)
        survivors = verified_survivors(*signed, unit.settings["threshold"])
    else:
        survivors = leaders(numbers(members, "root"))
    sizes = np.bincount(survivors, minlength=len(members))
    clustered = np.flatnonzero(sizes != 1)
    kept = sizes[clustered] > 0
    send_verdicts(
        unit,
        numbers(members, "doc")[clustered],
        reason=np.where(kept, None, "near_duplicate").tolist(),  # type: ignore[call-overload]
        duplicate_of=members["id"].take(pa.array(survivors[clustered], mask=kept)),
        cluster_size=pa.array(sizes[clustered], mask=~kept),
    )
    note_largest_clusters(unit, members["id"], sizes)
