"""Puts what the brain did into words, for notifications, the event entity and the logbook."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from decimal import Decimal
from operator import attrgetter
from typing import Any, NamedTuple

from homeassistant.util.signal_type import SignalTypeFormat

from ..engine.analytics.diary import row_view
from ..engine.analytics.state import trader_names
from ..engine.kernel import Portfolio
from ..engine.model.events import (
    DriftBooked,
    Event,
    Halted,
    OrdersReplayed,
    Released,
    Resumed,
    Reviewed,
    Skimmed,
    ToppedUp,
    UniverseChanged,
    WeekSummarised,
)
from ..engine.model.json import Json
from ..engine.model.market import coin_of
from ..engine.model.money import plain
from ..engine.model.orders import Side
from ..engine.model.outcomes import Cause, Origin, Outcome
from ..engine.model.records import DiaryRow
from .message import Message, MessageKind
from .text import cash, counted, price, quoted, spoken

EVENT_LOGBOOK = "magpie_logbook_entry"
MAX_TEXT = 1_500


class News(NamedTuple):
    """`type` is the event's and `data` its payload. Without a `kind` no notification is sent."""

    type: str
    kind: MessageKind | None
    message: Message
    data: Json


# By entry id.
SIGNAL_NEWS: SignalTypeFormat[News] = SignalTypeFormat("magpie_news_{}")

_GIST = attrgetter("outcome", "cause", "side", "pair")
_ORIGINS = {
    Origin.STOP: "Stop fired",
    Origin.TAKE_PROFIT: "Profit taken",
    Origin.FORCED_SALE: "Forced sale",
    Origin.LIQUIDATION: "Liquidation",
    Origin.PROBE: "Probe",
}
_WITHOUT_TRADE = {
    Outcome.HELD: "chose to wait",
    Outcome.UNFILLED: "placed an order that did not fill",
    Outcome.REJECTED: "asked for a trade that breaks a rule",
    Outcome.BLOCKED: "was blocked",
    Outcome.FAILED: "could not act",
    Outcome.OBSERVED: "decided, and by design sent nothing",
}
_CAUSES = {
    Cause.BAD_KEY: "the provider refused the key",
    Cause.UNAVAILABLE: "the model could not be reached",
    Cause.TIMEOUT: "the model took too long",
    Cause.REFUSED: "the model refused to answer",
    Cause.TRUNCATED: "the answer was cut off",
    Cause.MALFORMED: "the answer made no sense",
    Cause.BUDGET: "the AI budget allows no more calls",
    Cause.EMPTY_SLEEVE: "a sleeve had nothing to trade with",
    Cause.NOT_REACHED: "the price did not reach the order",
    Cause.INTERRUPTED: "cut short by a restart or a change of settings",
    Cause.NOT_RUNNING: "Magpie was not running",
    Cause.STORAGE: "the database could not be written",
    Cause.LATE: "Magpie was too late",
}


def news_of(portfolio: Portfolio, event: Event) -> News | None:
    """Return the news in an event, if it has any. Arms are silent."""
    brain, currency = portfolio.brain.id, portfolio.setup.currency
    match event:
        case DiaryRow(trader=trader) if trader == brain and not _repeats(portfolio, event):
            row = row_view(event, trader_names(portfolio.state))
            # It can outgrow what the recorder keeps of an event.
            del row["detail"]
            return News(str(event.outcome), _kind(event), row_message(row, currency), _safe(row))
        case _ if type(event) in ACTIVITIES and getattr(event, "trader", brain) == brain:
            name, kind, word = ACTIVITIES[type(event)]
            data = _payload(event)
            return News(name, kind, word(data, currency), _safe(data))
    return None


def _payload(event: Any) -> Json:
    def written(value: object) -> object:
        if isinstance(value, dict):
            return {key: written(item) for key, item in value.items()}
        return plain(value) if isinstance(value, Decimal) else value

    return {key: written(value) for key, value in asdict(event).items()}


def cause_in_words(cause: Cause) -> str:
    """Say why a slot ended as it did."""
    return _CAUSES.get(cause) or spoken(cause)


def row_message(row: Json, currency: str, quote_length: int = 500) -> Message:
    """Word a diary row, as `row_view` gives it."""
    sleeve = spoken(row["sleeve"])
    if fill := row["fill"]:
        verb, coin = "Bought" if row["action"] == Side.BUY else "Sold", coin_of(row["pair"])
        lead = f"{_ORIGINS[row['origin']]}. " if row["origin"] in _ORIGINS else ""
        headline = f"{lead}{verb} {coin}"
        brief = (
            f"{lead}{verb} {fill['volume']} {coin} at {price(fill['price'], currency)}"
            f" for {cash(fill['cost'], currency)} ({sleeve}, fee {cash(fill['fee'], currency)})."
        )
    else:
        headline = row["outcome"].capitalize()
        what = _WITHOUT_TRADE.get(row["outcome"]) or f"missed {counted(row['count'], 'slot')}"
        why = f": {cause_in_words(row['cause'])}" if row["cause"] else ""
        brief = f"The {sleeve} sleeve {what}{why}."
    if not row["reason"]:
        return Message(headline, brief)
    return Message(headline, brief, [f'{brief} Reason: "{quoted(row["reason"], quote_length)}"'])


def _repeats(portfolio: Portfolio, row: DiaryRow) -> bool:
    """Say whether a brisk sleeve ended as it did the time before, without a trade."""
    schedule = portfolio.schedules[row.trader].sleeves.get(row.sleeve)
    if row.fill or not (schedule and schedule.sleeve.cadence and schedule.sleeve.cadence.brisk):
        return False
    if row.count > 1 and row.outcome is Outcome.BLOCKED:
        return True
    earlier = [other for other in schedule.recent if other.id < row.id][-1:]
    return list(map(_GIST, earlier)) == [_GIST(row)]


def _kind(row: DiaryRow) -> MessageKind | None:
    if row.outcome is not Outcome.TRADED:
        return None
    return (
        MessageKind.STOPS if row.origin in (Origin.STOP, Origin.TAKE_PROFIT) else MessageKind.TRADES
    )


def _safe(data: Mapping[str, Any]) -> Json:
    """Automations pass a payload on to channels of their own."""
    free_text = data.keys() & {"reason", "message", "lessons", "text", "model"}
    return {**data, **{key: quoted(data[key], MAX_TEXT) for key in free_text if data[key]}}


def _top_up(data: Mapping[str, Any], currency: str) -> Message:
    return Message("Topped up", f"{cash(data['amount'], currency)} was added to the books.")


def _release(data: Mapping[str, Any], currency: str) -> Message:
    return Message("Released", f"{cash(data['amount'], currency)} was taken out of the books.")


def _skim(data: Mapping[str, Any], currency: str) -> Message:
    amount, sleeve = cash(data["amount"], currency), spoken(data["sleeve"])
    return Message("Skimmed", f"{amount} of the {sleeve} sleeve's profit went to the vault.")


def _halted(data: Mapping[str, Any], currency: str) -> Message:
    if data["reason"] == "unknown_orders":
        why = "The exchange has orders that the books do not know."
        return Message("Halted", f"Trading is halted until the repair is done. {why}")
    why = "" if data["reason"] == "user" else f" ({spoken(data['reason'])})"
    return Message("Halted", f"Trading is halted{why}. An admin can resume it.")


def _resumed(data: Mapping[str, Any], currency: str) -> Message:
    return Message("Resumed", "Trading has resumed.")


def _replayed(data: Mapping[str, Any], currency: str) -> Message:
    orders = counted(data["orders"], "order")
    return Message("Replayed", f"The books took in {orders}. Trading is still halted.")


def _drift(data: Mapping[str, Any], currency: str) -> Message:
    amounts = " and ".join(f"{amount} {asset}" for asset, amount in data["amounts"].items())
    return Message("Rounding", f"Rounding of {amounts} was booked, to match the exchange.")


def _universe(data: Mapping[str, Any], currency: str) -> Message:
    labels = {"added": "Added", "removed": "Removed", "sell_only": "Held, and can only be sold"}
    changes = (
        f"{label}: {', '.join(map(coin_of, data[key]))}."
        for key, label in labels.items()
        if data.get(key)
    )
    return Message("Coins changed", " ".join(["The list of coins changed.", *changes]))


def _review(data: Mapping[str, Any], currency: str) -> Message:
    if data["ok"]:
        return _citing("Review", "The review wrote a new lessons note.", data["lessons"])
    why = data["message"] or cause_in_words(data["cause"])
    return _citing("Review failed", "The review failed, so the old lessons note was kept.", why)


def _summary(data: Mapping[str, Any], currency: str) -> Message:
    return _citing("Weekly summary", "The council summed up its week.", data["text"])


def _citing(headline: str, brief: str, words: str) -> Message:
    lengths = MAX_TEXT, MAX_TEXT // 2
    return Message(headline, brief, [f'{brief} "{quoted(words, length)}"' for length in lengths])


ACTIVITIES: dict[
    type, tuple[str, MessageKind | None, Callable[[Mapping[str, Any], str], Message]]
] = {
    ToppedUp: ("top_up", MessageKind.TOP_UPS, _top_up),
    Released: ("release", MessageKind.TOP_UPS, _release),
    Skimmed: ("skim", MessageKind.TOP_UPS, _skim),
    Halted: ("halted", MessageKind.HALTS, _halted),
    Resumed: ("resumed", MessageKind.HALTS, _resumed),
    OrdersReplayed: ("replayed", MessageKind.HALTS, _replayed),
    DriftBooked: ("drift", None, _drift),
    UniverseChanged: ("universe", MessageKind.UNIVERSE, _universe),
    Reviewed: ("review", MessageKind.REVIEW, _review),
    WeekSummarised: ("summary", MessageKind.REVIEW, _summary),
}
NEWS_TYPES = [
    *map(str, Outcome),
    *(name for name, _, _ in ACTIVITIES.values()),
    "problem",
    "problem_cleared",
]
