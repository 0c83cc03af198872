"""The portfolio and its traders as JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...core.json import Json, amount, moment, percent
from ...core.ledger import Holding
from ...core.market import Mids, Pair
from ...core.model import Fallback
from ...core.money import ZERO, plain, round_down
from ...core.outcomes import MODEL_CAUSES, Origin, Outcome
from ...core.records import Row
from ...core.time import iso
from ..portfolio import Portfolio
from ..state.desk import Desk
from ..state.roster import PROFILE, profiles
from ..state.trader import Trader, fallback_in
from .standstill import latest_rows, standstill

# Of rows from one moment, the one that the user most needs to see comes last.
_NEWS = (
    *(Outcome.MISSED, Outcome.BLOCKED, Outcome.HELD, Outcome.OBSERVED),
    *(Outcome.UNFILLED, Outcome.REJECTED, Outcome.TRADED, Outcome.FAILED),
)


def portfolio_view(portfolio: Portfolio) -> Json:
    """Describe the whole portfolio, retired traders included."""
    retired = (
        _retired_view(key, profile)
        for key, profile in profiles(portfolio.keeper).items()
        if "retired" in profile
    )
    return {
        "currency": portfolio.setup.currency,
        "halted": portfolio.halt.on,
        "halt_reason": portfolio.halt.reason,
        "universe": [_pair_view(portfolio, pair) for pair in portfolio.market.pairs],
        "holdings": [_coin_view(portfolio, pair) for pair in portfolio.brain.books.volumes],
        "traders": [*(trader_view(portfolio, trader) for trader in portfolio.traders), *retired],
    }


def trader_view(portfolio: Portfolio, trader: Trader) -> Json:
    """Describe one trader at the last known prices."""
    mids = portfolio.market.mids
    standing = portfolio.standings.of(trader, mids)
    status, cause = _status(portfolio, trader)
    fallback = _fallback(trader) if status == "on_fallback" else None
    return {
        "id": trader.id,
        "name": trader.entrant.name,
        "role": trader.entrant.role,
        "model": fallback.model if fallback else trader.decider.label,
        "strategy": trader.strategy.name,
        "status": status,
        "status_reason": cause,
        "status_message": fallback.message if fallback else _status_message(trader, cause),
        "own_rules": trader.entrant.own_rules,
        "joined": iso(portfolio.keeper.state[trader.id][PROFILE]["joined"]),
        "equity": plain(standing.equity) if standing else None,
        "stale": not trader.books.volumes.keys().isdisjoint(portfolio.market.stale),
        "cash": plain(trader.books.cash),
        "funded": plain(round_down(trader.books.funded)),
        "fees": plain(trader.books.fees),
        "trades": trader.books.buys + trader.books.sells,
        "return_pct": percent(standing.growth - 1) if standing else None,
        "drawdown_pct": percent(1 - standing.growth / standing.peak) if standing else None,
        "vs_hodl_pct": percent(portfolio.standings.gap_to_hodler(trader, mids)),
        "sleeves": [_sleeve_view(portfolio, trader, desk) for desk in trader.desks.values()],
    }


def newest(rows: Iterable[Row]) -> Row | None:
    """Return the latest decision among rows."""
    decided = [row for row in rows if row.outcome and row.origin is Origin.DECISION]
    return max(decided, key=lambda row: (row.time, _NEWS.index(row.outcome), row.id), default=None)


def trader_names(portfolio: Portfolio) -> dict[str, str]:
    """Return the name of every trader there has ever been, by id."""
    return {key: profile["name"] for key, profile in profiles(portfolio.keeper).items()}


def _status(portfolio: Portfolio, trader: Trader) -> tuple[str, str | None]:
    if trader.entrant.stands_aside:
        return "standing_aside", trader.entrant.stands_aside
    if portfolio.halt.on:
        return "halted", portfolio.halt.reason
    if reason := standstill(portfolio, trader):
        return "failing", reason
    if trader.entrant.fault:
        return "failing", trader.entrant.fault.cause
    if failure := newest(trader.failures.values()):
        return "not_answering" if failure.cause in MODEL_CAUSES else "failing", failure.cause
    if fallback := _fallback(trader):
        return "on_fallback", fallback.cause
    return "active", None


def _fallback(trader: Trader) -> Fallback | None:
    row = newest(trader.fallbacks.values())
    return fallback_in(row) if row else None


def _status_message(trader: Trader, cause: str | None) -> str | None:
    why = trader.entrant.fault or newest(trader.failures.values())
    return why.message if why and why.cause == cause else None


def _sleeve_view(portfolio: Portfolio, trader: Trader, desk: Desk) -> Json:
    name, mids = desk.sleeve.name, portfolio.market.mids
    book, last = trader.books[name], newest(latest_rows(portfolio, trader, name))
    value = book.value(mids)
    return {
        "name": name,
        "mandate": desk.sleeve.mandate,
        "vault": name == trader.strategy.vault,
        "equity": None if value is None else plain(round_down(value)),
        "cash": plain(book.cash),
        "mark": plain(book.mark),
        "skimmed": plain(trader.books.skimmed.get(name, ZERO)),
        "next_slot": moment(desk.next_slot),
        "brisk": bool(desk.sleeve.cadence and desk.sleeve.cadence.brisk),
        "outcome": last.outcome if last else None,
        "cause": last.cause if last else None,
        "working": trader.working(name),
        "holdings": [_holding_view(pair, held, mids) for pair, held in book.holdings.items()],
    }


def _holding_view(pair: Pair, holding: Holding, mids: Mids) -> Json:
    value = round_down(holding.volume * mids[pair]) if pair in mids else None
    return {
        "pair": pair,
        "volume": plain(holding.volume),
        "cost": plain(holding.cost),
        "value": amount(value),
        "gain": None if value is None else plain(value - holding.cost),
        "since": iso(holding.since),
        "reason": holding.reason,
    }


def _pair_view(portfolio: Portfolio, pair: Pair) -> Json:
    universe = portfolio.universe
    buyers = [trader.entrant.name for trader in portfolio.traders if pair in trader.pairs]
    return {
        "pair": pair,
        "price": amount(portfolio.market.mids.get(pair)),
        "stale": pair in portfolio.market.stale,
        "why": universe.why(pair),
        "rank": universe.top.rank_of(pair) if universe.top else None,
        "buyable": bool(buyers),
        "traders": [] if pair in universe.shared else buyers,
    }


def _coin_view(portfolio: Portfolio, pair: Pair) -> Json:
    books, price = portfolio.brain.books, portfolio.market.mids.get(pair)
    volume = books.volumes[pair]
    costs = (book.holdings[pair].cost for book in books.sleeves.values() if pair in book.holdings)
    return {
        "pair": pair,
        "volume": plain(volume),
        "cost": plain(sum(costs, ZERO)),
        "price": amount(price),
        "value": None if price is None else plain(round_down(volume * price)),
        "stale": pair in portfolio.market.stale,
    }


def _retired_view(key: str, profile: Mapping[str, Any]) -> Json:
    retired = profile["retired"]
    return {
        "id": key,
        **{name: profile[name] for name in ("name", "role", "model", "own_rules")},
        "status": "retired",
        "status_reason": retired["reason"],
        "joined": iso(profile["joined"]),
        "retired": iso(retired["time"]),
        "equity": retired["equity"],
        "cash": None,
        "return_pct": None if retired["growth"] is None else percent(retired["growth"] - 1),
        "sleeves": [],
    }
