"""A folder on this machine."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from crawlmill.cache import file_lock
from crawlmill.errors import DatasetError, NotFound, StorageError
from crawlmill.storage.base import Store

DRAFTS = ".drafts"


class LocalStore(Store):
    def __init__(self, folder: str) -> None:
        self.root = Path(folder).expanduser().absolute()
        self.uri = str(self.root)

    @contextmanager
    def _explained(self, path: str) -> Iterator[str]:
        address = self.address(path)
        try:
            yield address
        except FileNotFoundError:
            raise NotFound(f"{address} does not exist.") from None
        except OSError as error:
            raise StorageError(f"{address}: {error.strerror}.") from None

    def open(self, path: str) -> IO[bytes]:
        with self._explained(path) as address:
            return open(address, "rb")

    def stamp(self, path: str) -> str:
        with self._explained(path) as address:
            status = os.stat(address)
        return f"{status.st_size}-{status.st_mtime_ns}"

    def read(self, path: str, start: int = 0, end: int | None = None) -> bytes:
        with self._explained(path) as address, open(address, "rb") as stream:
            stream.seek(start)
            return stream.read(-1 if end is None else end - start)

    def write(self, path: str, chunks: Iterable[bytes]) -> None:
        def fill(draft: str) -> None:
            with open(draft, "wb") as stream:
                stream.writelines(chunks)

        self._place(path, fill)

    def copy(self, path: str, destination: str) -> None:
        def fill(draft: str) -> None:
            try:
                os.link(self.address(path), draft)
            except OSError:  # Some file systems have no hard links.
                shutil.copyfile(self.address(path), draft)

        self._place(destination, fill)

    def _place(self, path: str, fill: Callable[[str], None]) -> None:
        """Make a file among the drafts, then move it to its place in one step."""
        draft = self.address(f"{DRAFTS}/{os.urandom(12).hex()}")
        with self._explained(path) as address:
            for folder in (os.path.dirname(draft), os.path.dirname(address)):
                if not os.path.isdir(folder):
                    os.makedirs(folder, exist_ok=True)
            fill(draft)
            os.replace(draft, address)

    def delete(self, path: str) -> None:
        with self._explained(path) as address:
            Path(address).unlink(missing_ok=True)

    def sizes(self, folder: str) -> dict[str, int]:
        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise error

        with self._explained(folder) as address:
            walk = os.walk(address, onerror=refuse, followlinks=True)
            files = [os.path.join(parent, name) for parent, _, names in walk for name in names]
            return {file[len(self.uri) + 1 :]: os.path.getsize(file) for file in files}

    @contextmanager
    def lock(self) -> Iterator[None]:
        with ExitStack() as held:
            with self._explained(""):
                try:
                    # The workers of a killed run take a moment to notice and let go.
                    held.enter_context(file_lock([self.root / ".lock"], patience=3))
                except TimeoutError:
                    raise DatasetError(f"{self.uri} is in use by another run. Wait for it, or use --name.") from None
            shutil.rmtree(self.root / DRAFTS, ignore_errors=True)
            yield
