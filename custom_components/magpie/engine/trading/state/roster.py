"""Who is in the race: traders join, carry on where they were, and retire."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ...books.flows import regroup_entry, top_up_entry
from ...core.money import CENT, ZERO, plain
from ...core.orders import Kind, Side, Style
from ...core.outcomes import SETUP_CAUSES, Cause, Outcome
from ...core.ports import Saved
from ...core.records import Row, State, Valuation
from .desk import TimedDesk
from .keeper import Keeper
from .ticket import Ticket
from .trader import Role, Trader

PROFILE = "profile"


def restore(trader: Trader, saved: Saved, now: float) -> None:
    """Put a trader back where the journal left it. Starting is recovering from a crash."""
    working = {order.row_id: order for order in saved.orders if order.kind is not Kind.STOP}
    for row in saved.rows:
        if row.trader != trader.id:
            continue
        trader.note(row)
        order = working.get(row.id)
        if (order or not row.outcome) and row.side and row.pair:
            ticket = Ticket(row, row.side, row.pair, Style.MARKET, order=order, started=True)
            if order:
                ticket.funds = order.funds
                ticket.volume = order.volume if order.side is Side.SELL else ZERO
            trader.tickets.append(ticket)
    cadences = saved.state.get(trader.id, {}).get(PROFILE, {}).get("cadences", {})
    for name, desk in trader.desks.items():
        if not isinstance(desk, TimedDesk):
            continue
        # Slots of a cadence that was not in force yet were not missed.
        if cadences.get(name) != str(desk.sleeve.cadence) and desk.next_slot <= now:
            desk.start_over(now)
        # A start may follow a new key or model, and the user should see at once if it works.
        failure = trader.failures.get(name)
        if failure and failure.cause in SETUP_CAUSES:
            desk.ask_again(failure, now)


async def enrol(keeper: Keeper, traders: Sequence[Trader], stake: Decimal) -> None:
    """Fund the traders that are new, all with the same, and keep every profile up to date."""
    now = int(keeper.clock.now())
    brain = next((trader.books for trader in traders if trader.entrant.role is Role.BRAIN), None)
    if brain and brain.sleeves:
        stake = sum((book.banked for book in brain.sleeves.values()), ZERO).quantize(CENT)
    entries = [
        (trader.books, top_up_entry(trader.books, stake, trader.strategy.shares, {}, now))
        for trader in traders
        if not trader.books.sleeves
    ]
    profiles = []
    for trader in traders:
        old = keeper.state[trader.id].get(PROFILE, {})
        profile = {
            "name": trader.entrant.name,
            "role": trader.entrant.role,
            "model": trader.decider.label,
            "own_rules": trader.entrant.own_rules,
            "joined": old.get("joined", now),
            "cadences": {name: str(desk.sleeve.cadence) for name, desk in trader.desks.items()},
        }
        if profile != old:
            profiles.append(State(trader.id, PROFILE, profile))
    if entries or profiles:
        async with keeper.lock:
            await keeper.post(*entries, also=tuple(profiles))


async def retire(keeper: Keeper, traders: Sequence[Trader], last: Valuation | None) -> None:
    """Mark the traders that are no longer configured. Their history stays."""
    present = {trader.id for trader in traders}
    records: list[State | Row] = []
    for owner, state in list(keeper.state.items()):
        profile = state.get(PROFILE)
        if profile and owner not in present and "retired" not in profile:
            standing = last.standings.get(owner) if last else None
            retirement = {
                "time": int(keeper.clock.now()),
                "reason": "removed",
                "equity": plain(standing.equity) if standing else None,
                "growth": standing.growth if standing else None,
            }
            records.append(State(owner, PROFILE, {**profile, "retired": retirement}))
            # Or its last word in the diary might be a hold, and look like one that still stands.
            row = keeper.new_row(owner, next(iter(profile["cadences"])), keeper.clock.now())
            row.outcome, row.cause = Outcome.BLOCKED, Cause.RETIRED
            row.message = "It was removed from the race."
            records.append(row)
    if records:
        await keeper.write(*records)


def profiles(keeper: Keeper) -> dict[str, Mapping[str, Any]]:
    """Return the profile of every trader there has ever been, by id."""
    return {owner: state[PROFILE] for owner, state in keeper.state.items() if PROFILE in state}


async def regroup(keeper: Keeper, trader: Trader) -> None:
    """Fit the books to the strategy's sleeves, as soon as no order is in flight."""
    shares, sleeves = trader.strategy.shares, trader.books.sleeves
    stranded = any(name not in shares and (b.cash or b.holdings) for name, b in sleeves.items())
    unfunded = any(share and name not in sleeves for name, share in shares.items())
    if stranded or unfunded:
        async with keeper.lock:
            if not trader.tickets:
                entry = regroup_entry(trader.books, shares, int(keeper.clock.now()))
                await keeper.post((trader.books, entry))
