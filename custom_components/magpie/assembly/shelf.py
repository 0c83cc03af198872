"""Keeps the last good version of each strategy file, for the day that the file breaks."""

from contextlib import suppress
from typing import Any, Self

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant
from homeassistant.helpers.storage import Store
from homeassistant.util import slugify
import probatio

from ..const import CONF_STRATEGY, DOMAIN
from ..engine.core.errors import RefusalError
from ..engine.core.events import Problem
from ..engine.llm.switchboard import Switchboard
from ..engine.strategies.schema import validate
from ..engine.strategies.strategy import Strategy
from .entrants import async_find_strategy, check_pairs, refusal_text

# How the keys end whose values are durations.
_DURATIONS = ("every", "horizon", "cooldown", "timeframe")


class Shelf:
    """The strategy files of one portfolio, each as it last ran.

    They are kept beside the config entry and not in the database: a feed's address may hold a key.
    """

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry, board: Switchboard) -> None:
        self.problems: list[Problem] = []
        self._hass = hass
        self._entry = entry
        self._board = board
        self._store = shelf_store(hass, entry)
        self._kept: dict[str, Any] = {}
        self._found: dict[str, Strategy] = {}

    @classmethod
    async def async_open(cls, hass: HomeAssistant, entry: ConfigEntry, board: Switchboard) -> Self:
        """Read what was kept."""
        self = cls(hass, entry, board)
        self._kept = await self._store.async_load() or {}
        return self

    async def async_find(self, name: str) -> Strategy:
        """Return a strategy, or its last good version. With neither, raises RefusalError."""
        if name not in self._found:
            self._found[name] = await self._async_read(name)
        return self._found[name]

    async def async_save(self) -> None:
        """Keep the files that are in use, now that the portfolio has opened with them."""
        files = {name: found.document for name, found in self._found.items() if "." in name}
        if files != self._kept:
            await self._store.async_save(files)

    async def _async_read(self, name: str) -> Strategy:
        try:
            strategy = await async_find_strategy(self._hass, name)
            if name in self._kept and strategy.document != self._kept[name]:
                self._check(strategy)
        except RefusalError as error:
            # A later release may no longer accept what an earlier one kept.
            with suppress(KeyError, probatio.Invalid):
                last = await self._hass.async_add_executor_job(validate, self._kept[name])
                texts = {"file": name, "error": refusal_text(error)}
                arm = name != self._entry.options[CONF_STRATEGY]
                broken = Problem("strategy_broken", texts, slugify(name), repair=True, arm=arm)
                self.problems.append(broken)
                return last
            raise
        return strategy

    def _check(self, strategy: Strategy) -> None:
        """Refuse an edit that names none of the portfolio's coins, or a provider that it lacks."""
        check_pairs(self._entry, strategy)
        if provider := next(iter(self._board.connections), None):
            strategy.build_decider(self._board.models(provider, "any"))


def shelf_store(hass: HomeAssistant, entry: ConfigEntry) -> Store[dict[str, Any]]:
    """Return where a portfolio keeps its strategies."""
    key = f"{DOMAIN}.{entry.entry_id}.strategies"
    return _ShelfStore(hass, 1, key, private=True, atomic_writes=True, minor_version=2)


class _ShelfStore(Store[dict[str, Any]]):
    async def _async_migrate_func(
        self, old_major_version: int, old_minor_version: int, old_data: dict[str, Any]
    ) -> dict[str, Any]:
        return {name: _as_it_ran(document) for name, document in old_data.items()}


def _as_it_ran(value: Any, key: str = "") -> Any:
    """Write a duration such as `15M`, which is now refused, as the minutes that it was."""
    if isinstance(value, dict):
        return {name: _as_it_ran(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_as_it_ran(each) for each in value]
    return value.replace("M", "m") if key.endswith(_DURATIONS) else value
