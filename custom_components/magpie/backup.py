"""Nightly copies of the database, and hooks for Home Assistant's own backups."""

from contextlib import suppress
from pathlib import Path

from homeassistant.core import HomeAssistant, callback
from homeassistant.util.hass_dict import HassKey

from .const import DOMAIN
from .engine.accounting.journal import JournalWriter
from .engine.adapters.sqlite import files
from .engine.adapters.sqlite.database import Database
from .engine.adapters.sqlite.files import IS_COPY, RESTORED_AT
from .engine.kernel import Portfolio
from .engine.model.errors import JournalError
from .engine.model.events import Halted, Problem, ProblemChange, Resumed
from .engine.model.records import PORTFOLIO, State
from .runtime import Runtime, loaded_runtimes
from .storage import folder, stamp

_BACKING_UP: HassKey[bool] = HassKey(f"{DOMAIN}_backing_up")


async def async_check_restored(
    hass: HomeAssistant, portfolio: Portfolio, database: Database
) -> None:
    """Come up halted if the database is itself a backup, and say so until trading resumes."""
    if hass.data.get(_BACKING_UP):
        await _async_freeze(portfolio.journal, database)
    elif portfolio.state.of().raw.get(IS_COPY):
        await portfolio.halt.engage("restored")
        restored = State(PORTFOLIO, RESTORED_AT, portfolio.clock.now())
        await portfolio.journal.write(State(PORTFOLIO, IS_COPY, None), restored)
    if (reason := portfolio.halt.reason) in ("restored", "copied"):
        portfolio.problems.report("restore", Problem(reason, repair=True))
        for kind in (Halted, Resumed):
            portfolio.events.on(kind, lambda _: portfolio.problems.report("restore"))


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
        await _async_freeze(runtime.portfolio.journal, runtime.database)


async def async_post_backup(hass: HomeAssistant) -> None:
    """Let the databases be originals again, and tidy their logs."""
    hass.data[_BACKING_UP] = False
    for runtime in loaded_runtimes(hass):
        with suppress(JournalError):
            await runtime.database.read(files.thaw)
            await runtime.portfolio.journal.write(State(PORTFOLIO, IS_COPY, None))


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


async def _async_freeze(journal: JournalWriter, database: Database) -> None:
    # An error here would fail the user's whole backup.
    with suppress(JournalError):
        await journal.write(State(PORTFOLIO, IS_COPY, True))
    with suppress(JournalError):
        await database.read(files.freeze)
