"""Nightly copies of the database, and hooks for Home Assistant's own backups."""

from contextlib import suppress
from pathlib import Path

from homeassistant.core import HomeAssistant, callback
from homeassistant.util.hass_dict import HassKey

from .const import DOMAIN
from .engine.adapters.sqlite import files
from .engine.adapters.sqlite.database import Database
from .engine.adapters.sqlite.marker_files import freeze, thaw
from .engine.model.errors import JournalError
from .engine.model.events import Problem, ProblemChange
from .runtime import Runtime, loaded_runtimes
from .storage import folder, stamp

_BACKING_UP: HassKey[bool] = HassKey(f"{DOMAIN}_backing_up")


async def async_follow_backup(hass: HomeAssistant, database: Database) -> None:
    """Keep a database frozen while Home Assistant makes a backup, and at no other time."""
    # An error here would fail the user's whole backup.
    with suppress(JournalError):
        await database.read(freeze if hass.data.get(_BACKING_UP) else thaw, database.path)


async def async_back_up(runtime: Runtime) -> Path:
    """Write a copy of the database, and return its path. Raises JournalError."""
    portfolio, target = runtime.portfolio, folder(runtime.hass, "backups")
    try:
        path = await runtime.hass.async_add_executor_job(
            files.back_up, runtime.database.path, target, runtime.entry.entry_id, stamp()
        )
    except JournalError as error:
        if error.kind == "database_corrupt":
            portfolio.journal.report(error)
        else:
            failure = Problem("backup_failed", {"error": str(error)}, repair=True)
            portfolio.problems.report("backup", failure)
        raise
    portfolio.problems.report("backup")
    return path


async def async_pre_backup(hass: HomeAssistant) -> None:
    """Make the databases safe to copy."""
    hass.data[_BACKING_UP] = True
    for runtime in loaded_runtimes(hass):
        await async_follow_backup(hass, runtime.database)


async def async_post_backup(hass: HomeAssistant) -> None:
    """Let the databases be originals again, and tidy their logs."""
    hass.data[_BACKING_UP] = False
    for runtime in loaded_runtimes(hass):
        await async_follow_backup(hass, runtime.database)


@callback
def async_rescue_if_deleted(runtime: Runtime) -> None:
    """Copy a database that is deleted in use to the backups, while it can still be read."""
    database, target = runtime.database, folder(runtime.hass, "backups")

    async def rescue() -> None:
        with suppress(JournalError), runtime.portfolio.job_monitor.guard("rescue"):
            if await database.is_detached():
                await database.read(files.rescue, target, runtime.entry.entry_id, stamp())

    @callback
    def on_event(event: ProblemChange) -> None:
        match event:
            case ProblemChange(Problem("database_missing"), began=True):
                runtime.spawn(rescue())

    runtime.on(ProblemChange, on_event)
    runtime.resources.push_async_callback(rescue)
