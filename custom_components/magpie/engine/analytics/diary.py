"""Diary rows, the model calls behind them and their cost, as JSON."""

from collections.abc import Mapping
from dataclasses import asdict

from ..adapters.llm.pricing import Cost
from ..model.json import Json, amount, moment
from ..model.llm import Attempt
from ..model.money import plain
from ..model.records import DiaryRow
from ..model.time import iso


def row_view(row: DiaryRow, names: Mapping[str, str]) -> Json:
    """Describe a diary row. `names` has the traders' names by id."""
    fill = row.fill
    return {
        "id": row.id,
        "time": iso(row.time),
        "trader": names.get(row.trader, row.trader),
        "trader_id": row.trader,
        "sleeve": row.sleeve,
        "slot": moment(row.slot),
        "outcome": row.outcome,
        "cause": row.cause,
        "message": row.message,
        "origin": row.origin,
        "model": row.model,
        "action": row.side,
        "pair": row.pair,
        "confidence": row.confidence,
        "reason": row.reason,
        "price": amount(row.price),
        "asked": amount(row.asked),
        "allowed": amount(row.allowed),
        "fill": None
        if fill is None
        else {
            "volume": plain(fill.volume),
            "price": plain(fill.rounded_price),
            "cost": plain(fill.cost),
            "fee": plain(fill.fee),
        },
        "tries": row.tries,
        "retry_at": moment(row.retry_at),
        "count": row.count,
        "since": moment(row.since),
        "missing_feeds": list(row.missing),
        "experiment": row.experiment,
        "detail": row.detail,
    }


def attempt_view(attempt: Attempt) -> Json:
    """Describe a model call, prompt and raw reply included."""
    return asdict(attempt) | {"time": iso(attempt.time), "cost_usd": amount(attempt.cost_usd)}


def cost_view(cost: Cost) -> Json:
    """Describe a cost. Its amount is None if nothing is known of it."""
    return {
        "usd": amount(cost.usd),
        "estimated": cost.estimated,
        "calls": cost.calls,
        "unknown_calls": cost.unknown_calls,
    }
