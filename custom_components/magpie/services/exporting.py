"""The action that writes records to a file."""

from pathlib import Path

from homeassistant.core import ServiceCall
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
from homeassistant.util import slugify
import probatio

from ..engine.adapters.sqlite.exports import EXPORTS, Selection, write_csv
from ..engine.adapters.sqlite.files import opened
from ..engine.analytics.state import trader_names
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..helpers import is_live, translated
from ..runtime import Runtime
from ..storage import export_path, stamp
from .action import Action
from .reading import MOMENT, period_in


async def _export(runtime: Runtime, call: ServiceCall) -> Json:
    hass, portfolio, records = runtime.hass, runtime.portfolio, call.data["records"]
    if records == "fills" and not is_live(runtime.entry):
        raise RefusalError("no_real_fills")
    usual = f"{slugify(runtime.entry.title)[:80]}-{records}-{stamp()}.csv"
    start, end, _ = period_in(call.data, portfolio.clock.now())
    wanted = Selection(portfolio.brain.id, trader_names(portfolio.state), start, end)

    def write() -> tuple[Path, int]:
        path = export_path(hass, call.data.get("path", usual), ".csv")
        # A connection of its own, so that no order waits for a long file.
        with opened(runtime.database.path) as connection:
            try:
                return path, write_csv(path, EXPORTS[records](connection, wanted))
            except OSError as error:
                raise translated(HomeAssistantError, "cannot_write", error=str(error)) from error

    path, rows = await hass.async_add_executor_job(write)
    return {"path": str(path), "rows": rows}


ACTIONS = (
    Action(
        "export",
        _export,
        {
            probatio.Optional("records", default="diary"): probatio.In(list(EXPORTS)),
            probatio.Optional("path"): cv.string,
            probatio.Optional("start"): MOMENT,
            probatio.Optional("end"): MOMENT,
        },
    ),
)
