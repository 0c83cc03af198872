"""Converts records to table rows and back. Columns are in the order of the records' fields."""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import orjson

from ...model.json import Codec
from ...model.ledger import Entry, EntryKind, Flow, Posting, RoundTrip
from ...model.llm import Attempt
from ...model.market import Pair
from ...model.money import plain
from ...model.orders import Fill, Order, OrderStatus, OrderStyle, OrderType, Side
from ...model.outcomes import Cause, Origin, Outcome
from ...model.records import DiaryRow, Standing

# The kind of note that holds a closed trade.
TRADE = "closed_trade"
TRIP = Codec(RoundTrip)

type Columns = Sequence[Any]


def to_json(value: Any) -> str:
    """Write JSON, with amounts as text."""
    return orjson.dumps(value, default=_simplified, option=orjson.OPT_NON_STR_KEYS).decode()


def _simplified(value: Any) -> Any:
    if isinstance(value, Decimal):
        return plain(value)
    if isinstance(value, tuple):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be stored")


def _maybe[T](convert: Callable[[Any], T], value: Any) -> T | None:
    return None if value is None else convert(value)


def _fill(text: str) -> Fill:
    return Fill(*map(Decimal, orjson.loads(text)))


def entry_columns(entry: Entry) -> Columns:
    """Return a ledger row, without its id."""
    flow, growth = map(str, entry.flow) if entry.flow else (None, None)
    trader, time, kind, postings, fee, _, ref, note, _ = entry
    return trader, time, kind, to_json(postings), plain(fee), flow, growth, ref, note


def entry_from(columns: Columns, origin: Origin = Origin.DECISION) -> Entry:
    """Read a whole ledger row. The origin is its order's."""
    _, trader, time, kind, postings, fee, flow, growth, ref, note = columns
    lines = tuple(
        Posting(sleeve, Decimal(cash), Decimal(mark), pair, Decimal(volume), Decimal(cost))
        for sleeve, cash, mark, pair, volume, cost in orjson.loads(postings)
    )
    moved = None if flow is None else Flow(Decimal(flow), Decimal(growth))
    return Entry(trader, time, EntryKind(kind), lines, Decimal(fee), moved, ref, note, origin)


def row_columns(row: DiaryRow) -> Columns:
    """Return a diary row."""
    return (
        *(row.id, row.time, row.trader, row.sleeve, row.slot, row.outcome, row.cause, row.message),
        *(row.origin, row.decision, row.model, row.side, row.pair, row.confidence, row.reason),
        *(_maybe(plain, amount) for amount in (row.price, row.asked, row.allowed)),
        *(_maybe(to_json, row.fill), row.tries, row.retry_at, row.count, row.since),
        *(",".join(row.missing) or None, row.experiment, _maybe(to_json, row.detail)),
    )


def row_from(columns: Columns) -> DiaryRow:
    """Read a whole diary row."""
    row = DiaryRow(*columns)
    return row._replace(
        outcome=_maybe(Outcome, row.outcome),
        cause=_maybe(Cause, row.cause),
        origin=Origin(row.origin),
        side=_maybe(Side, row.side),
        price=_maybe(Decimal, row.price),
        asked=_maybe(Decimal, row.asked),
        allowed=_maybe(Decimal, row.allowed),
        fill=_maybe(_fill, row.fill),
        missing=tuple(str(row.missing).split(",")) if row.missing else (),
        detail=_maybe(orjson.loads, row.detail),
    )


def order_columns(order: Order) -> Columns:
    """Return an orders row."""
    return (
        *(order.client_id, order.trader, order.sleeve, order.pair, order.side, order.kind),
        *(plain(order.volume), plain(order.price), order.placed_at, plain(order.funds)),
        *(order.style, order.origin, order.expires_at, order.row_id, order.status, order.venue_id),
        *(to_json(order.fill), order.closed_at, order.cause, order.remark, order.moved_at),
        order.experiment,
    )


def order_from(columns: Columns) -> Order:
    """Read a whole orders row."""
    client_id, trader, sleeve, pair, side, kind, volume, price, placed_at, funds = columns[:10]
    style, origin, expires_at, row_id, status, venue_id, fill, closed, cause, *rest = columns[10:]
    return Order(
        client_id, trader, sleeve, pair, Side(side), OrderType(kind),
        Decimal(volume), Decimal(price),
        placed_at, Decimal(funds), OrderStyle(style), Origin(origin), expires_at, row_id,
        OrderStatus(status), venue_id, _fill(fill), closed, _maybe(Cause, cause), *rest,
    )  # fmt: skip


def attempt_columns(attempt: Attempt) -> Columns:
    """Return the part of an attempts row from `time` on."""
    return (
        *(attempt.time, attempt.seconds, attempt.provider, attempt.model, attempt.cause),
        *(attempt.input_tokens, attempt.output_tokens, _maybe(plain, attempt.cost_usd)),
        attempt.cost_estimated,
    )


def attempt_from(columns: Columns, texts: Sequence[str]) -> Attempt:
    """Read the part of an attempts row from `time` on."""
    time, seconds, provider, model, cause, tokens_in, tokens_out, cost, estimated = columns
    system, user, reply = texts
    return Attempt(
        time, seconds, provider, model, system, user, reply, _maybe(Cause, cause),
        tokens_in, tokens_out, _maybe(Decimal, cost), bool(estimated),
    )  # fmt: skip


def standing_columns(standing: Standing, pairs: Iterable[Pair]) -> Columns:
    """Return the part of a standings row from `equity` on, with weights in the pairs' order."""
    equity, funded, growth, peak, weights = standing
    return plain(equity), plain(funded), growth, peak, to_json(list(map(weights.get, pairs)))


def standing_from(columns: Columns, pairs: Iterable[Pair]) -> Standing:
    """Read the part of a standings row from `equity` on."""
    equity, funded, growth, peak, weights = columns
    in_order = zip(pairs, orjson.loads(weights), strict=True)
    held = {pair: weight for pair, weight in in_order if weight is not None}
    return Standing(Decimal(equity), Decimal(funded), growth, peak, held)
