"""Puts a live portfolio's account under watch."""

from contextlib import suppress

from homeassistant.const import CONF_CURRENCY

from ..assembly.kept import IDENTITY
from ..common.venue import is_live
from ..const import CONF_DATABASE, CONF_SINCE, CONF_SOLE_ACCOUNT, CONF_STAKE, CONF_TAG, CONF_VENUE
from ..engine.core.errors import VenueError
from ..engine.core.json import Json, moment
from ..engine.core.records import PORTFOLIO, State
from ..engine.reconciliation.findings import Findings
from ..engine.reconciliation.reconciler import Reconciler
from ..engine.reconciliation.tally import written
from ..engine.trading.state.roster import PROFILE
from ..runtime import Runtime
from .scheduler import async_daily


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
    keeper, first_start = portfolio.keeper, CONF_TAG not in entry.data
    if first_start:
        await portfolio.halt.engage("new")
    identity = {key: entry.data[key] for key in (CONF_VENUE, CONF_CURRENCY, CONF_STAKE)}
    identity["account"] = entry.unique_id
    if keeper.state[PORTFOLIO].get(IDENTITY) != identity:
        await keeper.write(State(PORTFOLIO, IDENTITY, identity))
    if first_start:
        data = {key: value for key, value in entry.data.items() if key != CONF_DATABASE}
        data[CONF_TAG] = portfolio.broker.portfolio_tag
        data[CONF_SINCE] = keeper.state[portfolio.brain.id][PROFILE]["joined"]
        runtime.hass.config_entries.async_update_entry(entry, data=data)
