"""Turns an entry's options and subentries into the traders that race."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from homeassistant.config_entries import ConfigEntry
from homeassistant.core import HomeAssistant

from .const import CONF_DECIDER, CONF_STRATEGY, RULES, SUBENTRY_ARM
from .engine.strategies.loader import find_strategy
from .engine.strategies.strategy import Strategy
from .engine.trading.trader import Entrant, Role
from .paths import folder
from .providers import async_connect, models_of, provider_subentries


async def async_find_strategy(hass: HomeAssistant, name: str) -> Strategy:
    """Load a preset or one of the user's files. Raises StrategyError."""
    return await hass.async_add_executor_job(find_strategy, name, folder(hass, "strategies"))


def with_decider(strategy: Strategy, trader: Mapping[str, Any]) -> Strategy:
    """Put a trader's rule, if it has one, in place of the strategy's decider."""
    rule = trader.get(CONF_DECIDER)
    return replace(strategy, decider=rule, options={}) if rule in RULES else strategy


async def async_entrants(hass: HomeAssistant, entry: ConfigEntry) -> list[Entrant]:
    """Return the brain and then the arms. An arm without a strategy follows the brain's."""
    connections = {
        name: await async_connect(hass, subentry.data)
        for name, subentry in provider_subentries(entry).items()
    }
    shared = await async_find_strategy(hass, entry.options[CONF_STRATEGY])
    entrants = [
        Entrant(
            Role.BRAIN,
            entry.title,
            Role.BRAIN,
            with_decider(shared, entry.options),
            models_of(entry.options, connections),
        )
    ]
    for arm in entry.get_subentries_of_type(SUBENTRY_ARM):
        own = arm.data.get(CONF_STRATEGY)
        strategy = with_decider(await async_find_strategy(hass, own) if own else shared, arm.data)
        models = models_of(arm.data, connections)
        entrants.append(Entrant(arm.subentry_id, arm.title, Role.ARM, strategy, models))
    return entrants
