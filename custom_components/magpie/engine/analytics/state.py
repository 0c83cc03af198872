"""The portfolio and its traders as JSON."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..accounting.trader import Trader, fallback_in
from ..model.json import Json, amount, moment, percent
from ..model.ledger import Holding
from ..model.llm import Fallback
from ..model.market import Mids, Pair
from ..model.money import ZERO, plain, round_down
from ..model.outcomes import MODEL_CAUSES, Cause, Origin, Outcome
from ..model.records import DiaryRow
from ..model.time import iso
from ..strategies.analyst.blend import DISCOVERED, FORECASTS, Blend
from ..strategies.analyst.forecast import SOURCES
from ..strategies.analyst.learning import score_of
from ..strategies.council.reports import REFLECTIONS, SUMMARY
from ..trading.loop import Portfolio
from ..trading.roster import PROFILE, profiles
from ..trading.schedule import SleeveSchedule

# The reason to show for each kind of problem, the gravest first.
_STOPS_EVERYONE = {
    "database_corrupt": Cause.STORAGE,
    "database_missing": Cause.STORAGE,
    "database_unwritable": Cause.STORAGE,
    "clock_behind": "clock_behind",
    "no_prices": Cause.NO_PRICES,
    "exits_failed": Cause.INTERNAL_ERROR,
}
# Its subject is the one trader that it stops.
_STOPS_ONE = "limits_too_tight"
_STOPS_THE_BRAIN = _STOPS_EVERYONE | {
    "exchange_bad_key": Cause.VENUE_BAD_KEY,
    "account_unreadable": "account_unreadable",
    **dict.fromkeys(
        ("key_can_withdraw", "key_may_withdraw", "key_lacks_permission", "key_limited_history"),
        "key_unfit",
    ),
    "books_differ": Cause.UNRECONCILED,
}


def standstill(portfolio: Portfolio, trader: Trader) -> str | None:
    """Return why a trader could not trade at this moment, whatever it decided."""
    problems = portfolio.problems.current
    kinds = {
        problem.kind
        for problem in problems
        if problem.kind != "exits_failed" or problem.subject.startswith(f"{trader.id}/")
    }
    reasons = _STOPS_EVERYONE if trader.is_arm else _STOPS_THE_BRAIN
    own = (p.kind for p in problems if (p.kind, p.subject) == (_STOPS_ONE, trader.id))
    return next((reason for kind, reason in reasons.items() if kind in kinds), next(own, None))


def latest_rows(portfolio: Portfolio, trader: Trader, sleeve: str) -> Iterator[DiaryRow]:
    """Yield the rows of a sleeve's last turn, or one for a slot that could not be written down."""
    schedule = trader.schedules[sleeve]
    if portfolio.journal.failing and schedule.next_slot <= portfolio.clock.now():
        slot = int(schedule.next_slot)
        yield DiaryRow(0, slot, trader.id, sleeve, slot, Outcome.MISSED, Cause.STORAGE)
        return
    # By the order of writing. A clock that was once ahead has left rows dated in the future.
    decided = [row for row in schedule.recent if row.outcome and row.origin is Origin.DECISION]
    yield from (row for row in decided if row.time == decided[-1].time)


_FORECAST = ("return_pct", "confidence")


def markets_view(portfolio: Portfolio) -> list[Json]:
    """Describe each tracked pair, with the latest forecasts of every analyst that follows it."""
    market, state = portfolio.market, portfolio.journal.state
    analysts = [(t, t.decider) for t in portfolio.traders if isinstance(t.decider, Blend)]
    return [
        {
            "pair": pair,
            "price": amount(market.mids.get(pair)),
            "stale": pair in market.stale,
            "analysts": [
                _analyst_view(trader, blend, state[trader.id], pair)
                for trader, blend in analysts
                if pair in trader.pairs or pair in trader.books.volumes
            ],
        }
        for pair in market.pairs
    ]


def minutes_view(memory: Mapping[str, Any]) -> Json:
    """Describe a council's latest reflections and its latest weekly summary."""
    summary = memory.get(SUMMARY)
    return {
        "reflections": [each | {"time": iso(each["time"])} for each in memory.get(REFLECTIONS, ())],
        "weekly_summary": summary and summary | {"time": iso(summary["time"])},
    }


def _analyst_view(trader: Trader, blend: Blend, memory: Mapping[str, Any], pair: Pair) -> Json:
    latest = memory.get(FORECASTS, {})
    outlook = latest.get("pairs", {}).get(pair, {})
    given = {each["source"]: each for each in outlook.get("sources", ())}
    sources = [
        {
            "source": source,
            **{key: given.get(source, {}).get(key) for key in (*_FORECAST, "reason")},
            "trust": round(blend.trust(memory, pair, source), 3),
            "samples": (score := score_of(memory, pair, source)).samples,
            "hits": score.hits,
        }
        for source in SOURCES
    ]
    return {
        "trader": trader.config.name,
        "trader_id": trader.id,
        "time": iso(latest["time"]) if outlook else None,
        **{key: outlook.get(key) for key in _FORECAST},
        "status": memory.get(DISCOVERED, {}).get(pair, {}).get("status", "regular"),
        "sources": sources,
    }


# Of rows from one moment, the one that the user most needs to see comes last.
_NEWS = (
    *(Outcome.MISSED, Outcome.BLOCKED, Outcome.HELD, Outcome.OBSERVED),
    *(Outcome.UNFILLED, Outcome.REJECTED, Outcome.TRADED, Outcome.FAILED),
)


def portfolio_view(portfolio: Portfolio) -> Json:
    """Describe the whole portfolio, retired traders included."""
    retired = (
        _retired_view(key, profile)
        for key, profile in profiles(portfolio.journal).items()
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
        "name": trader.config.name,
        "role": trader.config.role,
        "model": fallback.model if fallback else trader.decider.label,
        "strategy": trader.strategy.name,
        "status": status,
        "status_reason": cause,
        "status_message": fallback.message if fallback else _status_message(trader, cause),
        "own_rules": trader.config.own_rules,
        "joined": iso(portfolio.journal.state[trader.id][PROFILE]["joined"]),
        "equity": plain(standing.equity) if standing else None,
        "stale": not trader.books.volumes.keys().isdisjoint(portfolio.market.stale),
        "cash": plain(trader.books.cash),
        "funded": plain(round_down(trader.books.funded)),
        "fees": plain(trader.books.fees),
        "trades": trader.books.buys + trader.books.sells,
        "return_pct": percent(standing.growth - 1) if standing else None,
        "drawdown_pct": percent(1 - standing.growth / standing.peak) if standing else None,
        "vs_hodl_pct": percent(portfolio.standings.gap_to_hodler(trader, mids)),
        "sleeves": [
            _sleeve_view(portfolio, trader, schedule) for schedule in trader.schedules.values()
        ],
    }


def newest(rows: Iterable[DiaryRow]) -> DiaryRow | None:
    """Return the latest decision among rows."""
    decided = [row for row in rows if row.outcome and row.origin is Origin.DECISION]
    return max(decided, key=lambda row: (row.time, _NEWS.index(row.outcome), row.id), default=None)


def trader_names(portfolio: Portfolio) -> dict[str, str]:
    """Return the name of every trader there has ever been, by id."""
    return {key: profile["name"] for key, profile in profiles(portfolio.journal).items()}


def _status(portfolio: Portfolio, trader: Trader) -> tuple[str, str | None]:
    if trader.config.stands_aside:
        return "standing_aside", trader.config.stands_aside
    if portfolio.halt.on:
        return "halted", portfolio.halt.reason
    if reason := standstill(portfolio, trader):
        return "failing", reason
    if trader.config.fault:
        return "failing", trader.config.fault.cause
    if failure := newest(trader.failures.values()):
        return "not_answering" if failure.cause in MODEL_CAUSES else "failing", failure.cause
    if fallback := _fallback(trader):
        return "on_fallback", fallback.cause
    return "active", None


def _fallback(trader: Trader) -> Fallback | None:
    row = newest(trader.fallbacks.values())
    return fallback_in(row) if row else None


def _status_message(trader: Trader, cause: str | None) -> str | None:
    why = trader.config.fault or newest(trader.failures.values())
    return why.message if why and why.cause == cause else None


def _sleeve_view(portfolio: Portfolio, trader: Trader, schedule: SleeveSchedule) -> Json:
    name, mids = schedule.sleeve.name, portfolio.market.mids
    book, last = trader.books[name], newest(latest_rows(portfolio, trader, name))
    value = book.value(mids)
    return {
        "name": name,
        "mandate": schedule.sleeve.mandate,
        "vault": name == trader.strategy.vault,
        "equity": None if value is None else plain(round_down(value)),
        "cash": plain(book.cash),
        "mark": plain(book.mark),
        "skimmed": plain(trader.books.skimmed.get(name, ZERO)),
        "next_slot": moment(schedule.next_slot),
        "brisk": bool(schedule.sleeve.cadence and schedule.sleeve.cadence.brisk),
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
    buyers = [trader.config.name for trader in portfolio.traders if pair in trader.pairs]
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
