"""What model calls have cost: each call, and sums for a trader, a month and all time."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from math import inf
from sqlite3 import Connection
from typing import NamedTuple

from ...model.records import PORTFOLIO
from ...model.state import StateKey
from ..llm.budget import owners_of
from ..llm.pricing import LAB_PURPOSES, UNBILLED, Cost
from . import codec
from .files import stored
from .reads import distinct
from .writes import write_all

# Fewer calls than this are added up in less time than a commit takes.
CHECKPOINT_AFTER = 1_000


def _listed(words: tuple[str, ...]) -> str:
    return ", ".join(f"'{word}'" for word in words)


# Whole units of 1e-12 USD add up exactly, and far faster than Decimals made row by row.
_SUMS = (
    "sum(CAST(round(cost_usd * 1e12) AS INTEGER)), count(*), count(*) - count(cost_usd),"
    " max(cost_estimated), count(cause) FILTER (WHERE cost_usd IS NULL)"
)
_BILLED = f"(cost_usd IS NOT NULL OR cause IS NULL OR cause NOT IN ({_listed(UNBILLED)}))"
_OWN = f"purpose NOT IN ({_listed(LAB_PURPOSES)})"
_CHARGE = "trader, time, cost_usd, cost_estimated, output_tokens > 0 OR cause IS NULL"
_AFTER = "FROM attempts NOT INDEXED WHERE id > ?"
_IN_PERIOD = f"FROM attempts WHERE trader = ? AND time >= ? AND time < ? AND {_BILLED}"


class Charge(NamedTuple):
    """What one model call cost. None is unknown, and `replied` that there was a reply to bill."""

    trader: str
    time: int
    usd: Decimal | None
    estimated: bool
    replied: bool


class Totals(NamedTuple):
    """Each owner's cost of the calls up to an id. It is only a cache of their rows."""

    last: int
    costs: dict[str, Cost]


TOTALS = StateKey("cost_totals", Totals)


def charges_after(connection: Connection, number: int, limit: int) -> dict[int, Charge | None]:
    """Return what the next model calls cost, by id. None is one that no trader pays for."""
    sql = f"SELECT id, {_OWN} AND {_BILLED}, {_CHARGE} {_AFTER} ORDER BY id LIMIT ?"
    found = connection.execute(sql, (number, limit))
    return {key: _charge(columns) if paid else None for key, paid, *columns in found}


def charges_between(connection: Connection, trader: str, start: float, end: float) -> list[Charge]:
    """Return what each of a trader's model calls in a period cost."""
    found = connection.execute(f"SELECT {_CHARGE} {_IN_PERIOD} AND {_OWN}", (trader, start, end))
    return list(map(_charge, found))


def cost_between(connection: Connection, trader: str, start: float = 0, end: float = inf) -> Cost:
    """Return what a trader's decisions and reviews cost, from `start` until before `end`."""
    sql = f"SELECT {_SUMS} {_IN_PERIOD} AND {_OWN}"
    return _cost(*connection.execute(sql, (trader, start, end)).fetchone())


def costs_between(connection: Connection, start: float, end: float) -> dict[str, Cost]:
    """Return the costs of a period by owner, as the budget counts them."""
    sql = f"SELECT trader, purpose, {_SUMS} {_IN_PERIOD} GROUP BY purpose"
    traders = PORTFOLIO, *distinct(connection, "attempts", "trader")
    return _added(
        {}, (row for key in traders for row in connection.execute(sql, (key, start, end)))
    )


def total_costs(connection: Connection) -> dict[str, Cost]:
    """Return the costs of all time by owner."""
    last, costs = _checkpoint(connection)
    sql = f"SELECT trader, purpose, {_SUMS} {_AFTER} AND {_BILLED} GROUP BY trader, purpose"
    return _added(costs, connection.execute(sql, (last,)))


def checkpoint_costs(connection: Connection) -> None:
    """Store the totals, so that a start adds up only the calls since."""
    (last,) = connection.execute("SELECT coalesce(max(id), 0) FROM attempts").fetchone()
    if last - _checkpoint(connection).last >= CHECKPOINT_AFTER:
        write_all(connection, [TOTALS.record(Totals(last, total_costs(connection)))])


def last_call_before(connection: Connection, moment: float) -> int | None:
    """Return when the last model call before a moment was made."""
    sql = "SELECT time FROM attempts WHERE time < ? ORDER BY id DESC LIMIT 1"
    return next((time for (time,) in connection.execute(sql, (moment,))), None)


def _checkpoint(connection: Connection) -> Totals:
    return stored(connection, TOTALS).get(PORTFOLIO) or Totals(0, {})


def _added(before: dict[str, Cost], groups: Iterable[codec.Columns]) -> dict[str, Cost]:
    costs = defaultdict(Cost, before)
    for trader, purpose, *sums in groups:
        for owner in owners_of(trader, purpose):
            costs[owner] += _cost(*sums)
    return dict(costs)


def _charge(columns: codec.Columns) -> Charge:
    trader, time, usd, estimated, replied = columns
    return Charge(trader, time, usd and Decimal(usd), bool(estimated), bool(replied))


def _cost(
    units: int | None, calls: int, unknown: int, estimated: int | None, failures: int
) -> Cost:
    return Cost(Decimal(units or 0).scaleb(-12), calls, unknown, bool(estimated), failures)
