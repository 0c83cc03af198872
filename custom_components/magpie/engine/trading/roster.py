"""Who is in the race: traders join, carry on where they were, and retire."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..accounting.entries import regroup_entry, top_up_entry
from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder, Role, Trader
from ..model.money import CENT, ZERO, plain
from ..model.orders import OrderStyle, OrderType, Side
from ..model.outcomes import SETUP_CAUSES, Cause, Outcome
from ..model.ports import Saved
from ..model.records import DiaryRow, State, Valuation
from .schedule import TimedSchedule

PROFILE = "profile"


def restore(trader: Trader, saved: Saved, now: float) -> None:
    """Put a trader back where the journal left it. Starting is recovering from a crash."""
    working = {order.row_id: order for order in saved.orders if order.kind is not OrderType.STOP}
    for row in saved.rows:
        if row.trader != trader.id:
            continue
        trader.note(row)
        order = working.get(row.id)
        if (order or not row.outcome) and row.side and row.pair:
            parent = ParentOrder(
                row, row.side, row.pair, OrderStyle.MARKET, order=order, started=True
            )
            if order:
                parent.funds = order.funds
                parent.volume = order.volume if order.side is Side.SELL else ZERO
            trader.parent_orders.append(parent)
    cadences = saved.state.get(trader.id, {}).get(PROFILE, {}).get("cadences", {})
    for name, schedule in trader.schedules.items():
        if not isinstance(schedule, TimedSchedule):
            continue
        # Slots of a cadence that was not in force yet were not missed.
        if cadences.get(name) != str(schedule.sleeve.cadence) and schedule.next_slot <= now:
            schedule.start_over(now)
        # A start may follow a new key or model, and the user should see at once if it works.
        failure = trader.failures.get(name)
        if failure and failure.cause in SETUP_CAUSES:
            schedule.ask_again(failure, now)


async def enrol(journal: JournalWriter, traders: Sequence[Trader], stake: Decimal) -> None:
    """Fund the traders that are new, all with the same, and keep every profile up to date."""
    now = int(journal.clock.now())
    brain = next((trader.books for trader in traders if trader.config.role is Role.BRAIN), None)
    if brain and brain.sleeves:
        stake = sum((book.banked for book in brain.sleeves.values()), ZERO).quantize(CENT)
    entries = [
        (trader.books, top_up_entry(trader.books, stake, trader.strategy.shares, {}, now))
        for trader in traders
        if not trader.books.sleeves
    ]
    profiles = []
    for trader in traders:
        old = journal.state[trader.id].get(PROFILE, {})
        profile = {
            "name": trader.config.name,
            "role": trader.config.role,
            "model": trader.decider.label,
            "own_rules": trader.config.own_rules,
            "joined": old.get("joined", now),
            "cadences": {
                name: str(schedule.sleeve.cadence) for name, schedule in trader.schedules.items()
            },
        }
        if profile != old:
            profiles.append(State(trader.id, PROFILE, profile))
    if entries or profiles:
        async with journal.lock:
            await journal.post(*entries, also=tuple(profiles))


async def retire(journal: JournalWriter, traders: Sequence[Trader], last: Valuation | None) -> None:
    """Mark the traders that are no longer configured. Their history stays."""
    present = {trader.id for trader in traders}
    records: list[State | DiaryRow] = []
    for owner, state in list(journal.state.items()):
        profile = state.get(PROFILE)
        if profile and owner not in present and "retired" not in profile:
            standing = last.standings.get(owner) if last else None
            retirement = {
                "time": int(journal.clock.now()),
                "reason": "removed",
                "equity": plain(standing.equity) if standing else None,
                "growth": standing.growth if standing else None,
            }
            records.append(State(owner, PROFILE, {**profile, "retired": retirement}))
            # Or its last word in the diary might be a hold, and look like one that still stands.
            row = journal.new_row(owner, next(iter(profile["cadences"])), journal.clock.now())
            row.outcome, row.cause = Outcome.BLOCKED, Cause.RETIRED
            row.message = "It was removed from the race."
            records.append(row)
    if records:
        await journal.write(*records)


def profiles(journal: JournalWriter) -> dict[str, Mapping[str, Any]]:
    """Return the profile of every trader there has ever been, by id."""
    return {owner: state[PROFILE] for owner, state in journal.state.items() if PROFILE in state}


async def regroup(journal: JournalWriter, trader: Trader) -> None:
    """Fit the books to the strategy's sleeves, as soon as no order is in flight."""
    shares, sleeves = trader.strategy.shares, trader.books.sleeves
    stranded = any(name not in shares and (b.cash or b.holdings) for name, b in sleeves.items())
    unfunded = any(share and name not in sleeves for name, share in shares.items())
    if stranded or unfunded:
        async with journal.lock:
            if not trader.parent_orders:
                entry = regroup_entry(trader.books, shares, int(journal.clock.now()))
                await journal.post((trader.books, entry))
