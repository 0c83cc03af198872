"""Actions that run and fund the portfolio, reconcile its books, and leave the market."""

from decimal import Decimal

from homeassistant.core import ServiceCall
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
import probatio

from ..backup import async_back_up
from ..engine.accounting.trader import Role
from ..engine.analytics.diary import row_view
from ..engine.analytics.state import reconciliation_view, trader_names
from ..engine.analytics.views import RECONCILIATION_VIEW
from ..engine.execution.reconciliation.statement import written
from ..engine.model import validators
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.market import pair_named
from ..engine.model.money import plain
from ..engine.model.outcomes import Cause
from ..helpers import async_caller, translated
from ..notifications.news import Wording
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
        name
        for trader in portfolio.traders
        if trader.config.role is not Role.HODLER
        for name in trader.strategy.shares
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


async def _reconcile(runtime: Runtime, call: ServiceCall) -> Json:
    if (reconciler := runtime.portfolio.reconciler) is None:
        raise RefusalError("no_account")
    await reconciler.reconcile()
    findings = reconciler.findings
    # What else the account holds is for admins, so it is not part of the state.
    unassigned = findings.audit and not findings.unknown_orders and findings.audit.owner.unassigned
    return {
        **RECONCILIATION_VIEW.encode(reconciliation_view(findings)),
        "unassigned": written(unassigned) if isinstance(unassigned, dict) else None,
        "differences": [
            {
                "asset": each.asset,
                "books": plain(each.books),
                "unassigned": plain(each.unassigned),
                "taken": plain(each.taken),
                "exchange": plain(each.venue),
                "unexplained": plain(each.unexplained),
            }
            for each in findings.differences
        ],
        "unknown_orders": [order.report.venue_id for order in findings.unknown_orders],
    }


async def _liquidate(runtime: Runtime, call: ServiceCall) -> Json:
    if not call.data["confirm"]:
        raise RefusalError("not_confirmed")
    portfolio = runtime.portfolio
    rows = await portfolio.liquidation.run()
    books = portfolio.brain.books
    unsold = [
        f"{row.pair} in {row.sleeve} ({row.message or row.cause})"
        for row in rows
        if row.cause and row.cause is not Cause.BELOW_MINIMUM
        if row.pair in books[row.sleeve].holdings
    ]
    if unsold:
        raise translated(HomeAssistantError, "not_liquidated", unsold="; ".join(unsold))
    if portfolio.brain.parent_orders:
        raise RefusalError("orders_working")
    names = trader_names(portfolio.state)
    return {
        "rows": [row_view(row, names) for row in rows],
        "cash": plain(books.cash),
        "dust": written(books.volumes),
    }


async def _sell(runtime: Runtime, call: ServiceCall) -> Json:
    portfolio, data = runtime.portfolio, call.data
    pair = pair_named(data["pair"], portfolio.setup.currency)
    who = await async_caller(call.hass, call.context)
    rows = await portfolio.manual_sales.sell(pair, data.get("sleeve"), data["fraction"], who)
    # Dust in one sleeve does not spoil a sale in the others.
    excused = (None, Cause.BELOW_MINIMUM) if any(row.fill for row in rows) else ()
    wording = Wording(call.hass, portfolio.setup.currency)
    unsold = [
        f"{row.sleeve}: {wording.cause(row.cause or Cause.NOT_REACHED)}. {row.message}".strip()
        for row in rows
        if row.cause not in excused
    ]
    if unsold:
        raise translated(HomeAssistantError, "not_sold", pair=pair, unsold=" ".join(unsold))
    names = trader_names(portfolio.state)
    return {"rows": [row_view(row, names) for row in rows]}


async def _cancel_stops(runtime: Runtime, call: ServiceCall) -> Json:
    portfolio = runtime.portfolio
    if not portfolio.risk.may_manage_orders:
        raise RefusalError("stops_locked")
    stops, traders = portfolio.stops, portfolio.traders
    resting = sum(len(stops.of(trader)) for trader in traders)
    left = [order for trader in traders for order in await stops.cancel(trader)]
    if left:
        pairs = ", ".join(sorted({order.pair for order in left}))
        raise RefusalError("stops_not_cancelled", pairs=pairs)
    return {"cancelled": resting}


async def _refresh_universe(runtime: Runtime, call: ServiceCall) -> Json:
    universe = runtime.portfolio.universe
    if universe.top is None:
        raise RefusalError("dynamic_universe_off")
    change = await universe.refresh()
    if universe.top.error:
        raise RefusalError("ranking_failed", error=universe.top.error)
    await runtime.portfolio.forced_sales.run()
    return {**change, "pairs": list(universe.shared)}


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
    Action("reconcile", _reconcile),
    Action("liquidate", _liquidate, {probatio.Optional("confirm", default=False): cv.boolean}),
    Action(
        "sell",
        _sell,
        {
            probatio.Required("pair"): probatio.All(cv.string, probatio.Length(1, 30)),
            probatio.Optional("sleeve"): cv.string,
            probatio.Optional("fraction", default=1): validators.number(0.01, 1),
        },
    ),
    Action("cancel_stops", _cancel_stops),
    Action("refresh_universe", _refresh_universe),
)
