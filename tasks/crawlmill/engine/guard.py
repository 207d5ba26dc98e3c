"""Lets a worker say which item it is on, so that a crash or hang in native code can be pinned on that item."""

import mmap
from collections.abc import Callable
from typing import TypeVar

IDLE = -1
Result = TypeVar("Result")


class Guard:
    def __init__(self) -> None:
        self._shared = memoryview(mmap.mmap(-1, 16)).cast("q")  # Seen by both sides of a fork.
        self._shared[0] = IDLE
        self.culprits: dict[int, str] = {}  # Items to pass over, each with "crash" or "timeout".

    def call(self, item: int, seconds: float, risky: Callable[[], Result]) -> Result:
        self._shared[1] = int(seconds * 1000)
        self._shared[0] = item
        try:
            return risky()
        finally:
            self._shared[0] = IDLE

    @property
    def item(self) -> int:
        return self._shared[0]

    @property
    def seconds(self) -> float:
        return self._shared[1] / 1000
