"""Sensors for the portfolio, its sleeves, its coins and every trader."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from homeassistant.components.sensor import (
    SensorDeviceClass,
    SensorEntity,
    SensorEntityDescription,
    SensorStateClass,
)
from homeassistant.const import PERCENTAGE, Platform
from homeassistant.core import HomeAssistant, callback
from homeassistant.helpers import entity_registry as er
from homeassistant.helpers.entity_platform import AddConfigEntryEntitiesCallback
from homeassistant.util import dt as dt_util

from .coordinator import MagpieCoordinator
from .engine.accounting.trader import Role, Trader
from .engine.analytics.evidence import Verdict
from .engine.model.json import Json
from .engine.model.market import coin_of
from .engine.model.outcomes import Outcome
from .engine.trading.loop import WATCH_EVERY
from .entity import MagpieEntity
from .runtime import MagpieConfigEntry

STATUSES = ["active", "on_fallback", "halted", "not_answering", "failing", "standing_aside"]


@dataclass(frozen=True, kw_only=True)
class MagpieSensorDescription(SensorEntityDescription):
    """Reads `field` of one part of the state, and shows `extras` of it as attributes."""

    field: str
    parse: Callable[[Any], Decimal | datetime | float | str | None] = str
    extras: Callable[[Json], Json] | None = None
    in_currency: bool = False


def _picked(*fields: str) -> Callable[[Json], Json]:
    return lambda part: {field: part[field] for field in fields}


def _money(key: str, field: str, **rest: Any) -> MagpieSensorDescription:
    # Not the monetary class, which would leave long-term statistics without a mean.
    return MagpieSensorDescription(
        key=key,
        translation_key=key,
        field=field,
        parse=lambda text: round(Decimal(text), 4),
        in_currency=True,
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
        **rest,
    )


def _percent(key: str, field: str, **rest: Any) -> MagpieSensorDescription:
    return MagpieSensorDescription(
        key=key,
        translation_key=key,
        field=field,
        parse=float,
        native_unit_of_measurement=PERCENTAGE,
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
        **rest,
    )


def _word(key: str, field: str, words: list[str], **rest: Any) -> MagpieSensorDescription:
    return MagpieSensorDescription(
        key=key,
        translation_key=key,
        field=field,
        device_class=SensorDeviceClass.ENUM,
        options=words,
        **rest,
    )


_OUTCOMES = list(map(str, Outcome))

TRADER_SENSORS = (
    _money("equity", "equity", extras=_picked("stale")),
    _percent("return", "return_pct"),
    _word("status", "status", STATUSES, extras=_picked("status_reason", "status_message", "model")),
)
BRAIN_SENSORS = (
    _money("cash", "cash"),
    _money("fees", "fees"),
    _percent("vs_hodl", "vs_hodl_pct"),
    _percent("drawdown", "drawdown_pct"),
    _word("verdict", "verdict", list(map(str, Verdict)), extras=lambda part: part["evidence"]),
)
HIT_RATE = _percent("hit_rate", "hit_rate_pct", extras=_picked("count", "base_rate_pct", "brier"))
LEADER = MagpieSensorDescription(
    key="leader", translation_key="leader", field="leader", extras=_picked("since")
)
PORTFOLIO_SENSORS = (
    _money("profit_today", "profit_today"),
    MagpieSensorDescription(
        key="stops",
        translation_key="stops",
        field="stop_count",
        parse=int,
        extras=lambda state: {
            "stops": [stop for stop in state["stops"] if stop["trader_id"] == Role.BRAIN]
        },
    ),
    MagpieSensorDescription(
        key="ai_cost",
        translation_key="ai_cost",
        field="ai_cost",
        parse=lambda cost: (usd := cost["month"]["usd"]) and Decimal(usd),
        native_unit_of_measurement="USD",
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
        extras=lambda state: {
            **_picked("estimated", "calls", "unknown_calls")(state["ai_cost"]["month"]),
            "total": state["ai_cost"]["total"]["usd"],
            "budget": state["ai_cost"]["budget_usd"],
        },
    ),
    MagpieSensorDescription(
        key="next_cycle",
        translation_key="next_cycle",
        field="next_cycle",
        parse=datetime.fromisoformat,
        device_class=SensorDeviceClass.TIMESTAMP,
    ),
)
LAST_DECISION = _word(
    "last_decision",
    "outcome",
    _OUTCOMES,
    extras=_picked(
        *("time", "sleeve", "cause", "message", "action", "pair", "reason"),
        *("retry_at", "missing_feeds"),
    ),
)
SLEEVE_SENSORS = (
    _money("sleeve_equity", "equity", extras=_picked("cash", "mark", "skimmed")),
    _word("sleeve_decision", "outcome", _OUTCOMES, extras=_picked("cause", "next_slot")),
)
COIN_VALUE = _money("coin_value", "value", extras=_picked("volume", "cost", "price", "stale"))


PARALLEL_UPDATES = 0

# The attributes whose change is news, even from a sleeve that decides twice a minute.
_NEWS = ("cause", "action", "pair", "stale", "status_reason", "stops")

# Picks a sensor's part out of the whole state.
type Part = Callable[[Json], Json | None]


async def async_setup_entry(
    hass: HomeAssistant,
    entry: MagpieConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the sensors. Those for coins come and go with the holdings."""
    coordinator = entry.runtime_data.coordinator
    lasting = _portfolio_sensors(coordinator)
    async_add_entities(lasting)
    for index, trader in enumerate(coordinator.portfolio.traders):
        sensors = [MagpieSensor(coordinator, d, _trader(index), trader) for d in TRADER_SENSORS]
        subentry = trader.id if trader.config.role is Role.ARM else None
        # An arm that was deleted during setup is gone after the reload that follows.
        if subentry is None or subentry in entry.subentries:
            async_add_entities(sensors, config_subentry_id=subentry)
        lasting += sensors
    coins: dict[str, MagpieSensor] = {}

    @callback
    def follow_holdings(*, starting: bool = False) -> None:
        held = {coin["pair"] for coin in coordinator.data["holdings"]}
        if held == coins.keys() and not starting:
            return
        for pair in coins.keys() - held:
            del coins[pair]
        for pair in held - coins.keys():
            coins[pair] = MagpieSensor(coordinator, COIN_VALUE, _coin(pair), subject=coin_of(pair))
            async_add_entities([coins[pair]])
        wanted = {sensor.unique_id for sensor in (*lasting, *coins.values())}
        registry = er.async_get(hass)
        for known in er.async_entries_for_config_entry(registry, entry.entry_id):
            if known.domain == Platform.SENSOR and known.unique_id not in wanted:
                registry.async_remove(known.entity_id)

    follow_holdings(starting=True)
    entry.async_on_unload(coordinator.async_add_listener(follow_holdings))


def _portfolio_sensors(coordinator: MagpieCoordinator) -> list[MagpieSensor]:
    return [
        *(MagpieSensor(coordinator, d, lambda state: state) for d in PORTFOLIO_SENSORS),
        *(MagpieSensor(coordinator, d, _trader(0)) for d in BRAIN_SENSORS),
        MagpieSensor(coordinator, LAST_DECISION, lambda state: state["last_decision"]),
        MagpieSensor(coordinator, HIT_RATE, lambda state: state["traders"][0]["grades"]),
        MagpieSensor(coordinator, LEADER, lambda state: state["leaderboard"]),
        *(
            MagpieSensor(coordinator, description, _sleeve(index), subject=name)
            for index, name in enumerate(coordinator.portfolio.brain.strategy.shares)
            for description in SLEEVE_SENSORS
        ),
    ]


def _trader(index: int) -> Part:
    return lambda state: state["traders"][index]


def _sleeve(index: int) -> Part:
    return lambda state: state["traders"][0]["sleeves"][index]


def _coin(pair: str) -> Part:
    return lambda state: next((coin for coin in state["holdings"] if coin["pair"] == pair), None)


class MagpieSensor(MagpieEntity, SensorEntity):
    """Shows one field of the state. What is not known is unknown, never zero."""

    entity_description: MagpieSensorDescription

    def __init__(
        self,
        coordinator: MagpieCoordinator,
        description: MagpieSensorDescription,
        part: Part,
        trader: Trader | None = None,
        subject: str = "",
    ) -> None:
        super().__init__(coordinator, description, trader, subject)
        self._part = part
        self._shown: object = None
        if subject:
            self._attr_translation_placeholders = {"subject": subject[0].upper() + subject[1:]}
        if description.in_currency:
            self._attr_native_unit_of_measurement = coordinator.portfolio.setup.currency

    @callback
    def _handle_coordinator_update(self) -> None:
        """With a brisk sleeve, write only news at once. Each write is a row in the recorder."""
        traders = self.coordinator.data["traders"]
        if any(sleeve["brisk"] for trader in traders for sleeve in trader["sleeves"]):
            shown, self._shown = self._shown, self._news()
            if shown == self._shown:
                return
        super()._handle_coordinator_update()

    def _news(self) -> object:
        """Return what changes when there is news, and once in each watch's time."""
        state, value = self.coordinator.data, self.native_value
        drifts = self.state_class or self.device_class is SensorDeviceClass.TIMESTAMP
        attributes = self.extra_state_attributes or {}
        return (
            dt_util.utcnow().timestamp() // WATCH_EVERY,
            [trader["cash"] for trader in state["traders"]],
            value is None if drifts else value,
            [attributes.get(name) for name in _NEWS],
        )

    @property
    def native_value(self) -> Decimal | datetime | float | str | None:
        """The field's value."""
        part = self._part(self.coordinator.data)
        value = part[self.entity_description.field] if part else None
        return None if value is None else self.entity_description.parse(value)

    @property
    def extra_state_attributes(self) -> Json | None:
        """The fields that go with it."""
        part, extras = self._part(self.coordinator.data), self.entity_description.extras
        return extras(part) if part and extras else None
