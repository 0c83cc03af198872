"""Where Magpie keeps its files, and which database holds a portfolio's books."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
import re
from secrets import token_hex
from typing import NamedTuple

from homeassistant.config_entries import ConfigEntry
from homeassistant.const import CONF_CURRENCY, Platform
from homeassistant.core import HomeAssistant
from homeassistant.helpers import entity_registry as er, instance_id
from homeassistant.util import dt as dt_util

from .const import CONF_COPIED, CONF_DATABASE, CONF_SINCE, CONF_STAKE, CONF_TAG, CONF_VENUE, DOMAIN
from .engine.accounting.trader import PROFILE, Profile, Role
from .engine.adapters.sqlite import files
from .engine.adapters.sqlite.database import Database
from .engine.execution.reconciliation.statement import OVERLAP, OwnerBalances
from .engine.kernel import Portfolio
from .engine.model.errors import JournalError, RefusalError
from .engine.model.records import PORTFOLIO
from .engine.model.state import TAG, StateKey
from .helpers import venue_of

MAX_PATH = 200
# A PC or a virtual machine has its id in the first, and a Raspberry Pi its serial in the second.
PRODUCT_UUID, CPU_INFO = Path("/sys/class/dmi/id/product_uuid"), Path("/proc/cpuinfo")


def folder(hass: HomeAssistant, *parts: str) -> Path:
    """Return a path under `<config>/magpie/`."""
    return Path(hass.config.path(DOMAIN, *parts))


def database_path(hass: HomeAssistant, entry_id: str) -> Path:
    """Return a portfolio's database file."""
    return folder(hass, f"{entry_id}.db")


def path_inside(root: Path, given: str) -> Path:
    """Return the file that a user's path names under `root`, or refuse one that leads out.

    It follows links, so call it in the executor.
    """
    if len(given) <= MAX_PATH and given.isprintable():
        path = (root / given).resolve()
        if root.resolve() in path.parents:
            return path
    raise RefusalError("path_outside", folder=str(root), limit=str(MAX_PATH))


def export_path(hass: HomeAssistant, given: str, suffix: str) -> Path:
    """Return the file under `exports` that a user's path names. Call it in the executor."""
    if (path := path_inside(folder(hass, "exports"), given)).suffix != suffix:
        raise RefusalError("wrong_suffix", suffix=suffix)
    return path


def stamp() -> str:
    """Return the present moment for a file's name, in a form that sorts."""
    return f"{dt_util.utcnow():%Y%m%d-%H%M%S}"


@dataclass(frozen=True, slots=True)
class Identity:
    """What a live database says of its portfolio. `account` is the entry's unique id."""

    venue: str
    currency: str
    stake: str
    account: str | None


IDENTITY = StateKey("identity", Identity)


class DetachedDatabase(NamedTuple):
    """A live portfolio's books that no entry is using. `file` is under Magpie's folder."""

    file: str
    tag: str
    identity: Identity
    profiles: Mapping[str, Profile]
    last_active: int

    @property
    def name(self) -> str:
        """The portfolio's name."""
        return self.profiles[Role.BRAIN].name

    @property
    def label(self) -> str:
        """Its line in a list."""
        time = dt_util.as_local(dt_util.utc_from_timestamp(self.last_active))
        return f"{self.name}, {time:%Y-%m-%d %H:%M} ({self.file})"


async def async_find_detached(hass: HomeAssistant) -> list[DetachedDatabase]:
    """Return the detached live databases and the nightly backups of live ones, newest first."""
    root = folder(hass)
    in_use = {database_path(hass, e.entry_id) for e in hass.config_entries.async_entries(DOMAIN)}

    def find() -> list[DetachedDatabase]:
        paths = (*root.glob("*.db"), *root.glob("backups/*.db"))
        found = filter(None, (_describe(root, path) for path in paths if path not in in_use))
        return sorted(found, key=lambda each: -each.last_active)

    return await hass.async_add_executor_job(find)


async def async_open_database(hass: HomeAssistant, entry: ConfigEntry) -> Database:
    """Open an entry's database. One that has had books never gets new, empty ones unasked."""
    path, tag = database_path(hass, entry.entry_id), entry.data.get(CONF_TAG)
    had_books = tag or _has_run(hass, entry) or await async_own_backups(hass, entry)
    if not await hass.async_add_executor_job(path.exists):
        if had_books:
            raise JournalError("database_missing", f"There is no {path.name}.")
        if file := entry.data.get(CONF_DATABASE):
            await async_attach(hass, entry, file)
    database = await Database.open(path)
    try:
        found = (await database.read(files.stored, TAG)).get(PORTFOLIO)
        if had_books and (not found or tag not in (None, found)):
            raise JournalError("database_missing", f"{path.name} holds other books, or none.")
    except BaseException:
        await database.close()
        raise
    return database


async def async_location(hass: HomeAssistant, entry: ConfigEntry, database: Database) -> str:
    """Return where books are running. Only the hardware tells a disk image from its original."""
    parts = [await instance_id.async_get(hass), database.location]
    if venue_of(entry).real_money:
        parts += await hass.async_add_executor_job(_hardware_ids)
    return ":".join(parts)


def _hardware_ids() -> list[str]:
    ids = []
    with suppress(OSError):
        ids.append(PRODUCT_UUID.read_text().strip())
    with suppress(OSError):
        ids += re.findall(r"^Serial\s*: (\w+)", CPU_INFO.read_text(), re.MULTILINE)
    return ids


async def async_bind_database(
    hass: HomeAssistant, entry: ConfigEntry, portfolio: Portfolio
) -> None:
    """Let the entry and its database name each other, so that either can outlive the other."""
    journal, first_start = portfolio.journal, CONF_TAG not in entry.data
    if first_start:
        await portfolio.halt.engage("new")
    venue, currency, stake = (entry.data[key] for key in (CONF_VENUE, CONF_CURRENCY, CONF_STAKE))
    identity = Identity(venue, currency, stake, entry.unique_id)
    if portfolio.state.of().get(IDENTITY) != identity:
        await journal.write(IDENTITY.record(identity))
    if first_start:
        used = CONF_DATABASE, CONF_COPIED
        data = {key: value for key, value in entry.data.items() if key not in used}
        data[CONF_TAG] = portfolio.state.of()[TAG]
        data[CONF_SINCE] = portfolio.state.of(portfolio.brain.id)[PROFILE].joined
        hass.config_entries.async_update_entry(entry, data=data)


async def async_attach(hass: HomeAssistant, entry: ConfigEntry, file: str) -> None:
    """Give an entry that is not running a copy of detached books. Raises JournalError."""
    path = database_path(hass, entry.entry_id)

    def attach() -> None:
        with files.opened(folder(hass, file)) as connection:
            _make_room(path)
            files.write_copy(connection, path, entry.entry_id)

    await hass.async_add_executor_job(attach)


async def async_start_over(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Give an entry books that know only their own orders' mark, and when to look for it."""
    path = database_path(hass, entry.entry_id)
    await hass.async_add_executor_job(_make_room, path)
    database = await Database.open(path)
    try:
        await database.write(
            [
                TAG.record(entry.data[CONF_TAG]),
                files.IS_COPY.record(True),
                OwnerBalances(entry.data[CONF_SINCE] - OVERLAP).record,
            ]
        )
    finally:
        await database.close()


async def async_own_backups(hass: HomeAssistant, entry: ConfigEntry) -> list[str]:
    """Return an entry's backups, as files under Magpie's folder, newest first."""

    def find() -> list[str]:
        paths = folder(hass, "backups").glob(f"{entry.entry_id}-*.db")
        return sorted((f"backups/{path.name}" for path in paths), reverse=True)

    return await hass.async_add_executor_job(find)


async def async_start_new_books(hass: HomeAssistant, entry: ConfigEntry) -> None:
    """Give a portfolio without real money empty books, and keep the backups of its old ones."""
    path = database_path(hass, entry.entry_id)
    await hass.async_add_executor_job(_make_room, path)
    await hass.async_add_executor_job(files.keep_for_good, folder(hass, "backups"), entry.entry_id)
    database = await Database.open(path)
    try:
        await database.write([TAG.record(token_hex(4))])
    finally:
        await database.close()


def _has_run(hass: HomeAssistant, entry: ConfigEntry) -> bool:
    """Say whether an entry has ever opened books. Only then does it get sensors."""
    entities = er.async_entries_for_config_entry(er.async_get(hass), entry.entry_id)
    return any(entity.domain == Platform.SENSOR for entity in entities)


def _make_room(path: Path) -> None:
    files.set_aside(path, stamp())


def _describe(root: Path, path: Path) -> DetachedDatabase | None:
    # A file that is damaged, or not ours, is simply not on offer.
    with suppress(JournalError), files.opened(path) as connection:
        if identity := files.stored(connection, IDENTITY).get(PORTFOLIO):
            return DetachedDatabase(
                path.relative_to(root).as_posix(),
                files.stored(connection, TAG)[PORTFOLIO],
                identity,
                files.stored(connection, PROFILE),
                files.last_active(connection),
            )
    return None
