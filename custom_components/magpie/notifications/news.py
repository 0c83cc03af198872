"""Puts what the brain did into words, for notifications, the event entity and the logbook.

To announce another event, add a function under `@_activity` here, and its type's name to the
activity entity in the translations.
"""

from collections.abc import Callable, Collection
from decimal import Decimal
from operator import attrgetter
from typing import Any, NamedTuple

from homeassistant.core import HomeAssistant
from homeassistant.util.signal_type import SignalTypeFormat

from ..engine.accounting.round_trips import sale_profit
from ..engine.analytics.diary import row_view
from ..engine.analytics.skill import verdict_sentence
from ..engine.analytics.state import trader_names
from ..engine.model.events import (
    Auditioned,
    DriftBooked,
    EdgeFound,
    Event,
    Halted,
    OrdersReplayed,
    Paused,
    Released,
    Resumed,
    Reviewed,
    Skimmed,
    ToppedUp,
    UniverseChanged,
    Unpaused,
    WeekSummarised,
)
from ..engine.model.json import Encoder, Json
from ..engine.model.market import coin_of
from ..engine.model.money import plain
from ..engine.model.orders import Side
from ..engine.model.outcomes import SLOT_OUTCOMES, Cause, Origin, Outcome
from ..engine.model.records import DiaryRow
from ..engine.model.state import StateStore
from ..engine.model.text import quoted
from ..engine.trading.schedule import TraderSchedule
from ..helpers import cached_texts
from .message import Message, MessageKind, counted, spoken

EVENT_LOGBOOK = "magpie_logbook_entry"
PROBLEM = "problem"
PROBLEM_CLEARED = "problem_cleared"
MAX_TEXT = 1_500
SOURCES = {"live": "in the daily ranking", "audition": "in its audition"}

# The fields of a payload that may hold a model's or a service's words.
_FREE_TEXT = frozenset({"reason", "message", "lessons", "text", "model"})
_RESULT = attrgetter("outcome", "cause", "side", "pair")
_ORIGINS = {
    Origin.STOP: "Stop fired",
    Origin.TAKE_PROFIT: "Profit taken",
    Origin.FORCED_SALE: "Forced sale",
    Origin.LIQUIDATION: "Liquidation",
    Origin.MANUAL: "Manual sale",
    Origin.PROBE: "Probe",
}
_WITHOUT_TRADE: dict[Outcome | None, str] = {
    Outcome.HELD: "chose to wait",
    Outcome.UNFILLED: "placed an order that did not fill",
    Outcome.REJECTED: "asked for a trade that breaks a rule",
    Outcome.BLOCKED: "was blocked",
    Outcome.FAILED: "could not act",
    Outcome.OBSERVED: "decided, and by design sent nothing",
    None: "has an order that is not settled yet",
}


class News(NamedTuple):
    """`type` is the event's and `data` its payload. Without a `kind` no notification is sent."""

    type: str
    kind: MessageKind | None
    message: Message
    data: Json


# By entry id.
SIGNAL_NEWS: SignalTypeFormat[News] = SignalTypeFormat("magpie_news_{}")


class Wording:
    """Words one portfolio's amounts, causes and diary rows."""

    def __init__(self, hass: HomeAssistant, currency: str) -> None:
        self._hass = hass
        self._currency = currency

    def cash(self, amount: Decimal | None, sign: str = "") -> str:
        """Write an amount to the cent, with a `sign` of "+" also when it is positive."""
        return "unknown" if amount is None else f"{amount:{sign}z,.2f} {self._currency}"

    def price(self, price: Decimal) -> str:
        """Write a price, keeping the digits of a coin that costs next to nothing."""
        return f"{price:,.{max(2, 3 - price.adjusted())}f} {self._currency}"

    def cause(self, cause: Cause) -> str:
        """Say why a slot ended as it did, as the end of a sentence."""
        words = cached_texts(self._hass, "selector.cause.options").get(cause) or spoken(cause)
        return words if words.startswith("Magpie") else words[0].lower() + words[1:]

    def row(self, row: DiaryRow, quote_length: int = 500) -> Message:
        """Word a diary row."""
        if row.outcome is Outcome.SWITCHED:
            return Message("Switched", quoted(row.message))
        sleeve = spoken(row.sleeve)
        if (fill := row.fill) and row.pair:
            verb, coin = "Bought" if row.side is Side.BUY else "Sold", coin_of(row.pair)
            lead = f"{_ORIGINS[row.origin]}. " if row.origin in _ORIGINS else ""
            headline = f"{lead}{verb} {coin}"
            brief = (
                f"{lead}{verb} {plain(fill.volume)} {coin} at {self.price(fill.rounded_price)}"
                f" for {self.cash(fill.cost)} ({sleeve}, fee {self.cash(fill.fee)})."
            )
            if (profit := sale_profit(row)) is not None:
                headline += f", {self.cash(profit, '+')}"
                brief += f" Profit after fees: {self.cash(profit, '+')}."
        else:
            headline = (row.outcome or "working").capitalize()
            what = _WITHOUT_TRADE.get(row.outcome) or f"missed {counted(row.count, 'slot')}"
            why = f": {self.cause(row.cause)}" if row.cause else ""
            brief = f"The {sleeve} sleeve {what}{why}."
            if row.origin is Origin.MANUAL:
                brief = f"A manual sale in the {sleeve} sleeve did not go through{why}."
        if not row.reason:
            return Message(headline, brief)
        return Message(headline, brief, [f'{brief} Reason: "{quoted(row.reason, quote_length)}"'])


class NewsWriter:
    """Turns a portfolio's events into news. Arms are silent."""

    def __init__(
        self, brain: str, schedule: TraderSchedule, state: StateStore, wording: Wording
    ) -> None:
        self._brain = brain
        self._schedule = schedule
        self._state = state
        self._wording = wording

    def news_of(self, event: Event) -> News | None:
        """Return the news in an event, if it has any."""
        if getattr(event, "trader", self._brain) != self._brain:
            return None
        if isinstance(event, DiaryRow):
            # The halt and the pause have events of their own.
            silent = event.outcome is Outcome.SWITCHED or self._repeats(event)
            return None if silent else self._row_news(event)
        if isinstance(event, Auditioned) and not verdict_sentence(
            event.beats_chance, event.pays_fees
        ):
            return None
        if activity := _ACTIVITIES.get(type(event)):
            data = _made_inert(
                activity.encoder.encode(event), _FREE_TEXT.difference(activity.verbatim)
            )
            return News(activity.name, activity.kind, activity.word(event, self._wording), data)
        return None

    def _row_news(self, row: DiaryRow) -> News:
        kind = None
        if row.outcome is Outcome.TRADED:
            exited = row.origin in (Origin.STOP, Origin.TAKE_PROFIT)
            kind = MessageKind.STOPS if exited else MessageKind.TRADES
        data = row_view(row, trader_names(self._state))
        # It can outgrow what the recorder keeps of an event.
        del data["detail"]
        return News(str(row.outcome), kind, self._wording.row(row), _made_inert(data, _FREE_TEXT))

    def _repeats(self, row: DiaryRow) -> bool:
        """Say whether a brisk sleeve ended as it did the time before, without a trade."""
        schedule = self._schedule.sleeves.get(row.sleeve)
        if row.fill or not (schedule and schedule.sleeve.cadence and schedule.sleeve.cadence.brisk):
            return False
        if row.count > 1 and row.outcome is Outcome.BLOCKED:
            return True
        earlier = [other for other in schedule.recent if other.id < row.id][-1:]
        return list(map(_RESULT, earlier)) == [_RESULT(row)]


def news_types() -> list[str]:
    """Return every type that the activity entity fires."""
    activities = (activity.name for activity in _ACTIVITIES.values())
    return [*map(str, SLOT_OUTCOMES), *activities, PROBLEM, PROBLEM_CLEARED]


def _made_inert(data: Json, fields: Collection[str]) -> Json:
    """Quote the free text in a payload, which automations pass on to channels of their own."""
    return data | {key: quoted(data[key], MAX_TEXT) for key in fields if data.get(key)}


type _Word[E] = Callable[[E, Wording], Message]


class _Activity(NamedTuple):
    name: str
    kind: MessageKind | None
    word: _Word[Any]
    encoder: Encoder[Any]
    verbatim: Collection[str]


_ACTIVITIES: dict[type, _Activity] = {}


def _activity[E](
    event: type[E], name: str, kind: MessageKind | None, verbatim: Collection[str] = ()
) -> Callable[[_Word[E]], _Word[E]]:
    """Register the wording of an event, which fires as `name` with its fields as the payload.

    `verbatim` names the fields that look like free text, but are Magpie's own identifiers.
    """

    def register(word: _Word[E]) -> _Word[E]:
        _ACTIVITIES[event] = _Activity(name, kind, word, Encoder(event), verbatim)
        return word

    return register


@_activity(ToppedUp, "top_up", MessageKind.TOP_UPS)
def _topped_up(event: ToppedUp, wording: Wording) -> Message:
    return Message("Topped up", f"{wording.cash(event.amount)} was added to the books.")


@_activity(Released, "release", MessageKind.TOP_UPS)
def _released(event: Released, wording: Wording) -> Message:
    return Message("Released", f"{wording.cash(event.amount)} was taken out of the books.")


@_activity(Skimmed, "skim", MessageKind.TOP_UPS)
def _skimmed(event: Skimmed, wording: Wording) -> Message:
    amount, sleeve = wording.cash(event.amount), spoken(event.sleeve)
    return Message("Skimmed", f"{amount} of the {sleeve} sleeve's profit went to the vault.")


@_activity(Halted, "halted", MessageKind.HALTS, verbatim={"reason"})
def _halted(event: Halted, wording: Wording) -> Message:
    if event.reason == "unknown_orders":
        why = "The exchange has orders that the books do not know."
        return Message("Halted", f"Trading is halted until the repair is done. {why}")
    why = "" if event.reason == "user" else f" ({spoken(event.reason)})"
    return Message("Halted", f"Trading is halted{why}. An admin can resume it.")


@_activity(Resumed, "resumed", MessageKind.HALTS)
def _resumed(event: Resumed, wording: Wording) -> Message:
    return Message("Resumed", "Trading has resumed.")


@_activity(Paused, "paused", MessageKind.HALTS, verbatim={"reason"})
def _paused(event: Paused, wording: Wording) -> Message:
    return Message("Paused", "Buying is paused, and sales carry on. An admin can unpause it.")


@_activity(Unpaused, "unpaused", MessageKind.HALTS)
def _unpaused(event: Unpaused, wording: Wording) -> Message:
    return Message("Unpaused", "Buying is no longer paused.")


@_activity(OrdersReplayed, "replayed", MessageKind.HALTS)
def _orders_replayed(event: OrdersReplayed, wording: Wording) -> Message:
    orders = counted(event.orders, "order")
    return Message("Replayed", f"The books took in {orders}. Trading is still halted.")


@_activity(DriftBooked, "drift", None)
def _drift_booked(event: DriftBooked, wording: Wording) -> Message:
    amounts = " and ".join(f"{plain(amount)} {asset}" for asset, amount in event.amounts.items())
    return Message("Rounding", f"Rounding of {amounts} was booked, to match the exchange.")


@_activity(UniverseChanged, "universe", MessageKind.UNIVERSE)
def _universe_changed(event: UniverseChanged, wording: Wording) -> Message:
    groups = {
        "Added": event.added,
        "Removed": event.removed,
        "Held, and can only be sold": event.sell_only,
    }
    changes = (
        f"{label}: {', '.join(map(coin_of, pairs))}." for label, pairs in groups.items() if pairs
    )
    return Message("Coins changed", " ".join(["The list of coins changed.", *changes]))


@_activity(Reviewed, "review", MessageKind.REVIEW)
def _reviewed(event: Reviewed, wording: Wording) -> Message:
    if event.ok:
        return _with_quotation("Review", "The review wrote a new lessons note.", event.lessons)
    why = event.message or (event.cause and wording.cause(event.cause))
    brief = "The review failed, so the old lessons note was kept."
    return _with_quotation("Review failed", brief, why)


@_activity(WeekSummarised, "summary", MessageKind.REVIEW)
def _week_summarised(event: WeekSummarised, wording: Wording) -> Message:
    return _with_quotation("Weekly summary", "The council summed up its week.", event.text)


@_activity(Auditioned, "audition", MessageKind.REVIEW)
def _auditioned(event: Auditioned, wording: Wording) -> Message:
    return _verdict(event, "audition")


@_activity(EdgeFound, "edge", MessageKind.REVIEW)
def _edge_found(event: EdgeFound, wording: Wording) -> Message:
    return _verdict(event, "live")


def _verdict(event: Auditioned | EdgeFound, source: str) -> Message:
    words = verdict_sentence(event.beats_chance, event.pays_fees)
    return Message("Skill", f"{quoted(event.model, 60)}, {SOURCES[source]}: {words}.")


def _with_quotation(headline: str, brief: str, words: str | None) -> Message:
    lengths = MAX_TEXT, MAX_TEXT // 2
    fuller = [f'{brief} "{quoted(words, length)}"' for length in lengths] if words else []
    return Message(headline, brief, fuller)
