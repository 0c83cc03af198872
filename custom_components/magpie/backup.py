"""Nightly copies of the database, and hooks for Home Assistant's own backups."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from homeassistant.core import HomeAssistant, callback
from homeassistant.util import dt as dt_util

from .engine.core.errors import JournalError
from .engine.core.events import Problem
from .engine.store import backups
from .paths import folder
from .runtime import Runtime, loaded_runtimes
from .scheduler import async_daily


@callback
def async_set_up_backups(runtime: Runtime) -> None:
    """Back up every night."""
    async_daily(runtime, partial(async_back_up, runtime), 4, 20)


async def async_back_up(runtime: Runtime) -> Path:
    """Write a copy of the database, and return its path. Raises JournalError."""
    portfolio, stamp = runtime.portfolio, f"{dt_util.utcnow():%Y%m%d-%H%M%S}"
    target = folder(runtime.hass, "backups")
    try:
        path = await runtime.database.read(backups.back_up, target, runtime.entry.entry_id, stamp)
    except JournalError as error:
        if error.kind == "database_corrupt":
            portfolio.keeper.report(error)
        else:
            failure = Problem("backup_failed", {"error": str(error)}, repair=True)
            portfolio.problems.report("backup", failure)
        raise
    portfolio.problems.report("backup")
    return path


async def async_pre_backup(hass: HomeAssistant) -> None:
    """Make the databases safe to copy. An error here would fail the user's whole backup."""
    for runtime in loaded_runtimes(hass):
        with suppress(JournalError):
            await runtime.database.read(backups.freeze)


async def async_post_backup(hass: HomeAssistant) -> None:
    """Let the databases tidy their logs again."""
    for runtime in loaded_runtimes(hass):
        with suppress(JournalError):
            await runtime.database.read(backups.thaw)
