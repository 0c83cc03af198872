"""Closed trades and their totals, as actions, cards, files and backtests show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from operator import attrgetter
from sqlite3 import Connection
from typing import Self

from ..accounting.round_trips import TradeBook, TripTotals
from ..accounting.trader import Trader
from ..adapters.sqlite.database import Database
from ..adapters.sqlite.trades import (
    TradeFilter,
    candles_around,
    last_stop,
    stored_books,
    trade_by_id,
    trade_page,
)
from ..model.errors import RefusalError
from ..model.json import Encoder, Json, Moment, amount, flattened, percent
from ..model.ledger import RoundTrip
from ..model.market import Pair
from ..model.money import round_down
from ..model.orders import Fill
from ..model.outcomes import Origin


@dataclass(frozen=True, slots=True)
class TradeView:
    """One closed trade. `profit` is `proceeds` less `cost` and `fees`."""

    sleeve: str
    pair: Pair
    opened: Moment
    closed: Moment
    volume: Decimal
    entry_price: Decimal
    exit_price: Decimal
    cost: Decimal
    proceeds: Decimal
    fees: Decimal
    profit: Decimal
    profit_pct: float | None
    origin: Origin
    buy_reason: str
    sell_reason: str

    @classmethod
    def of(cls, trip: RoundTrip) -> Self:
        """Describe a round trip."""
        return cls(
            sleeve=trip.sleeve,
            pair=trip.pair,
            opened=trip.opened,
            closed=trip.closed,
            volume=trip.volume,
            entry_price=Fill(trip.volume, trip.cost).rounded_price,
            exit_price=Fill(trip.volume, trip.proceeds).rounded_price,
            cost=trip.cost,
            proceeds=trip.proceeds,
            fees=trip.fees,
            profit=trip.profit,
            profit_pct=percent(trip.gain),
            origin=trip.origin,
            buy_reason=trip.buy_reason,
            sell_reason=trip.sell_reason,
        )


@dataclass(frozen=True, slots=True)
class TripsView:
    """Sums over closed trades. Both fees are taken off every profit."""

    count: int
    wins: int
    win_rate_pct: float | None
    profit: Decimal
    fees: Decimal
    average_win: Decimal | None
    average_loss: Decimal | None
    average_win_pct: float | None
    average_loss_pct: float | None
    average_holding_seconds: int | None

    @classmethod
    def of(cls, totals: TripTotals) -> Self:
        """Describe the totals."""
        count, wins, losses = totals.count, totals.wins, totals.count - totals.wins
        return cls(
            count=count,
            wins=wins,
            win_rate_pct=percent(wins / count) if count else None,
            profit=totals.profit,
            fees=totals.fees,
            average_win=round_down(totals.won / wins) if wins else None,
            average_loss=round_down(totals.lost / losses) if losses else None,
            average_win_pct=percent(totals.won_share / wins) if wins else None,
            average_loss_pct=percent(totals.lost_share / losses) if losses else None,
            average_holding_seconds=totals.seconds // count if count else None,
        )


@dataclass(frozen=True, slots=True)
class TradeTotals:
    """All of a trader's closed trades, and the same split three ways, most profitable first."""

    overall: TripsView
    by_pair: dict[str, TripsView]
    by_sleeve: dict[str, TripsView]
    by_origin: dict[str, TripsView]

    @classmethod
    def of(cls, book: TradeBook) -> Self:
        """Add up a trader's trades."""
        splits = (book.totals_by(attrgetter(key)) for key in ("pair", "sleeve", "origin"))
        views = ({str(key): TripsView.of(sums) for key, sums in each.items()} for each in splits)
        return cls(TripsView.of(book.totals), *views)

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "overall")


TRADE_VIEW = Encoder(TradeView)
TRADE_TOTALS = Encoder(TradeTotals)


class ClosedTrades:
    """Reads the closed trades of any trader, also a retired one. Calls may raise JournalError."""

    def __init__(self, traders: Sequence[Trader], database: Database) -> None:
        self._running = {trader.id: trader for trader in traders}
        self._database = database

    async def totals(self, trader: str) -> TradeTotals:
        """Return the sums over all that a trader has closed."""
        if running := self._running.get(trader):
            return TradeTotals.of(running.books.trades)
        return TradeTotals.of((await self._database.read(stored_books, trader)).trades)

    async def page(self, wanted: TradeFilter) -> Json:
        """Return the response of `magpie.get_trades`."""
        return await self._database.read(_page, wanted)

    async def chart(self, number: int) -> Json:
        """Return the candles around a trade, and its last stop. Raises RefusalError."""
        return await self._database.read(_chart, number)


def _page(connection: Connection, wanted: TradeFilter) -> Json:
    found = list(trade_page(connection, wanted._replace(limit=wanted.limit + 1)).items())
    shown = found[: wanted.limit]
    return {
        "trades": [{"id": key, **TRADE_VIEW.encode(TradeView.of(trip))} for key, trip in shown],
        "next": shown[-1][0] if len(found) > len(shown) else None,
    }


def _chart(connection: Connection, number: int) -> Json:
    if (trip := trade_by_id(connection, number)) is None:
        raise RefusalError("unknown_trade")
    size, candles = candles_around(connection, trip)
    return {
        "timeframe": size,
        "candles": [candle[:5] for candle in candles],
        "stop": amount(last_stop(connection, trip)),
    }
