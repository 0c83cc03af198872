"""What a user asks of a backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from typing import NamedTuple

from ...core.errors import RefusalError
from ...core.market import Fees, Pair, currency_of
from ...core.records import Note
from ...core.time import DAY
from ...trading.state.trader import Entrant

MAX_PAIRS = 50
MAX_STAKE = 1_000_000_000
MAX_FEE = 10
MAX_COST = 10_000
MAX_CALLS = 1_000_000
# No coin has a candle from before.
FIRST_DAY = date(2009, 1, 1)


class Cap(NamedTuple):
    """What a run may spend on answers that are not in the cache."""

    max_cost: Decimal | None = None
    max_calls: int | None = None


@dataclass(frozen=True, slots=True)
class Job:
    """The brain is the first entrant. A period left open is as long as the data.

    With `warm_up`, indicators start from the candles before it.
    `feed_notes` are the readings that a live portfolio stored.
    `spare` is what the month's budget can give, in USD and in calls of unknown cost.
    """

    entrants: Sequence[Entrant]
    stake: Decimal
    fees: Fees
    zone: tzinfo = UTC
    start: int | None = None
    end: int | None = None
    warm_up: bool = True
    mask: bool = True
    cap: Cap = Cap()  # noqa: RUF009 - it is a tuple
    feed_notes: Sequence[Note] = ()
    spare: Cap = Cap()  # noqa: RUF009 - it is a tuple

    @property
    def asks_a_model(self) -> bool:
        """Whether any trader does."""
        return any(entrant.strategy.needs_model for entrant in self.entrants)

    @property
    def masked(self) -> bool:
        """Whether there is a model to hide anything from, and the user has not said otherwise."""
        return self.mask and self.asks_a_model

    @property
    def wants_feeds(self) -> bool:
        """Whether stored readings would be used. They would give a masked run away."""
        gated = any(entrant.strategy.risk.min_news_count for entrant in self.entrants)
        return (self.asks_a_model or gated) and not self.masked


def period(first: date | None, last: date | None) -> tuple[int | None, int | None]:
    """Return the start of the first day and the end of the last. Like candles, they are in UTC."""
    if first and last and last < first:
        raise RefusalError("backtest_backwards")

    def midnight(day: date) -> int:
        return int(datetime.combine(max(day, FIRST_DAY), time(), UTC).timestamp())

    return midnight(first) if first else None, midnight(last) + DAY if last else None


def common_currency(pairs: Mapping[Pair, object]) -> str:
    """Return the currency that the pairs share."""
    return currency_of(next(iter(pairs)))
