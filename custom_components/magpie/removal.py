"""Tells the user what a removed portfolio leaves behind."""

from pathlib import Path

from homeassistant.components import persistent_notification
from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.helpers import issue_registry as ir

from .const import CONF_TAG, DOMAIN
from .engine.accounting.books import saved_books
from .engine.accounting.trader import Role
from .engine.adapters.sqlite import reads
from .engine.adapters.sqlite.files import opened
from .engine.model.errors import JournalError
from .engine.model.market import coin_of
from .engine.model.money import plain
from .engine.model.ports import Saved
from .engine.model.text import escape_markdown
from .helpers import async_texts, venue_of
from .storage import database_path

LEFT_AT_EXCHANGE = "left_at_exchange"


async def async_show_removal_notice(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Say where the database is, and what still rests at the exchange. It sends nothing there."""
    texts = await async_texts(hass, "common")

    def say(key: str, **placeholders: str) -> str:
        return texts[f"removed_{key}"].format_map(placeholders)

    path = database_path(hass, entry.entry_id)
    saved = await hass.async_add_executor_job(_read, path)
    parts = [say("kept" if saved else "unreadable", path=str(path))]
    left_something = venue_of(entry).real_money and saved is None
    if left_something:
        parts.append(say("unknown"))
    elif venue_of(entry).real_money and saved:
        books = saved_books(Role.BRAIN, saved)
        coins = [f"{plain(volume)} {coin_of(pair)}" for pair, volume in books.volumes.items()]
        orders = [
            f"- {order.venue_id or order.client_id}: {order.kind} {order.side}"
            f" {plain(order.volume)} {order.pair} @ {plain(order.price)}"
            for order in saved.orders
            if order.trader == Role.BRAIN
        ]
        left_something = bool(coins or orders)
        parts.append(say("coins" if coins else "no_coins", coins=escape_markdown(", ".join(coins))))
        parts.append(
            say("orders" if orders else "no_orders", orders=escape_markdown("\n".join(orders)))
        )
    title, message = say("title", name=entry.title), "\n\n".join(parts)
    persistent_notification.async_create(hass, message, title, f"{DOMAIN}_{entry.entry_id}_removed")
    if left_something:
        # Unlike the notification, it outlasts a restart.
        ir.async_create_issue(
            hass,
            DOMAIN,
            _issue_id(entry),
            data={"kind": LEFT_AT_EXCHANGE},
            is_fixable=True,
            is_persistent=True,
            severity=ir.IssueSeverity.WARNING,
            translation_key=LEFT_AT_EXCHANGE,
            translation_placeholders={"name": entry.title, "left": message},
        )


def async_clear_removal_repair(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Drop the repair about what was left, now that this entry runs the same books."""
    ir.async_delete_issue(hass, DOMAIN, _issue_id(entry))


def _issue_id(entry: ConfigEntry) -> str:
    return f"{LEFT_AT_EXCHANGE}_{entry.data.get(CONF_TAG, entry.entry_id)}"


def _read(path: Path) -> Saved | None:
    try:
        with opened(path) as connection:
            return reads.saved(connection)
    except JournalError:
        return None
