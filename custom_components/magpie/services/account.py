"""Actions that square the books with the exchange, and that leave the market."""

from homeassistant.core import ServiceCall
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import config_validation as cv
import probatio

from ..engine.analytics.diary import row_view
from ..engine.analytics.state import reconciliation_view, trader_names
from ..engine.execution.reconciliation.statement import written
from ..engine.model.errors import RefusalError
from ..engine.model.json import Json
from ..engine.model.money import plain
from ..engine.model.outcomes import Cause
from ..helpers import translated
from ..runtime import Runtime
from .action import Action


async def _reconcile(runtime: Runtime, call: ServiceCall) -> Json:
    if (reconciler := runtime.portfolio.reconciler) is None:
        raise RefusalError("no_account")
    await reconciler.reconcile()
    findings = reconciler.findings
    # What else the account holds is for admins, so it is not part of the state.
    unassigned = findings.audit and not findings.unknown_orders and findings.audit.tally.unassigned
    return reconciliation_view(findings) | {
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


ACTIONS = (
    Action("reconcile", _reconcile),
    Action("liquidate", _liquidate, {probatio.Optional("confirm", default=False): cv.boolean}),
)
