"""A lock for stores that have none: an object that its holder keeps rewriting."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol
from uuid import uuid4

import msgspec

from crawlmill.cache import cache_root, file_lock
from crawlmill.errors import InUse, NotFound, StorageError

LEASE = ".lock"
LEASE_SECONDS = 120.0


class ConditionalStore(Protocol):
    uri: str

    def stamp(self, path: str) -> str: ...
    def read(self, path: str) -> bytes: ...
    def replace(self, path: str, data: bytes, stamp: str | None) -> str | None: ...
    def delete(self, path: str) -> None: ...


class _Holder(msgspec.Struct):
    token: str
    expires: float


@contextmanager
def lease(store: ConditionalStore) -> Iterator[None]:
    token = uuid4().hex
    released = threading.Event()

    def claim(stamp: str | None) -> str | None:
        return store.replace(LEASE, msgspec.json.encode(_Holder(token, time.time() + LEASE_SECONDS)), stamp)

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(StorageError):  # The next beat tries again.
                stamp, holder = _current(store)
                if holder and holder.token == token:
                    claim(stamp)

    with file_lock([_sign_of_life(token)]):
        try:
            stamp, holder = _current(store)
            if (holder and _is_alive(holder)) or not claim(stamp):
                raise InUse(
                    f"{store.uri} is in use by another run. Wait for it, or use --name. "
                    f"If that run has died, its lock ends within {LEASE_SECONDS:.0f} seconds."
                )
            heartbeat = threading.Thread(target=renew, daemon=True)
            heartbeat.start()
            try:
                yield
            finally:
                released.set()
                heartbeat.join()
                with suppress(StorageError):  # It expires by itself.
                    if (holder := _current(store)[1]) and holder.token == token:
                        store.delete(LEASE)
        finally:
            _sign_of_life(token).unlink()


def _current(store: ConditionalStore) -> tuple[str | None, _Holder | None]:
    try:
        stamp = store.stamp(LEASE)
        return stamp, msgspec.json.decode(store.read(LEASE), type=_Holder)
    except NotFound:
        return None, None
    except (msgspec.DecodeError, UnicodeDecodeError):  # A damaged lease would otherwise never expire.
        return stamp, None


def _sign_of_life(token: str) -> Path:
    return cache_root() / "locks" / f"lease-{token}"


def _is_alive(holder: _Holder) -> bool:
    """A holder on this machine shows by its file lock; one elsewhere is believed until its lease expires."""
    if not _sign_of_life(holder.token).exists():
        return holder.expires > time.time()
    try:
        with file_lock([_sign_of_life(holder.token)], patience=3):
            return False
    except TimeoutError:
        return True
