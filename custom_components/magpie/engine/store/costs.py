"""Queries that add up what model calls have cost."""

from decimal import Decimal
from math import inf
from sqlite3 import Connection
from typing import NamedTuple

from ..core.records import PORTFOLIO
from ..llm.cost import LAB_PURPOSES, UNBILLED, Cost


def _listed(words: tuple[str, ...]) -> str:
    return ", ".join(f"'{word}'" for word in words)


# Whole units of 1e-12 USD add up exactly, and far faster than Decimals made row by row.
_SUMS = (
    "sum(CAST(round(cost_usd * 1e12) AS INTEGER)), count(*), count(*) - count(cost_usd),"
    " max(cost_estimated)"
)
_BILLED = f"(cost_usd IS NOT NULL OR cause IS NULL OR cause NOT IN ({_listed(UNBILLED)}))"
_OWN = f"purpose NOT IN ({_listed(LAB_PURPOSES)})"
_OF_ONE = (
    f"SELECT {_SUMS} FROM attempts"  # noqa: S608 - fixed parts
    f" WHERE trader = ? AND time >= ? AND time < ? AND {_OWN} AND {_BILLED}"
)
_EACH = (
    f"SELECT id, {_OWN} AND {_BILLED}, trader, time, cost_usd, cost_estimated,"  # noqa: S608
    " output_tokens > 0 OR cause IS NULL FROM attempts WHERE id > ? ORDER BY id LIMIT ?"
)
_OF_ALL = (
    f"SELECT trader, {_OWN} AS own, {_SUMS} FROM attempts"  # noqa: S608 - fixed parts
    f" WHERE time >= ? AND time < ? AND {_BILLED} GROUP BY trader, own"
)


class Charge(NamedTuple):
    """What one model call cost. None is unknown, and `replied` that there was a reply to bill."""

    trader: str
    time: int
    usd: Decimal | None
    estimated: bool
    replied: bool


def charges_after(connection: Connection, number: int, limit: int) -> dict[int, Charge | None]:
    """Return what the next model calls cost, by id. None is one that no trader pays for."""
    found = connection.execute(_EACH, (number, limit))
    return {
        key: Charge(trader, time, usd and Decimal(usd), bool(estimated), bool(replied))
        if paid
        else None
        for key, paid, trader, time, usd, estimated, replied in found
    }


def cost_between(connection: Connection, trader: str, start: float = 0, end: float = inf) -> Cost:
    """Return what a trader's decisions and reviews cost, from `start` until before `end`."""
    return _cost(*connection.execute(_OF_ONE, (trader, start, end)).fetchone())


def costs_since(connection: Connection, start: float = 0, end: float = inf) -> dict[str, Cost]:
    """Return each trader's cost by id, and under PORTFOLIO that of every call."""
    costs = {PORTFOLIO: Cost()}
    for trader, own, *sums in connection.execute(_OF_ALL, (start, end)):
        costs[PORTFOLIO] += (cost := _cost(*sums))
        if own and trader != PORTFOLIO:
            costs[trader] = cost
    return costs


def last_call_before(connection: Connection, moment: float) -> int | None:
    """Return when the last model call before a moment was made."""
    sql = "SELECT time FROM attempts WHERE time < ? ORDER BY id DESC LIMIT 1"
    return next((time for (time,) in connection.execute(sql, (moment,))), None)


def _cost(units: int | None, calls: int, unknown: int, estimated: int | None) -> Cost:
    return Cost(Decimal(units or 0).scaleb(-12), calls, unknown, bool(estimated))
