"""Magpie: a language model manages a small crypto stake, and rivals race it on paper."""

from contextlib import AsyncExitStack
import logging

from homeassistant.const import EVENT_CORE_CONFIG_UPDATE, Platform
from homeassistant.core import Event, HassJob, HomeAssistant, callback
from homeassistant.exceptions import ConfigEntryError, ConfigEntryNotReady
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.typing import ConfigType

from .backup import async_rescue_if_deleted
from .const import DOMAIN
from .dashboard import async_set_up_dashboard
from .downloads import async_set_up_downloads
from .engine.model.errors import JournalError, RefusalError
from .engine.model.events import Problem
from .engine.model.json import generate_codecs
from .factory import async_open_runtime
from .flows.saving import follow_settings, forget_settings
from .halt import async_get_controls, async_remove_controls
from .helpers import translated
from .notifications import (
    async_listen_to_phones,
    async_set_up_notifications,
    async_tell_cannot_start,
)
from .notifications.queue import async_remove_queue
from .problems import async_clear_repairs, async_follow_problems, async_raise_repair
from .removal import async_clear_removal_repair, async_show_removal_notice
from .runtime import MagpieConfigEntry
from .scheduler import Scheduler
from .services import async_setup_services
from .switch import async_ensure_switches, async_remove_switches
from .traders import strategy_store
from .websocket import async_set_up_websocket

_LOGGER = logging.getLogger(__name__)

CONFIG_SCHEMA = cv.config_entry_only_config_schema(DOMAIN)
# The switches are not among them: they outlast them.
PLATFORMS = [Platform.BINARY_SENSOR, Platform.EVENT, Platform.SENSOR]

# Home Assistant imports an integration in a thread, so here this cannot stall the event loop.
generate_codecs()


async def async_setup(hass: HomeAssistant, config: ConfigType) -> bool:
    """Register what all portfolios share."""
    async_setup_services(hass)
    async_listen_to_phones(hass)
    async_set_up_websocket(hass)
    async_set_up_dashboard(hass)
    async_set_up_downloads(hass)
    return True


async def async_setup_entry(hass: HomeAssistant, entry: MagpieConfigEntry) -> bool:
    """Open a portfolio and start trading.

    It needs neither the venue nor a model: an outage belongs in the diary, and the halt switch
    must work through it.
    """
    # First, so that an arm added while the portfolio opens is not overlooked.
    follow_settings(hass, entry)
    try:
        await async_ensure_switches(hass, entry)
        await _async_start(hass, entry)
    except JournalError as error:
        await _async_cannot_start(hass, entry, Problem(error.kind, {"error": str(error)}))
        kind = ConfigEntryNotReady if error.kind == "database_unwritable" else ConfigEntryError
        raise translated(kind, "database", error=str(error)) from error
    except Exception as error:
        if isinstance(error, RefusalError):
            refusal = translated(ConfigEntryError, error.key, **error.placeholders)
        else:
            _LOGGER.exception("%s could not start", entry.title)
            refusal = translated(ConfigEntryError, "setup_broke", error=type(error).__name__)
        await _async_cannot_start(hass, entry, Problem("cannot_start", {"error": str(refusal)}))
        raise refusal from error
    return True


async def _async_start(hass: HomeAssistant, entry: MagpieConfigEntry) -> None:
    controls = await async_get_controls(hass, entry)
    entry.runtime_data = runtime = await async_open_runtime(hass, entry, controls)
    async with AsyncExitStack() as undo:
        undo.push_async_callback(runtime.async_stop)
        async_rescue_if_deleted(runtime)
        async_follow_problems(hass, entry, runtime.portfolio)
        runtime.coordinator.publish()
        await hass.config_entries.async_forward_entry_setups(entry, PLATFORMS)
        undo.push_async_callback(hass.config_entries.async_unload_platforms, entry, PLATFORMS)
        await async_set_up_notifications(runtime)
        for control in controls:
            await runtime.resources.enter_async_context(control.running(runtime))
        undo.pop_all()
    async_clear_removal_repair(hass, entry)

    @callback
    def follow_time_zone(event: Event) -> None:
        if hass.config.time_zone != str(runtime.portfolio.setup.zone):
            hass.config_entries.async_schedule_reload(entry.entry_id)

    entry.async_on_unload(hass.bus.async_listen(EVENT_CORE_CONFIG_UPDATE, follow_time_zone))
    # Home Assistant does not unload entries when it stops.
    entry.async_on_unload(hass.async_add_shutdown_job(HassJob(runtime.async_stop)))
    Scheduler(runtime).async_start()
    runtime.auditions.resume(runtime.spawn)


async def async_unload_entry(hass: HomeAssistant, entry: MagpieConfigEntry) -> bool:
    """Finish the orders in flight, and close the portfolio."""
    await entry.runtime_data.async_stop()
    return await hass.config_entries.async_unload_platforms(entry, PLATFORMS)


async def async_remove_entry(hass: HomeAssistant, entry: MagpieConfigEntry) -> None:
    """Drop the entry's repairs. Its database is kept."""
    async_clear_repairs(hass, entry)
    forget_settings(hass, entry)
    await async_remove_switches(hass, entry)
    await async_remove_controls(hass, entry)
    await async_remove_queue(hass, entry)
    await strategy_store(hass, entry).async_remove()
    await async_show_removal_notice(hass, entry)


async def _async_cannot_start(
    hass: HomeAssistant, entry: MagpieConfigEntry, problem: Problem
) -> None:
    async_raise_repair(hass, entry, problem)
    await async_tell_cannot_start(hass, entry, problem)
