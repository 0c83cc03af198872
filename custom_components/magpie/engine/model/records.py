"""Everything that the journal stores, apart from orders and ledger entries."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from .candles import Candle
from .ledger import Entry, RoundTrip
from .llm import Attempt
from .market import Mids, Pair
from .orders import Fill, Order, Side
from .outcomes import Cause, Origin, Outcome


class DiaryRow(NamedTuple):
    """One line of the diary. Writing it again replaces it.

    It is stored before its first order leaves, and has no outcome while that order works.
    `reason` is in the decider's words and `message` in Magpie's or a service's. `asked` and
    `allowed` are in the portfolio's currency. Rows from one answer share `decision`, the id of
    the first. A row that stands for `count` slots runs from `since` to `slot`.
    """

    id: int
    time: int
    trader: str
    sleeve: str
    slot: int | None = None
    outcome: Outcome | None = None
    cause: Cause | None = None
    message: str = ""
    origin: Origin = Origin.DECISION
    decision: int | None = None
    model: str | None = None
    side: Side | None = None
    pair: Pair | None = None
    confidence: float | None = None
    reason: str = ""
    price: Decimal | None = None
    asked: Decimal | None = None
    allowed: Decimal | None = None
    fill: Fill | None = None
    tries: int = 1
    retry_at: int | None = None
    count: int = 1  # type: ignore[assignment]
    since: int | None = None
    missing: Sequence[str] = ()
    experiment: str | None = None
    detail: Mapping[str, Any] | None = None


# The purpose of the daily ranking's calls.
RANKING_PURPOSE = "ranking"


class Transcript(NamedTuple):
    """The model calls behind a decision, or behind another `purpose` such as a review."""

    trader: str
    attempts: Sequence[Attempt]
    decision: int | None = None
    purpose: str = "decision"


class Standing(NamedTuple):
    """One trader at one moment.

    `growth` is the time-weighted value of 1 invested at its start, `peak` the highest so far,
    `funded` the net cash put in, and `weights` each pair's share of its equity.
    """

    equity: Decimal
    funded: Decimal
    growth: float
    peak: float
    weights: Mapping[Pair, float]


class Valuation(NamedTuple):
    """Prices and the standing of each trader, by id, at one moment."""

    time: int
    mids: Mids
    standings: Mapping[str, Standing]


class Archive(NamedTuple):
    """Finished candles to keep."""

    pair: Pair
    timeframe: int
    candles: Sequence[Candle]


PORTFOLIO = ""


class State(NamedTuple):
    """A small JSON value that is loaded at every start. None removes it.

    Its owner is a trader's id, or PORTFOLIO.
    """

    owner: str
    key: str
    value: Any


class Note(NamedTuple):
    """A dated JSON value that is only ever appended, and read on demand."""

    kind: str
    subject: str
    time: int
    data: Any


type Record = DiaryRow | Transcript | Order | Entry | RoundTrip | Valuation | Archive | State | Note
