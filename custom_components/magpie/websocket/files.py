"""The commands with which an admin's cards write and fetch exports and reports."""

from dataclasses import asdict

from homeassistant.helpers import config_validation as cv
import probatio

from ..downloads import async_link, download_name, served_file
from ..engine.lab.reports import document
from ..engine.model.json import Json
from ..lab.experiments import async_report, async_save_page
from ..runtime import Runtime
from ..services.reports import EXPORT_FIELDS, async_export
from .command import Command

MAX_EXPERIMENTS = 100


async def _export(runtime: Runtime, message: Json) -> Json:
    name = download_name(runtime.entry, f"{message['records']}.csv")
    return await async_export(runtime, {**message, "path": name})


async def _link(runtime: Runtime, message: Json) -> Json:
    await runtime.hass.async_add_executor_job(served_file, runtime.hass, message["file"])
    return async_link(runtime.hass, message["file"])


async def _experiments(runtime: Runtime, message: Json) -> Json:
    views = (each.view() for each in (await runtime.experiments.every())[:MAX_EXPERIMENTS])
    listed = "id", "name", "started", "ended"
    return {"experiments": [{key: view[key] for key in listed} for view in views]}


async def _report(runtime: Runtime, message: Json) -> Json:
    report = await async_report(runtime, await runtime.experiments.find(message["experiment"]))
    return asdict(document(report)) | {"file": await async_save_page(runtime, report)}


_EXPORT = {key: validator for key, validator in EXPORT_FIELDS.items() if key != "path"}
COMMANDS = (
    Command("export", _export, _EXPORT),
    Command("link", _link, {probatio.Required("file"): cv.string}),
    Command("experiments", _experiments),
    Command("report", _report, {probatio.Required("experiment"): cv.string}),
)
