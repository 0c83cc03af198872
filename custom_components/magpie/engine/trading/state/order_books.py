"""Fetches order books for the deciders that read them, so that no other trader waits for one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from ...core.decisions import Situation
from ...core.errors import VenueError
from ...core.market import OrderBook, Pair
from ...core.ports import Prices


@runtime_checkable
class BookReader(Protocol):
    """A decider whose snapshots hold order books."""

    def watched(self, situation: Situation) -> Sequence[Pair]:
        """Return the pairs whose books it reads."""


async def with_books(situation: Situation, reader: BookReader, prices: Prices) -> Situation:
    """Return the situation with the books that a decider reads."""
    books = {pair: await _book(prices, pair) for pair in reader.watched(situation)}
    return replace(situation, snapshot=replace(situation.snapshot, books=books))


async def _book(prices: Prices, pair: Pair) -> OrderBook | None:
    try:
        book = await prices.order_book(pair)
    except VenueError:
        return None
    return book if book.bids and book.asks else None
