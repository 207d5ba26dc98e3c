"""Runs one unit: the function that every executor calls."""

import pkgutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec
import xxhash

from crawlmill.engine.guard import Guard
from crawlmill.engine.records import Marker, Step, StoredFile, Tally, checksum, save
from crawlmill.engine.state import MARKER, Inputs, Mismatch, State
from crawlmill.errors import Damaged

UPLOAD_GROUP_BYTES = 16 << 20


class Unit(Inputs):
    """A unit's inputs, and the means to write its outputs."""

    def __init__(self, state: State, step: Step, index: int, folder: str, guard: Guard) -> None:
        super().__init__(state, step)
        self.index, self.guard = index, guard
        self.marker = Marker()
        self._folder = folder
        self._waiting: list[tuple[str, bytes]] = []
        self._waiting_bytes = 0

    def write(self, name: str, data: bytes, rows: int = 0, release_path: str | None = None) -> StoredFile:
        """Store an output. Small ones are sent in groups, side by side."""
        file = StoredFile(f"{self._folder}/{name}", len(data), checksum(data), rows, release_path)
        self.marker.files[name] = file
        self._waiting.append((file.path, data))
        self._waiting_bytes += len(data)
        if self._waiting_bytes > UPLOAD_GROUP_BYTES:
            self._send()
        return file

    def publish(self, release_path: str, data: bytes, rows: int = 0) -> StoredFile:
        """Store an output that will be part of the release."""
        return self.write(f"{len(self.marker.files):05}", data, rows, release_path)

    def publish_again(self, file: StoredFile, release_path: str) -> None:
        """Give a stored output a second name in the release."""
        self.marker.files[f"{len(self.marker.files):05}"] = msgspec.structs.replace(file, release_path=release_path)

    def write_stream(self, name: str, chunks: Iterable[bytes]) -> StoredFile:
        """Store an output that need not fit in memory."""
        file, digest = StoredFile(f"{self._folder}/{name}", 0, ""), xxhash.xxh3_128()

        def measured() -> Iterator[bytes]:
            for chunk in chunks:
                digest.update(chunk)
                file.size += len(chunk)
                yield chunk

        self.marker.stamps[file.path] = self.store.write(file.path, measured())
        file.checksum = digest.hexdigest()
        self.marker.files[name] = file
        return file

    def count(self, tally: Tally, stage: str | None = None) -> None:
        stage = stage or self.step.stage
        self.marker.tallies[stage] = Tally.total([self.marker.tallies.get(stage, Tally()), tally])

    @contextmanager
    def charged_to(self, stage: str) -> Iterator[None]:
        """Count the enclosed CPU time under a stage that is fused into this step."""
        started = time.process_time()
        yield
        self.marker.cpu_seconds[stage] = self.marker.cpu_seconds.get(stage, 0) + time.process_time() - started

    def run(self) -> Marker:
        function = pkgutil.resolve_name(self.step.run)
        started = time.process_time()
        try:
            function(self)
        except Mismatch as error:
            raise self._disown(error) from None
        self._send()
        marker = self.marker
        for stage, tally in marker.tallies.items():
            assert tally.adds_up(), f"{stage} lost count: {tally}"
        marker.cpu_seconds[self.step.stage] = time.process_time() - started - sum(marker.cpu_seconds.values())
        save(self.store, f"{self._folder}/{MARKER}", marker)
        return marker

    def _disown(self, error: Mismatch) -> Damaged:
        """Count the unit that wrote a damaged file as not done, so that the next run rebuilds it."""
        error.store.delete(f"{error.path.rpartition('/')[0]}/{MARKER}")
        address = error.store.address(error.path)
        return Damaged(f"{address} does not match its checksum. Run {error.store.uri} again to rebuild it.")

    def _send(self) -> None:
        stamps = self.store.map(lambda output: self.store.write(output[0], [output[1]]), self._waiting)
        self.marker.stamps.update(zip((path for path, _ in self._waiting), stamps, strict=True))
        self._waiting, self._waiting_bytes = [], 0
