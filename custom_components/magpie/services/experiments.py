"""Actions that start and end an experiment, and report on one or on a period."""

from collections.abc import Callable, Mapping
import json
from pathlib import Path
from typing import Any

from homeassistant.core import ServiceCall
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.util.file import WriteError, write_utf8_file
import probatio

from ..engine.adapters.sqlite.diary import DiaryPeriod
from ..engine.lab.experiments.markdown import markdown
from ..engine.lab.experiments.register import Experiment
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..helpers import translated
from ..lab.experiments import async_report
from ..runtime import Runtime
from ..storage import export_path
from .action import Action
from .reading import MOMENT, period_in

MAX_NAME = 80
MAX_TEXT = 2_000
MAX_ITEMS = 20
_SUFFIXES = {"markdown": ".md", "json": ".json"}


def _text(limit: int) -> Callable[[Any], Any]:
    return probatio.All(cv.string, str.strip, probatio.Length(1, limit))


_LIST = probatio.All(cv.ensure_list, probatio.Length(max=MAX_ITEMS), [_text(MAX_TEXT)])
_PLAN = {
    probatio.Required("name"): _text(MAX_NAME),
    probatio.Required("hypothesis"): _text(MAX_TEXT),
    probatio.Optional("assumptions", default=list): _LIST,
    probatio.Optional("failure_modes", default=list): _LIST,
}


async def _start(runtime: Runtime, call: ServiceCall) -> Json:
    plan = {key: call.data[key] for key in map(str, _PLAN)}
    return (await runtime.experiments.start(plan)).view()


async def _end(runtime: Runtime, call: ServiceCall) -> Json:
    return (await runtime.experiments.end(call.data.get("conclusion", ""))).view()


async def _report(runtime: Runtime, call: ServiceCall) -> Json:
    hass, asked = runtime.hass, call.data
    kind, path = asked["format"], None
    if "path" in asked:
        path = await hass.async_add_executor_job(export_path, hass, asked["path"], _SUFFIXES[kind])
    report = await async_report(runtime, await _subject(runtime, asked))
    if path is None:
        return report if kind == "json" else {"markdown": markdown(report)}
    text = json.dumps(report, indent=2, ensure_ascii=False) if kind == "json" else markdown(report)
    await hass.async_add_executor_job(_save, path, text)
    return {"path": str(path)}


async def _subject(runtime: Runtime, asked: Mapping[str, Any]) -> Experiment | DiaryPeriod:
    """With nothing named it is the running experiment, or else the portfolio's whole life."""
    register, period = runtime.experiments, period_in(asked, runtime.portfolio.clock.now())
    if period == DiaryPeriod():
        wanted = "experiment" in asked or register.running
        return await register.find(asked.get("experiment")) if wanted else period
    if "experiment" in asked:
        raise RefusalError("experiment_or_period")
    return period


def _save(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_utf8_file(str(path), text)
    except (OSError, WriteError) as error:
        raise translated(HomeAssistantError, "cannot_write", error=str(error)) from error


ACTIONS = (
    Action("start_experiment", _start, _PLAN),
    Action("end_experiment", _end, {probatio.Optional("conclusion"): _text(MAX_TEXT)}),
    Action(
        "report",
        _report,
        {
            probatio.Optional("experiment"): _text(MAX_NAME),
            probatio.Optional("start"): MOMENT,
            probatio.Optional("end"): MOMENT,
            probatio.Optional("format", default="markdown"): probatio.In(list(_SUFFIXES)),
            probatio.Optional("path"): cv.string,
        },
    ),
)
