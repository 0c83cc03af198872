"""Actions that run the portfolio and fund it."""

from decimal import Decimal

from homeassistant.core import ServiceCall
from homeassistant.helpers import config_validation as cv
import probatio

from ..backup import async_back_up
from ..engine.analytics.diary import row_view
from ..engine.analytics.state import trader_names
from ..engine.model import validators
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.money import plain
from ..runtime import Runtime
from .action import Action

MAX_AMOUNT = 1_000_000_000


def cash_amount(value: object) -> Decimal:
    """Validate an amount of the portfolio's currency."""
    amount = validators.number(0.01, MAX_AMOUNT)(value)
    if amount != round(amount, 8):
        raise probatio.Invalid("expected at most 8 decimals")
    return amount


async def _cycle(runtime: Runtime, call: ServiceCall) -> Json:
    portfolio, sleeve = runtime.portfolio, call.data.get("sleeve")
    sleeves = dict.fromkeys(
        name for trader in portfolio.traders[:-1] for name in trader.strategy.shares
    )
    if sleeve is not None and sleeve not in sleeves:
        raise RefusalError("unknown_sleeve", sleeve=sleeve, sleeves=", ".join(sleeves))
    rows = await portfolio.cycle(force=call.data["force"], sleeve=sleeve)
    names = trader_names(portfolio.state)
    return {"rows": [row_view(row, names) for row in rows]}


async def _top_up(runtime: Runtime, call: ServiceCall) -> Json:
    await runtime.portfolio.funding.top_up(call.data["amount"])
    return {"cash": plain(runtime.portfolio.brain.books.cash)}


async def _release(runtime: Runtime, call: ServiceCall) -> Json:
    await runtime.portfolio.funding.release(call.data["amount"])
    return {"cash": plain(runtime.portfolio.brain.books.cash)}


async def _backup(runtime: Runtime, call: ServiceCall) -> Json:
    return {"path": str(await async_back_up(runtime))}


_AMOUNT = {probatio.Required("amount"): cash_amount}
ACTIONS = (
    Action(
        "cycle",
        _cycle,
        {
            probatio.Optional("force", default=False): cv.boolean,
            probatio.Optional("sleeve"): cv.string,
        },
    ),
    Action("top_up", _top_up, _AMOUNT),
    Action("release", _release, _AMOUNT),
    Action("backup", _backup),
)
