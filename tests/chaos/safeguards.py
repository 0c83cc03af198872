"""Safeguards that can be taken out, to show that the audit notices."""

from unittest.mock import patch

from custom_components.magpie.engine.adapters.kraken import orders
from custom_components.magpie.engine.adapters.kraken.venue import KrakenVenue
from custom_components.magpie.engine.data.quote_check import QuoteCheck
from custom_components.magpie.engine.execution.reconciliation.guard import Findings
from custom_components.magpie.engine.model.errors import VenueError, VenueRefusalError
from custom_components.magpie.engine.model.orders import OrderStatusReport, OrderType
from custom_components.magpie.engine.risk.halt import Pause, RestoreCheck

from .host import Host

_place, _cancel, _look_up = KrakenVenue.place, KrakenVenue.cancel, KrakenVenue.look_up
_repair = Host.repair


async def _resend_blindly(venue, order, check):
    try:
        return await _place(venue, order, check)
    except VenueError:
        return await _place(venue, order, check)


async def _take_silence_for_no(venue, order, check):
    try:
        return await _place(venue, order, check)
    except VenueError as error:
        raise VenueRefusalError(str(error)) from None


def _trusting_cancels():
    assumed = set()

    async def cancel(venue, order):
        assumed.add(order.client_id)
        await _cancel(venue, order)

    async def look_up(venue, order):
        if order.kind is OrderType.STOP and order.client_id in assumed:
            return OrderStatusReport(order.venue_id, closed=True)
        return await _look_up(venue, order)

    return patch.multiple(KrakenVenue, cancel=cancel, look_up=look_up)


def _stated_figures():
    return patch.multiple(orders, settled=lambda *_: None, LIST_LAG=-60)


async def _believe_anything(check, quotes, *_):
    return quotes


async def _save_nothing(pause):
    pass


async def _repair_unasked(host, confirmed):
    await _repair(host, lambda: None)


# Each gives a context in which the safeguard is gone.
WITHOUT = {
    "send-once": lambda: patch.object(KrakenVenue, "place", _resend_blindly),
    "look-up": lambda: patch.object(KrakenVenue, "place", _take_silence_for_no),
    "ledger": _stated_figures,
    "confirmed-cancel": _trusting_cancels,
    "reconciliation": lambda: patch.object(Findings, "denial", lambda *_: None),
    "confirmed-rebuild": lambda: patch.object(Host, "repair", _repair_unasked),
    "confirmation": lambda: patch.object(RestoreCheck, "confirmed", True),
    "location": lambda: patch.object(Host, "location", None),
    "stored-pause": lambda: patch.object(Pause, "save", _save_nothing),
    "quote-check": lambda: patch.object(QuoteCheck, "believed", _believe_anything),
}
