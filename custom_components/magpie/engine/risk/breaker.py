"""The drawdown breaker: a peak of each trader's time-weighted growth, and a latch."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..accounting.valuation import Valuer
from ..data.market import Market
from ..model.decisions import DecisionContext
from ..model.errors import RefusalError
from ..model.events import Problem
from ..model.money import plain
from ..model.outcomes import Cause, Denial
from ..model.records import State

BREAKER = "breaker"


def breaker_at(peak: float) -> dict[str, Any]:
    """Return the state of a breaker that has not tripped."""
    return {"peak": peak, "tripped": False}


def breaker_after(state: Mapping[str, Any], growth: float, limit_pct: Decimal) -> dict[str, Any]:
    """Return the state once `growth` has been seen. A recovery does not undo a trip."""
    peak = max(state["peak"], growth)
    return {"peak": peak, "tripped": state["tripped"] or 100 * (1 - growth / peak) >= limit_pct}


def breaker_objection(context: DecisionContext) -> Denial | None:
    """Object to buying while the trader's breaker has tripped."""
    if context.risk.max_drawdown_pct and context.memory.get(BREAKER, {}).get("tripped"):
        return Cause.DRAWDOWN_BREAKER, "The drawdown breaker has tripped. Reset it under Repairs."
    return None


class Breakers:
    """A breaker that has tripped stays so, through restarts and recoveries, until it is reset."""

    def __init__(
        self, journal: JournalWriter, market: Market, standings: Valuer, traders: Sequence[Trader]
    ) -> None:
        self._journal = journal
        self._market = market
        self._standings = standings
        self._traders = traders

    def concern(self, trader: Trader) -> bool:
        """Say whether a trader has a breaker, or the state of one that was taken away."""
        return bool(trader.strategy.risk.max_drawdown_pct or self._stored(trader))

    def record(self, trader: Trader) -> list[State]:
        """Return what the latest prices change. Write it under the journal's lock."""
        limit, stored = trader.strategy.risk.max_drawdown_pct, self._stored(trader)
        if not limit:
            return [State(trader.id, BREAKER, None)] if stored else []
        if (equity := trader.books.equity(self._market.mids)) is None:
            return []
        growth = float(trader.books.growth(equity))
        before = stored or breaker_at(self._standings.peak(trader, growth))
        state = breaker_after(before, growth, limit)
        return [] if state == stored else [State(trader.id, BREAKER, state)]

    async def reset(self, trader_id: str) -> None:
        """Let a trader buy again, and measure its drawdown from where it stands now."""
        trader = next(trader for trader in self._traders if trader.id == trader_id)
        async with self._journal.lock:
            if (standing := self._standings.of(trader, self._market.mids)) is None:
                raise RefusalError("no_prices")
            await self._journal.write(State(trader.id, BREAKER, breaker_at(standing.growth)))
        self.report()

    def report(self) -> None:
        """Raise a repair for each breaker that has tripped."""
        problems = (
            Problem(
                "drawdown_breaker",
                {"trader": trader.config.name, "limit": plain(limit)},
                trader.id,
                repair=True,
                arm=trader.is_arm,
            )
            for trader in self._traders
            if (limit := trader.strategy.risk.max_drawdown_pct)
            and self._stored(trader).get("tripped")
        )
        self._journal.problems.report("breakers", *problems)

    def _stored(self, trader: Trader) -> Mapping[str, Any]:
        return self._journal.state[trader.id].get(BREAKER) or {}
