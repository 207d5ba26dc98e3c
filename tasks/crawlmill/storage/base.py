"""What every kind of storage offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import IO, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Source(ABC):
    """A place to read files from. Paths are relative to `uri`."""

    uri: str

    def address(self, path: str) -> str:
        return f"{self.uri}/{path}"

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """The whole file, seekable. A remote one can be read while it is still arriving."""

    @abstractmethod
    def stamp(self, path: str) -> str:
        """A short text that changes when the file does."""


class Store(Source):
    """A place that can also be listed and written. Every write is atomic."""

    @abstractmethod
    def read(self, path: str, start: int = 0, end: int | None = None) -> bytes: ...

    @abstractmethod
    def write(self, path: str, chunks: Iterable[bytes]) -> None: ...

    @abstractmethod
    def copy(self, path: str, destination: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file if it is there."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """The path and size of every file below a folder."""

    @abstractmethod
    def lock(self) -> AbstractContextManager[None]:
        """Exclude other runs, or raise DatasetError if one is under way."""

    def map(self, request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Make many requests, side by side where that helps."""
        return [request(item) for item in items]
