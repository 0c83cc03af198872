"""Which pairs each trader may buy, and why. Whatever is held can always be sold."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from ..accounting.journal import JournalWriter
from ..accounting.trader import Role, Trader
from ..model.errors import VenueError
from ..model.events import EventBus, Problem, Problems, UniverseChanged
from ..model.market import Pair
from ..model.money import plain
from ..model.state import StateKey, StateStore
from ..model.time import MINUTE, Clock
from .market import Market
from .ranking import Dynamic, TopCoins

# Just short of the next watch. One bad reply is not worth telling the user about.
PATIENCE = 4 * MINUTE


class Why(StrEnum):
    """Why a pair is tracked. A trader's own pairs have its own words."""

    BASE = "base"
    PINNED = "pinned"
    TOP = "top"
    SELL_ONLY = "sell_only"
    FORCED_SALE = "forced_sale"


@dataclass(frozen=True, slots=True)
class Additions:
    """What a portfolio trades beside its base pairs."""

    pinned: Sequence[Pair] = ()
    dynamic: Dynamic | None = None


@dataclass(frozen=True, slots=True)
class AnnouncedPairs:
    """The shared pairs as last announced, and all that ever entered by their rank."""

    pairs: list[Pair]
    entered: list[Pair]


_ANNOUNCED = StateKey("universe", AnnouncedPairs)
# A trader's own pairs, each with its reason.
_EXTRAS = StateKey("extra_pairs", dict[Pair, str])


class Universe:
    """`shared` has the pairs that all may buy, each with its reason."""

    def __init__(
        self,
        traders: Sequence[Trader],
        currency: str,
        base: Sequence[Pair],
        pinned: Sequence[Pair],
        top: TopCoins | None,
        market: Market,
        journal: JournalWriter,
        state: StateStore,
        events: EventBus,
        problems: Problems,
        clock: Clock,
    ) -> None:
        """Raise RefusalError if a strategy would not always have a pair to trade."""
        self._journal = journal
        self._state = state
        self._events = events
        self._problems = problems
        self._clock = clock
        self._pairs: dict[str, tuple[Pair, ...]] = {}
        self._market = market
        self._traders = traders
        self._currency = currency
        self._base = base
        self._fixed = dict.fromkeys(base, Why.BASE)
        self._fixed |= {pair: Why.PINNED for pair in pinned if pair not in base}
        self._announced = False
        self._lacking_since: dict[Pair, float] = {}
        self._announcing = asyncio.Lock()
        self.shared: Mapping[Pair, Why] = {}
        self.top = top
        self.apply()
        for trader in traders:
            if not trader.config.fault:
                trader.strategy.check_pairs(self._fixed, currency)

    def apply(self) -> None:
        """Give each trader its pairs, and track those and all that are held or on order."""
        top = self.top.pairs if self.top else ()
        self.shared = self._fixed | {pair: Why.TOP for pair in top if pair not in self._fixed}
        for trader in self._traders:
            narrowed = trader.strategy.pairs_in(self._currency)
            allowed = {**self.shared, **self.extras(trader)}
            self._pairs[trader.id] = tuple(
                pair
                for pair in (self._base if trader.config.role is Role.HODLER else allowed)
                if not narrowed or pair in narrowed
                # One that was narrowed to nothing buys nothing, but must get as far as saying so.
            ) or tuple(self._base)
        own = (pair for pairs in self._pairs.values() for pair in pairs)
        timeframes = (size for trader in self._traders for size in trader.timeframes)
        self._market.track((*self.shared, *own, *self._held()), timeframes)

    def pairs_of(self, trader: Trader) -> tuple[Pair, ...]:
        """Return the pairs that a trader may buy."""
        return self._pairs[trader.id]

    def extras(self, trader: Trader) -> Mapping[Pair, str]:
        """Return the pairs that one trader has beside the shared ones, each with its reason."""
        return self._state.of(trader.id).get(_EXTRAS) or {}

    async def set_extras(self, trader: Trader, pairs: Mapping[Pair, str]) -> None:
        """Replace a trader's own pairs. They last through a restart."""
        if pairs != self.extras(trader):
            await self._journal.write(_EXTRAS.record(dict(pairs) or None, trader.id))
            self.apply()

    def why(self, pair: Pair) -> str:
        """Say why a tracked pair is tracked."""
        own = (self.extras(trader).get(pair) for trader in self._traders)
        if reason := self.shared.get(pair) or next(filter(None, own), None):
            return reason
        return Why.FORCED_SALE if pair in self.fallen() else Why.SELL_ONLY

    def fallen(self) -> dict[Pair, str]:
        """Return the pairs that came in by their rank and must now be sold, with the reason."""
        if not (self.top and (stored := self._state.of().get(_ANNOUNCED))):
            return {}
        left = (
            pair
            for pair in stored.entered
            if pair not in self.shared and pair in self._market.pairs
        )
        return {pair: reason for pair in left if (reason := self.top.why_sell(pair))}

    async def refresh(self) -> Mapping[str, list[Pair]]:
        """Rank the altcoins now, and return what changed. A failure is in `top.error`."""
        if self.top:
            await self.top.refresh()
            self.apply()
            with suppress(VenueError):
                await self._market.refresh_quotes()
        return await self._announce()

    async def update(self) -> None:
        """Do what is due at a watch."""
        market = self._market
        if self.top and self.top.due():
            await self.refresh()
        elif not self._announced:
            await self._announce()
        if len(market.pairs) > len(self.shared):
            # Lets go of the pairs that have been sold out.
            self.apply()
        if market.candles.behind:
            await market.candles.refresh()
        if market.closed is not None:
            held = self._traders[0].books.volumes
            closed = [_unavailable(pair) for pair in market.closed if pair in held]
            self._problems.report("universe", *closed, *self._unpriced(market.closed))
        working = [t for t in self._traders if not (t.config.fault or t.config.stands_aside)]
        found = (*map(self._missing_pairs, working), *map(self._limits_too_tight, working))
        self._problems.report("fit", *filter(None, found))

    def _missing_pairs(self, trader: Trader) -> Problem | None:
        """Name the pairs of a strategy that it will never get. Any listed one may come by rank."""
        listings = self._market.listings
        if (trader.is_arm and not trader.config.own_rules) or (self.top and not listings):
            return None
        possible = {*self._fixed, *(listings if self.top else ())}
        if not (missing := trader.strategy.pairs_outside(possible, self._currency)):
            return None
        texts = {"strategy": trader.strategy.name, "pairs": ", ".join(missing)}
        return Problem("pairs_missing", texts, trader.id, repair=True, arm=trader.is_arm)

    def _limits_too_tight(self, trader: Trader) -> Problem | None:
        """Say so if a trader could afford an order, but its caps are under the smallest one."""
        market, policy = self._market, trader.strategy.risk
        fee, cap = trader.strategy.orders.worst_fee(market.prices.fees), policy.largest_buy_pct
        if policy.max_monthly_fees_pct and fee > 0:
            cap = min(cap or Decimal(100), round(policy.max_monthly_fees_pct * (1 + fee) / fee, 1))
        if not cap or (equity := trader.books.equity(market.mids)) is None:
            return None
        costs = (
            market.listings[pair].smallest_cost(market.mids[pair]) * (1 + fee)
            for pair in self.pairs_of(trader)
            if pair in market.listings and pair in market.mids
        )
        if not equity * cap / 100 < min(costs, default=0) <= equity:
            return None
        texts, arm = {"trader": trader.config.name, "cap": plain(cap)}, trader.is_arm
        return Problem("limits_too_tight", texts, trader.id, repair=not arm, arm=arm)

    def _unpriced(self, closed: Collection[Pair]) -> list[Problem]:
        """Return a problem for each open pair whose price or candles the brain keeps lacking."""
        market, brain, now = self._market, self._traders[0], self._clock.now()
        # An outage of the whole venue has a problem of its own.
        if not (market.answering and (market.stale or market.candles.behind)):
            self._lacking_since = {}
            return []
        behind = (pair for pair, size in market.candles.behind if size in brain.timeframes)
        lacking = dict.fromkeys(behind, "candles") | dict.fromkeys(market.stale, "price")
        self._lacking_since = {
            pair: self._lacking_since.get(pair, now)
            for pair in lacking
            if pair not in closed and (pair in self.pairs_of(brain) or pair in brain.books.volumes)
        }
        return [
            Problem("pair_unpriced", {"pair": pair, "what": lacking[pair]}, pair.replace("/", "_"))
            for pair, since in self._lacking_since.items()
            if now - since >= PATIENCE
        ]

    def _held(self) -> Iterator[Pair]:
        for trader in self._traders:
            yield from trader.books.volumes
            yield from (parent.pair for parent in trader.parent_orders)

    async def _announce(self) -> Mapping[str, list[Pair]]:
        async with self._announcing:
            pairs = list(self.shared)
            stored = self._state.of().get(_ANNOUNCED)
            before = stored.pairs if stored else list(self._fixed)
            entered = sorted({*(stored.entered if stored else ()), *pairs} - self._fixed.keys())
            if (current := AnnouncedPairs(pairs, entered)) != stored:
                await self._journal.write(_ANNOUNCED.record(current))
            self._announced = True
        removed, held = [pair for pair in before if pair not in pairs], set(self._held())
        change = {
            "added": [pair for pair in pairs if pair not in before],
            "removed": removed,
            "sell_only": [pair for pair in removed if pair in held],
        }
        if any(change.values()):
            self._events.emit(UniverseChanged(**change))
        return change


def _unavailable(pair: Pair) -> Problem:
    return Problem("pair_unavailable", {"pair": pair}, pair.replace("/", "_"), repair=True)
