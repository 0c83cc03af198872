"""Tells the user what a removed portfolio leaves behind."""

from pathlib import Path

from homeassistant.components import persistent_notification
from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant

from ..common.paths import database_path
from ..common.problems import as_text
from ..common.venue import is_live
from ..const import DOMAIN
from ..engine.books.checkpoint import saved_books
from ..engine.core.errors import JournalError
from ..engine.core.market import coin_of
from ..engine.core.money import plain
from ..engine.core.ports import Saved
from ..engine.store import reads
from ..engine.store.copies import opened
from ..engine.trading.state.trader import Role
from ..texts import async_texts


async def async_say_farewell(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Say where the database is, and what still rests at the exchange. It sends nothing there."""
    texts = await async_texts(hass, "common")

    def say(key: str, **placeholders: str) -> str:
        return texts[f"removed_{key}"].format_map(placeholders)

    path = database_path(hass, entry.entry_id)
    saved = await hass.async_add_executor_job(_read, path)
    parts = [say("kept" if saved else "unreadable", path=str(path))]
    if is_live(entry) and saved is None:
        parts.append(say("unknown"))
    elif is_live(entry) and saved:
        books = saved_books(Role.BRAIN, saved)
        coins = [f"{plain(volume)} {coin_of(pair)}" for pair, volume in books.volumes.items()]
        orders = [
            f"- {order.venue_id or order.client_id}: {order.kind} {order.side}"
            f" {plain(order.volume)} {order.pair} @ {plain(order.price)}"
            for order in saved.orders
            if order.trader == Role.BRAIN
        ]
        parts.append(say("coins" if coins else "no_coins", coins=as_text(", ".join(coins))))
        parts.append(say("orders" if orders else "no_orders", orders=as_text("\n".join(orders))))
    title, message = say("title", name=entry.title), "\n\n".join(parts)
    persistent_notification.async_create(hass, message, title, f"{DOMAIN}_{entry.entry_id}_removed")


def _read(path: Path) -> Saved | None:
    try:
        with opened(path) as connection:
            return reads.saved(connection)
    except JournalError:
        return None
