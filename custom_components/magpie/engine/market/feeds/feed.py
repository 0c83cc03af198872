"""The port to context feeds."""

from collections.abc import Sequence
from typing import Protocol

from ...core.market import Pair, Reading


class Feed(Protocol):
    """One source of context. `pace` is the seconds for which a reading stays current."""

    name: str
    pace: int

    async def read(self, pairs: Sequence[Pair], now: int) -> Reading:
        """Fetch a reading, or raise if there is nothing fresh and whole."""
