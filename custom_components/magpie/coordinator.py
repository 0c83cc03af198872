"""Publishes the portfolio's state to entities, actions and cards. It never drives trading."""

from dataclasses import dataclass, replace
from functools import cached_property
import logging

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers.debounce import Debouncer
from homeassistant.helpers.update_coordinator import DataUpdateCoordinator

from .const import CONF_VENUE, DOMAIN
from .engine.analytics.state import PortfolioView
from .engine.analytics.views import PortfolioState
from .engine.kernel import Portfolio
from .engine.lab.experiments import ExperimentHead, ExperimentRegister
from .engine.model.events import Event
from .engine.model.json import Encoder, Json, flattened
from .helpers import money_of
from .problems import ProblemView, problem_view

_LOGGER = logging.getLogger(__name__)

# A cycle writes many rows in quick succession.
GATHER_SECONDS = 0.25


@dataclass(frozen=True)
class PublishedState:
    """The engine's state, and what only Home Assistant knows of a portfolio."""

    config_entry_id: str
    name: str
    venue: str
    money: str
    portfolio: PortfolioState
    experiment: ExperimentHead | None
    problems: list[ProblemView]

    @property
    def alarms(self) -> list[ProblemView]:
        """The problems, less those that concern only an arm."""
        return [problem for problem in self.problems if not problem.arm]

    @cached_property
    def json(self) -> Json:
        """The response of `magpie.get_state`. It is written once, and only if somebody asks."""
        return flattened(_PUBLISHED_STATE.encode(self), "portfolio")


_PUBLISHED_STATE = Encoder(PublishedState)


class MagpieCoordinator(DataUpdateCoordinator[PublishedState]):
    """Builds the state anew soon after each of the portfolio's events."""

    config_entry: ConfigEntry

    def __init__(
        self,
        hass: HomeAssistant,
        entry: ConfigEntry,
        portfolio: Portfolio,
        view: PortfolioView,
        experiments: ExperimentRegister,
    ) -> None:
        super().__init__(hass, _LOGGER, config_entry=entry, name=DOMAIN)
        self.portfolio = portfolio
        self._view = view
        self._experiments = experiments
        self._soon = Debouncer(
            hass, _LOGGER, cooldown=GATHER_SECONDS, immediate=False, function=self.publish
        )
        entry.async_on_unload(self._soon.async_shutdown)
        entry.async_on_unload(portfolio.events.listen(self._on_event))

    @callback
    def publish(self) -> None:
        """Show the present state at once."""
        self._soon.async_cancel()
        # If it cannot be built, the last one stays, with the problem that says so.
        state = self.data or self._state()
        with self.portfolio.job_monitor.guard("state"):
            state = self._state()
        self.async_set_updated_data(replace(state, problems=self._problems()))

    async def _async_update_data(self) -> PublishedState:
        return self._state()

    @callback
    def _on_event(self, event: Event) -> None:
        self._soon.async_schedule_call()

    def _problems(self) -> list[ProblemView]:
        current = self.portfolio.problems.current
        return [problem_view(self.hass, self.config_entry, problem) for problem in current]

    def _state(self) -> PublishedState:
        entry = self.config_entry
        return PublishedState(
            config_entry_id=entry.entry_id,
            name=entry.title,
            venue=entry.data[CONF_VENUE],
            money=money_of(entry),
            portfolio=self._view.read(),
            experiment=self._experiments.running,
            problems=self._problems(),
        )
