"""Diagnostics: enough to find a fault, with no key, balance, address or prompt in them."""

from typing import Any

from homeassistant.components.diagnostics import async_redact_data
from homeassistant.core import HomeAssistant

from .engine.adapters.sqlite.diary import DiaryFilter, diary_rows
from .engine.analytics.views import BaseTraderView
from .engine.model.time import iso
from .runtime import MagpieConfigEntry

# A list of what is shown, so that a field added later is hidden until someone decides otherwise.
SHOWN_SETTINGS = {
    *("venue", "currency", "history_days", "pairs", "maker_fee", "taker_fee"),
    *("pinned", "dynamic", "top", "sell_floor", "discovery"),
    *("decider", "strategy", "provider", "model", "deep_model", "max_parallel"),
    *("api", "span", "budget", "fallbacks"),
}
SHOWN_OF_ROWS = ("time", "trader", "sleeve", "slot", "outcome", "cause", "model", "tries", "count")


async def async_get_config_entry_diagnostics(
    hass: HomeAssistant, entry: MagpieConfigEntry
) -> dict[str, Any]:
    """Return an entry's settings, and how its traders are doing."""
    settings = {
        "data": entry.data,
        "options": entry.options,
        **{subentry.subentry_id: subentry.data for subentry in entry.subentries.values()},
    }
    report: dict[str, Any] = {
        "settings": {
            name: async_redact_data(part, part.keys() - SHOWN_SETTINGS)
            for name, part in settings.items()
        }
    }
    if entry in hass.config_entries.async_loaded_entries(entry.domain):
        runtime = entry.runtime_data
        state = runtime.coordinator.data
        rows = await runtime.database.read(diary_rows, DiaryFilter())
        report |= {
            "halted": state.portfolio.halted,
            "paused": state.portfolio.paused,
            "problems": [problem.kind for problem in state.problems],
            "traders": [
                *(_shown(trader, trader.strategy) for trader in state.portfolio.traders),
                *map(_shown, state.portfolio.retired),
            ],
            "diary": [{key: getattr(row, key) for key in SHOWN_OF_ROWS} for row in rows],
        }
    return report


def _shown(trader: BaseTraderView, strategy: str | None = None) -> dict[str, Any]:
    return {
        "role": trader.role,
        "model": trader.model,
        "strategy": strategy,
        "status": trader.status,
        "status_reason": trader.status_reason,
        "joined": iso(trader.joined),
    }
