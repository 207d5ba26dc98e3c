"""The machine's cache: downloads, and files derived from them, made once however many processes ask."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


def cache_root() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crawlmill"
    return Path(os.environ.get("CRAWLMILL_CACHE") or default)


@contextmanager
def file_lock(slots: Sequence[Path], patience: float = float("inf")) -> Iterator[None]:
    """Hold any one of `slots`, or raise TimeoutError. The system frees it when the holder dies."""
    deadline = time.monotonic() + patience
    while True:
        for slot in slots:
            slot.parent.mkdir(parents=True, exist_ok=True)
            with slot.open("a") as handle:
                try:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        if time.monotonic() >= deadline:
            raise TimeoutError
        time.sleep(0.05)


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The cache's file or folder `name`; if absent, `build` is first called to make it at a temporary path."""
    path = cache_root() / name
    if not path.exists():
        with file_lock([path.with_name(f".{path.name}.lock")]):
            if not path.exists():
                draft = path.with_name(f".draft-{path.name}")
                build(draft)
                draft.rename(path)
    return path
