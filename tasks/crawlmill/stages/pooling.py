"""A pool's reading steps: each unit lists the survivors of one shard of one dataset, and leaves their text there."""

import functools

import msgspec
import pyarrow.compute as pc

from crawlmill.corpus.layout import READ, write_layout
from crawlmill.corpus.shard import Loan, Shard, reader, signature_files
from crawlmill.corpus.tables import to_parquet
from crawlmill.engine.records import StoredFile, Tally
from crawlmill.engine.state import Inputs
from crawlmill.engine.unit import Unit
from crawlmill.stages.inputs import Member, member_shard, open_member
from crawlmill.storage import open_store

PARTS, DOCUMENTS = "parts.json", "documents.parquet"


@functools.lru_cache(maxsize=1)
def _lender(uri: str, member: Member) -> Inputs:
    return reader(open_member(open_store(uri), member))


def borrow(unit: Unit) -> None:
    member, index = member_shard(unit, unit.index)
    lender = _lender(unit.store_of(member.name).uri, member)
    shard = Shard(lender, index)
    # Buckets are the pool's own to set.
    documents = shard.documents.drop_columns("vigintile")
    unit.write(DOCUMENTS, to_parquet(documents), len(documents))
    unit.write(PARTS, msgspec.json.encode([msgspec.structs.replace(p, dataset=member.name) for p in shard.parts]))
    signed = "minhash.sign" in lender.step.needs
    unit.marker.notes = {
        "dataset": member.name,
        "shard": index,
        "records": sum(part.records for part in shard.parts),
        "text_bytes": pc.sum(documents["text_bytes"], min_count=0).as_py(),
        "origins": sorted({part.dump or member.name for part in shard.parts}),
        "signatures": msgspec.to_builtins(signature_files(lender.markers("minhash.sign")[index])) if signed else None,
    }
    unit.count(Tally(len(documents), len(documents)))


def lay_out(unit: Unit) -> None:
    loans, sizes, origins = [], [], set()
    for marker in unit.markers(READ):
        notes, files = marker.notes, marker.files
        signatures = msgspec.convert(notes["signatures"], list[StoredFile] | None)
        loans.append(
            Loan(notes["dataset"], notes["shard"], notes["records"], files[PARTS], files[DOCUMENTS], signatures)
        )
        sizes.append((notes["text_bytes"], files[DOCUMENTS].rows))
        origins.update(notes["origins"])
    write_layout(unit, loans, sizes, origins, pool=unit.settings["pool"])
