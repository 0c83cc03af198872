"""What the analysts expect and what the councils concluded, as JSON."""

from collections.abc import Mapping
from typing import Any

from ...core.json import Json, amount
from ...core.market import Pair
from ...core.time import iso
from ...deciders.analyst.blend import DISCOVERED, FORECASTS, Blend
from ...deciders.analyst.forecast import SOURCES
from ...deciders.analyst.grades import score_of
from ..portfolio import Portfolio
from ..routines.minutes import REFLECTIONS, SUMMARY
from ..state.trader import Trader

_FORECAST = ("return_pct", "confidence")


def markets_view(portfolio: Portfolio) -> list[Json]:
    """Describe each tracked pair, with the latest forecasts of every analyst that follows it."""
    market, state = portfolio.market, portfolio.keeper.state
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
        "trader": trader.entrant.name,
        "trader_id": trader.id,
        "time": iso(latest["time"]) if outlook else None,
        **{key: outlook.get(key) for key in _FORECAST},
        "status": memory.get(DISCOVERED, {}).get(pair, {}).get("status", "regular"),
        "sources": sources,
    }
