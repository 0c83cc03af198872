"""Puts a live portfolio's account under watch."""

from contextlib import suppress

from homeassistant.const import CONF_CURRENCY

from ..const import CONF_DATABASE, CONF_SINCE, CONF_SOLE_ACCOUNT, CONF_STAKE, CONF_TAG, CONF_VENUE
from ..engine.execution.reconciliation.guard import Findings
from ..engine.execution.reconciliation.reconciler import Reconciler
from ..engine.execution.reconciliation.statement import written
from ..engine.model.errors import VenueError
from ..engine.model.json import Json, moment
from ..engine.model.records import PORTFOLIO, State
from ..engine.trading.roster import PROFILE
from ..helpers import is_live
from ..runtime import Runtime
from ..scheduler import async_daily
from ..storage import IDENTITY


async def async_set_up_live(runtime: Runtime) -> None:
    """Reconcile from the first watch on, and in full every night."""
    entry, portfolio = runtime.entry, runtime.portfolio
    if not is_live(entry) or (account := portfolio.setup.exchange.account) is None:
        return
    await _async_bind(runtime)
    sole = entry.data.get(CONF_SOLE_ACCOUNT, False)
    runtime.reconciler = reconciler = Reconciler(portfolio, account, runtime.database, sole=sole)

    async def nightly() -> None:
        # It has raised its own problem, and the watch tries again.
        with suppress(VenueError):
            await reconciler.reconcile()

    def contribute(state: Json) -> None:
        state["reconciliation"] = reconciliation_view(reconciler.findings)

    async_daily(runtime, nightly, 4, 10)
    runtime.coordinator.contributors.append(contribute)


def reconciliation_view(findings: Findings) -> Json:
    """Describe the latest reading of the account. `agreed` is None while it cannot be read."""
    audit = findings.audit
    return {
        "checked_at": moment(findings.checked_at),
        "agreed": findings.agreed if audit and not findings.error else None,
        "drift": written(audit.tally.drift) if audit else None,
    }


async def _async_bind(runtime: Runtime) -> None:
    """Let the entry and its database name each other, so that either can outlive the other."""
    entry, portfolio = runtime.entry, runtime.portfolio
    journal, first_start = portfolio.journal, CONF_TAG not in entry.data
    if first_start:
        await portfolio.halt.engage("new")
    identity = {key: entry.data[key] for key in (CONF_VENUE, CONF_CURRENCY, CONF_STAKE)}
    identity["account"] = entry.unique_id
    if journal.state[PORTFOLIO].get(IDENTITY) != identity:
        await journal.write(State(PORTFOLIO, IDENTITY, identity))
    if first_start:
        data = {key: value for key, value in entry.data.items() if key != CONF_DATABASE}
        data[CONF_TAG] = portfolio.gateway.portfolio_tag
        data[CONF_SINCE] = journal.state[portfolio.brain.id][PROFILE]["joined"]
        runtime.hass.config_entries.async_update_entry(entry, data=data)
