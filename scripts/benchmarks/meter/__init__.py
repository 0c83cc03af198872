"""An integration that the benchmarks install beside Magpie, to see inside Home Assistant."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from homeassistant.core import HomeAssistant, ServiceCall, SupportsResponse
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.typing import ConfigType

from .gauges import Heartbeat, gauges, rest
from .travel import idle, live_for, soak

DOMAIN = "meter"
CONFIG_SCHEMA = cv.empty_config_schema(DOMAIN)

type Reading = Callable[..., Awaitable[dict[str, Any]]]


async def async_setup(hass: HomeAssistant, config: ConfigType) -> bool:
    """Offer each reading as an action."""
    heartbeat = Heartbeat()
    readings: tuple[Reading, ...] = (rest, gauges, idle, live_for, soak, heartbeat.longest_pause)

    async def answer(reading: Reading, call: ServiceCall) -> dict[str, Any]:
        return await reading(hass, **call.data)

    for reading in readings:
        hass.services.async_register(
            DOMAIN, reading.__name__, partial(answer, reading), None, SupportsResponse.ONLY
        )
    return True
