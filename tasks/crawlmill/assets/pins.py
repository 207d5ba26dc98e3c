"""An asset as a dataset records it, and as a file on this machine."""

import hashlib
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from crawlmill.assets.fetch import fetch
from crawlmill.cache import cache_root, cached
from crawlmill.errors import AssetError, InputError
from crawlmill.storage import Store, read_uri


class Pin(msgspec.Struct, frozen=True):
    location: str
    sha256: str


@dataclass(frozen=True)
class Asset:
    sha256: str
    path: Path = field(compare=False)
    location: str = field(compare=False)

    def lines(self) -> list[str]:
        """The non-blank lines of a plain or compressed text file."""
        try:
            text = read_uri(str(self.path)).decode("utf-8-sig")
        except (InputError, UnicodeDecodeError) as error:
            raise AssetError(f"{self.location} is not a list in UTF-8: {error}.") from None
        if "\0" in text:
            raise AssetError(f"{self.location} is not a list in UTF-8: it holds zero bytes.")
        return [line for line in re.split(r"[\r\n]+", text) if line.strip()]


def load_asset(location: str) -> Asset:
    path = fetch(location)
    status = path.stat()
    identity = f"{path.resolve()} {status.st_ino} {status.st_size} {status.st_mtime_ns}"

    def write_checksum(destination: Path) -> None:
        with path.open("rb") as stream:
            destination.write_text(hashlib.file_digest(stream, "sha256").hexdigest())

    # Remembered, because reading a 4 GB model at each start would take seconds.
    checksum = cached(f"checksums/{hashlib.sha256(identity.encode()).hexdigest()}", write_checksum).read_text()
    return Asset(checksum, path, location)


def copy_pinned(pin: Pin, store: Store, path: str) -> None:
    """Get an asset from a copy in a store, so that a fleet does not descend on its publisher."""

    def download(destination: Path) -> None:
        with store.open(path) as stream, destination.open("w+b") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
            copy.seek(0)
            if hashlib.file_digest(copy, "sha256").hexdigest() != pin.sha256:
                raise AssetError(f"{store.address(path)} is not {pin.location}. Delete it and start a new run.")

    cached(f"pinned/{pin.sha256}", download)


def load_pinned(pin: Pin) -> Asset:
    if (copy := cache_root() / "pinned" / pin.sha256).exists():
        return Asset(pin.sha256, copy, pin.location)
    asset = load_asset(pin.location)
    if asset.sha256 != pin.sha256:
        raise AssetError(f"{pin.location} has changed since this run was planned. Restore it, or start a new run.")
    return asset
