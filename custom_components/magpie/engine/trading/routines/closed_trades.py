"""Follows a trader's diary from the buy that opens a position to the sale that closes it."""

from collections.abc import Mapping
from decimal import Decimal
from itertools import takewhile
from typing import Any

from ...core.json import Json
from ...core.money import ZERO, plain, round_down
from ...core.orders import Fill, Side
from ...core.records import Row
from ..state.trader import Trader

# Of what was bought. Less than this is rounding.
_NOTHING_LEFT = Decimal("0.001")
_SUMS = ("bought", "paid", "sold", "received")


def follow(trader: Trader, before: Mapping[str, Any]) -> tuple[Json, list[Json]]:
    """Read on from `before`, an earlier result. Return the new one, and the trades that closed."""
    cursors, positions, closed = dict(before.get("read", {})), dict(before.get("open", {})), []
    for sleeve, desk in trader.desks.items():
        unread = (row for row in desk.recent if row.id > cursors.get(sleeve, 0))
        rows = [row for row in takewhile(lambda row: row.outcome, unread) if row.fill]
        last = {row.pair: row for row in rows}
        for row in rows:
            if not (row.fill and row.pair):
                continue
            key, cursors[sleeve] = f"{sleeve} {row.pair}", row.id
            position = positions[key] = _after(positions.get(key, {}), row, row.fill)
            bought, _, sold, _ = _sums(position)
            # The books have the last word, since a withdrawal takes coins without a row.
            held = trader.books[sleeve].volume(row.pair) if row is last[row.pair] else bought - sold
            if row.side is Side.SELL and held <= max(bought, sold) * _NOTHING_LEFT:
                closed.append(_closed(positions.pop(key), row))
    return {"read": cursors, "open": positions}, closed


def _sums(position: Mapping[str, Any]) -> list[Decimal]:
    return [Decimal(position.get(name, ZERO)) for name in _SUMS]


def _after(position: Mapping[str, Any], row: Row, fill: Fill) -> Json:
    bought, paid, sold, received = _sums(position)
    if row.side is Side.SELL:
        sums = bought, paid, sold + fill.volume, received + fill.cost - fill.fee
    else:
        sums = bought + fill.volume, paid + fill.cost + fill.fee, sold, received
        votes = (row.detail or {}).get("council", {}).get("votes", ())
        said = [f'{v["agent"]}, {v["action"]}: "{v["reason"]}"' for v in votes if v["action"]]
        position = {"opened": row.time, "case": said or [f'"{row.reason}"'], **position}
    return {**position, **dict(zip(_SUMS, map(plain, sums), strict=True))}


def _closed(position: Mapping[str, Any], sale: Row) -> Json:
    bought, paid, sold, received = _sums(position)
    # What coins cost that were bought under an earlier strategy is not known here.
    cost = paid * sold / bought if sold <= bought else None
    return {
        "time": sale.time,
        "pair": sale.pair,
        "opened": position.get("opened"),
        "case": position.get("case", []),
        "exit": f'{sale.origin}: "{sale.reason or sale.message}"',
        "profit": plain(round_down(received - cost)) if cost else None,
        "return_pct": round(float(100 * (received / cost - 1)), 2) if cost else None,
    }
