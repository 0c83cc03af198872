"""Keeps each trader's drawdown breaker."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.errors import RefusalError
from ...core.events import Problem
from ...core.money import plain
from ...core.records import State
from ...market.market import Market
from ...risk.breaker import BREAKER, breaker_after, breaker_at
from ..state.keeper import Keeper
from ..state.standings import Standings
from ..state.trader import Trader


class Breakers:
    """A breaker that has tripped stays so, through restarts and recoveries, until it is reset."""

    def __init__(
        self, keeper: Keeper, market: Market, standings: Standings, traders: Sequence[Trader]
    ) -> None:
        self._keeper = keeper
        self._market = market
        self._standings = standings
        self._traders = traders

    def concern(self, trader: Trader) -> bool:
        """Say whether a trader has a breaker, or the state of one that was taken away."""
        return bool(trader.strategy.risk.max_drawdown_pct or self._stored(trader))

    def record(self, trader: Trader) -> list[State]:
        """Return what the latest prices change. Write it under the keeper's lock."""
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
        async with self._keeper.lock:
            if (standing := self._standings.of(trader, self._market.mids)) is None:
                raise RefusalError("no_prices")
            await self._keeper.write(State(trader.id, BREAKER, breaker_at(standing.growth)))
        self.report()

    def report(self) -> None:
        """Raise a repair for each breaker that has tripped."""
        problems = (
            Problem(
                "drawdown_breaker",
                {"trader": trader.entrant.name, "limit": plain(limit)},
                trader.id,
                repair=True,
                arm=trader.is_arm,
            )
            for trader in self._traders
            if (limit := trader.strategy.risk.max_drawdown_pct)
            and self._stored(trader).get("tripped")
        )
        self._keeper.problems.report("breakers", *problems)

    def _stored(self, trader: Trader) -> Mapping[str, Any]:
        return self._keeper.state[trader.id].get(BREAKER) or {}
