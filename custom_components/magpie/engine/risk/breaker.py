"""The drawdown breaker: a peak of each trader's time-weighted growth, and a latch."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from ..accounting.journal import JournalWriter
from ..accounting.trader import Trader
from ..accounting.valuation import Valuer, drawdown
from ..data.market import Market
from ..model.decisions import DecisionContext
from ..model.errors import RefusalError
from ..model.events import Problem, Problems
from ..model.money import plain
from ..model.outcomes import Cause, Denial
from ..model.records import State
from ..model.state import Memory, StateKey, StateStore


@dataclass(frozen=True, slots=True)
class Breaker:
    """The highest growth since the last reset, and whether the limit has been reached since."""

    peak: float
    tripped: bool = False

    def after(self, growth: float, limit_pct: Decimal) -> Breaker:
        """Return the breaker once `growth` has been seen. A recovery does not undo a trip."""
        peak = max(self.peak, growth)
        return Breaker(peak, self.tripped or 100 * drawdown(growth, peak) >= limit_pct)


BREAKER = StateKey("breaker", Breaker)
_TRIPPED = "The drawdown breaker has tripped. The owner can reset it under Repairs."


def _tripped(memory: Memory) -> bool:
    return BREAKER in memory and memory[BREAKER].tripped


def breaker_objection(context: DecisionContext) -> Denial | None:
    """Object to buying while the trader's breaker has tripped."""
    if context.risk.max_drawdown_pct and _tripped(context.memory):
        return Cause.DRAWDOWN_BREAKER, _TRIPPED
    return None


def breaker_drawdown(context: DecisionContext, growth: float) -> float | None:
    """Return how far a trader's growth is under the peak of its breaker, if it has one."""
    if not (context.risk.max_drawdown_pct and BREAKER in context.memory):
        return None
    return drawdown(growth, max(growth, context.memory[BREAKER].peak))


class Breakers:
    """A breaker that has tripped stays so, through restarts and recoveries, until it is reset."""

    def __init__(
        self,
        journal: JournalWriter,
        state: StateStore,
        problems: Problems,
        market: Market,
        valuer: Valuer,
        traders: Sequence[Trader],
    ) -> None:
        self._journal = journal
        self._state = state
        self._problems = problems
        self._market = market
        self._valuer = valuer
        self._traders = traders

    def applies_to(self, trader: Trader) -> bool:
        """Say whether a trader has a breaker, or the state of one that was taken away."""
        return bool(trader.strategy.risk.max_drawdown_pct or self._stored(trader))

    def record(self, trader: Trader) -> list[State]:
        """Return what the latest prices change. Write it in a transaction."""
        limit, stored = trader.strategy.risk.max_drawdown_pct, self._stored(trader)
        if not limit:
            return [BREAKER.record(None, trader.id)] if stored else []
        if (equity := trader.books.equity(self._market.mids)) is None:
            return []
        growth = float(trader.books.growth(equity))
        before = stored or Breaker(self._valuer.peak(trader, growth))
        state = before.after(growth, limit)
        return [] if state == stored else [BREAKER.record(state, trader.id)]

    async def reset(self, trader_id: str) -> None:
        """Let a trader buy again, and measure its drawdown from where it stands now."""
        trader = next(trader for trader in self._traders if trader.id == trader_id)
        async with self._journal.transaction():
            if (standing := self._valuer.of(trader, self._market.mids)) is None:
                raise RefusalError("no_prices")
            await self._journal.write(BREAKER.record(Breaker(standing.growth), trader.id))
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
            and _tripped(self._state.of(trader.id))
        )
        self._problems.report("breakers", *problems)

    def _stored(self, trader: Trader) -> Breaker | None:
        return self._state.of(trader.id).get(BREAKER)
