"""Keeps the exit plan of every position."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ..accounting.trader import Trader
from ..model.ledger import Holding
from ..model.market import Listing, Mids, Pair
from ..model.money import ZERO
from ..model.orders import Order, Side
from ..model.outcomes import Origin
from ..model.records import DiaryRow, State
from ..model.state import StateKey, StateStore
from ..model.status import PositionExits
from ..risk.exits import EXIT_TERMS, NO_PLAN, TERMS, ExitPlan


@dataclass(frozen=True, slots=True)
class StoredPlan:
    """A position and its exit plan, as they are stored."""

    sleeve: str
    pair: str
    level: Decimal | None
    atr: Decimal | None
    profit_taken: bool
    cancelled: bool
    target: Decimal | None = None
    words: str = ""


PLANS = StateKey("plans", list[StoredPlan])


class Position(NamedTuple):
    """One coin in one sleeve."""

    sleeve: str
    pair: Pair


def home_of(trader: Trader, sleeve: str, pair: Pair) -> Position:
    """Return where a position is now. When its sleeve went, the coins moved to the largest one."""
    shares = trader.strategy.shares
    if sleeve in shares or pair in trader.books[sleeve].holdings:
        return Position(sleeve, pair)
    heirs = (name for name in shares if pair in trader.books[name].holdings)
    return Position(max(heirs, key=shares.__getitem__, default=sleeve), pair)


def entry_price(holding: Holding, mid: Decimal) -> Decimal:
    """Return the average price paid. Coins that cost nothing count as bought now."""
    return holding.cost / holding.volume or mid


class ExitPlans:
    """Plans change in memory. A `record` is stored inside a transaction."""

    def __init__(self, state: StateStore) -> None:
        self._state = state
        self._plans: defaultdict[str, dict[Position, ExitPlan]] = defaultdict(dict)
        for owner, plans in state.every(PLANS).items():
            for stored in plans:
                plan = ExitPlan(
                    stored.level,
                    stored.atr,
                    stored.profit_taken,
                    stored.cancelled,
                    stored.target,
                    stored.words,
                )
                self._plans[owner][Position(stored.sleeve, stored.pair)] = plan

    def of(self, trader: Trader) -> dict[Position, ExitPlan]:
        """Return a trader's plans, to read or to change."""
        return self._plans[trader.id]

    def exits(self, trader: Trader, sleeve: str, mids: Mids) -> dict[Pair, PositionExits]:
        """Return what will act on each of a sleeve's positions that has a plan."""
        policy, plans, exits = trader.strategy.risk, self.of(trader), {}
        for pair, holding in trader.books[sleeve].holdings.items():
            if (plan := plans.get(Position(sleeve, pair))) is not None:
                entry = entry_price(holding, mids.get(pair, ZERO))
                exits[pair] = PositionExits(
                    plan.stop, list(plan.targets(policy, entry)), plan.words
                )
        return exits

    def record(
        self, trader: Trader, changed: dict[Position, ExitPlan] | None = None
    ) -> list[State]:
        """Return what must be written for the stored plans to match, with `changed` applied."""
        plans = self.of(trader) | (changed or {})
        stored = [StoredPlan(at.sleeve, at.pair, *plan) for at, plan in plans.items()]
        if stored == (self._state.of(trader.id).get(PLANS) or []):
            return []
        return [PLANS.record(stored or None, trader.id)]

    def after_fill(
        self, trader: Trader, order: Order, row: DiaryRow, listing: Listing | None
    ) -> dict[Position, ExitPlan]:
        """Return the plan that a fill changes, if any. Call it before the fill is booked."""
        policy, position = trader.strategy.risk, Position(order.sleeve, order.pair)
        terms = row.detail.get(TERMS, {}) if row.detail else {}
        if not (policy.has_exits or terms or position in self.of(trader)):
            return {}
        if order.side is Side.SELL:
            plan, taken = self.of(trader).get(position, NO_PLAN), order.origin is Origin.TAKE_PROFIT
            return {position: plan._replace(profit_taken=True)} if taken else {}
        plan = self.carried_over(trader, order, listing)
        return {position: plan.entered(policy, order.fill.price, EXIT_TERMS.decode(terms))}

    def carried_over(self, trader: Trader, buy: Order, listing: Listing | None) -> ExitPlan:
        """Return what a buy keeps of the plan before it. Call it before the fill is booked."""
        held, price = trader.books[buy.sleeve].volume(buy.pair), buy.fill.price
        if not (listing.accepts(held, price) if listing else held):
            return NO_PLAN
        plan = self.of(trader).get(Position(buy.sleeve, buy.pair), NO_PLAN)
        # Put back, a cancelled stop that the price has passed would sell the buy at once.
        passed = plan.cancelled and plan.level and plan.level >= price
        return plan._replace(level=None if passed else plan.level, cancelled=False)

    def follow_books(self, trader: Trader) -> None:
        """Move plans along with their coins, and drop those that no longer apply."""
        policy, plans = trader.strategy.risk, self.of(trader)
        for position, plan in list(plans.items()):
            home = home_of(trader, *position)
            applies = policy.has_exits or plan.chosen
            if not applies or home.pair not in trader.books[home.sleeve].holdings:
                del plans[position]
            elif home != position:
                del plans[position]
                own = plans.setdefault(home, plan)
                plans[home] = own.raised_to(plan.level) if plan.level else own
        if not policy.has_stops:
            for position, plan in plans.items():
                plans[position] = plan._replace(level=None, cancelled=False)
