"""Lets a file be read while it is still being downloaded."""

import io
import os
import tempfile
import threading
from collections.abc import Generator
from contextlib import closing
from typing import IO, Any

CHUNK_BYTES = 1 << 20


def download(chunks: Generator[bytes, None, None]) -> IO[bytes]:
    return io.BufferedReader(_Download(chunks))


class _Download(io.RawIOBase):
    """A thread fills a temporary file; reads wait for the bytes that they need."""

    def __init__(self, chunks: Generator[bytes, None, None]) -> None:
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        self._position = self._arrived = 0
        self._ended = False
        self._failure: Exception | None = None
        self._progress = threading.Condition()
        threading.Thread(target=self._fetch, args=(chunks,), daemon=True).start()

    def _fetch(self, chunks: Generator[bytes, None, None]) -> None:
        try:
            with closing(chunks):
                for chunk in chunks:
                    self._spool.write(chunk)  # Raises, and so ends the download, once the reader has closed.
                    self._spool.flush()
                    with self._progress:
                        self._arrived += len(chunk)
                        self._progress.notify()
        except Exception as error:
            self._failure = error
        with self._progress:
            self._ended = True
            self._progress.notify()

    def _wait_for(self, size: float) -> None:
        with self._progress:
            self._progress.wait_for(lambda: self._ended or self._arrived >= size)
        if self._failure:
            raise self._failure

    def readinto(self, buffer: Any) -> int:
        self._wait_for(self._position + 1)
        count = os.preadv(self._spool.fileno(), [buffer], self._position)
        self._position += count
        return count

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            self._wait_for(float("inf"))
        self._position = offset + (0, self._position, self._arrived)[whence]
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        super().close()
        self._spool.close()
