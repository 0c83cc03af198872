"""A clock that can be put forward, shared between processes through a file."""

import mmap
from pathlib import Path
from time import time


class SharedClock:
    """Real time, plus all that has been skipped."""

    def __init__(self, config: Path) -> None:
        with (config / "clock").open("a+b") as file:
            file.truncate(8)
            self._shared = memoryview(mmap.mmap(file.fileno(), 8)).cast("d")

    @property
    def skipped(self) -> float:
        """How far it is ahead."""
        return self._shared[0]

    def now(self) -> float:
        """Return the time."""
        return time() + self.skipped

    def skip(self, seconds: float) -> None:
        """Put the clock forward."""
        self._shared[0] += seconds
