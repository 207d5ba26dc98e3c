"""What the engine stores: plans, markers and seals. All are JSON."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
import xxhash

from crawlmill.assets.pins import Pin
from crawlmill.errors import Damaged, DatasetError
from crawlmill.storage import Store

FORMAT = 1
Record = TypeVar("Record")
SIGNED = b',"xxh3":"'  # A record's last member is a checksum of the bytes before it.
SIGNATURE_BYTES = len(SIGNED) + 18


class Step(msgspec.Struct, kw_only=True):
    """A set of independent units. Functions are named as "module:function", so a plan can be read without them."""

    name: str
    stage: str
    run: str  # (Unit) -> None
    count: str | None = None  # (Inputs) -> number of units; one if absent.
    identify: str | None = None  # (Inputs, index) -> what a unit reads from outside the dataset.
    prepare: str | None = None  # (Inputs) -> None: loads and tries models before any work starts.
    needs: list[str] = []
    settings: dict[str, Any] = {}
    assets: dict[str, Pin] = {}
    version: int = 1  # Raised when the step's logic changes its results.


class Plan(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    steps: list[Step]
    sources: dict[str, Any]  # The outside inputs, for the steps that identify them.

    @property
    def id(self) -> str:
        return fingerprint(self)


class StoredFile(msgspec.Struct, omit_defaults=True):
    path: str
    size: int
    checksum: str
    rows: int = 0
    release_path: str | None = None  # Its place in a release, if it is published.
    segments: bytes = b""  # For a shuffle: each segment's end and checksum, as pairs of 64-bit integers.
    plain_size: int = 0  # For a shuffle: its rows' bytes in memory.


class Tally(msgspec.Struct):
    docs_in: int = 0
    docs_out: int = 0
    dropped: dict[str, int] = {}
    added: int = 0  # Documents that the stage made, whether it then kept them or not.

    def adds_up(self) -> bool:
        return self.docs_in + self.added == self.docs_out + sum(self.dropped.values())

    def shown(self) -> dict[str, Any]:
        return {name: value for name, value in msgspec.structs.asdict(self).items() if name != "added" or value}

    @staticmethod
    def total(tallies: Iterable["Tally"]) -> "Tally":
        docs_in, docs_out, added, dropped = 0, 0, 0, Counter[str]()
        for tally in tallies:
            docs_in, docs_out, added = docs_in + tally.docs_in, docs_out + tally.docs_out, added + tally.added
            dropped.update(tally.dropped)
        return Tally(docs_in, docs_out, dict(sorted(dropped.items())), added)


class Marker(msgspec.Struct):
    """Proof that a unit is done. It is written after everything that it lists."""

    format: int = FORMAT
    files: dict[str, StoredFile] = {}
    tallies: dict[str, Tally] = {}  # By stage.
    notes: dict[str, Any] = {}
    warnings: list[str] = []
    cpu_seconds: dict[str, float] = {}  # By stage.
    stamps: dict[str, str] = {}  # By path, as written. A file that has another is checked before it is reused.


class Seal(msgspec.Struct, kw_only=True):
    """All the markers of a finished step, in the order of its units."""

    format: int = FORMAT
    key: str  # Fingerprint of what went in.
    digest: str  # Fingerprint of what came out.
    markers: list[Marker]


def fingerprint(value: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(value))[:20]


def checksum(data: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def save(store: Store, path: str, record: object) -> None:
    body = msgspec.json.encode(record)[:-1]
    store.write(path, [body, _signature(body)])


def _signature(body: bytes) -> bytes:
    return b'%s%s"}' % (SIGNED, xxhash.xxh3_64_hexdigest(body).encode())


class _Versioned(msgspec.Struct):
    format: int


def load(store: Store, path: str, kind: type[Record]) -> Record:
    data = store.read(path)
    try:
        body, signature = data[:-SIGNATURE_BYTES], data[-SIGNATURE_BYTES:]
        if signature.startswith(SIGNED) and signature != _signature(body):
            raise msgspec.DecodeError("it does not match its checksum")
        if (version := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
            raise DatasetError(f"{store.address(path)} has format {version}. Upgrade Crawlmill to read it.")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{store.address(path)} is damaged ({error}). Run again to rebuild it.") from None
