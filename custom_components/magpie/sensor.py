"""Sensors for the portfolio, its sleeves, its coins and every trader."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict, dataclass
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
from .engine.analytics.views import (
    EVIDENCE_VIEW,
    STOP_VIEW,
    CoinView,
    PairView,
    PortfolioState,
    SleeveView,
    TraderStatus,
    TraderView,
)
from .engine.model.json import Json, amount, moment
from .engine.model.market import coin_of
from .engine.model.money import plain
from .engine.model.outcomes import SLOT_OUTCOMES
from .engine.model.records import DiaryRow
from .engine.model.time import iso
from .engine.trading.loop import WATCH_EVERY
from .entity import MagpieEntity
from .runtime import MagpieConfigEntry

PARALLEL_UPDATES = 0

STATUSES = [status.value for status in TraderStatus if status is not TraderStatus.RETIRED]
_OUTCOMES = list(map(str, SLOT_OUTCOMES))
# The attributes whose change is news, even from a sleeve that decides twice a minute.
_NEWS = ("cause", "action", "pair", "stale", "status_reason", "stops")

type Value = Decimal | datetime | float | str | None
# Picks a sensor's part out of the whole state.
type Part[T] = Callable[[PortfolioState], T | None]


@dataclass(frozen=True, kw_only=True)
class MagpieSensorDescription[T](SensorEntityDescription):
    """Reads a value and its attributes from one part of the state."""

    value: Callable[[T], Value]
    attributes: Callable[[T], Json] | None = None
    in_currency: bool = False


def _money[T](
    key: str, value: Callable[[T], Decimal | None], attributes: Callable[[T], Json] | None = None
) -> MagpieSensorDescription[T]:
    # Not the monetary class, which would leave long-term statistics without a mean.
    return MagpieSensorDescription(
        key=key,
        translation_key=key,
        value=lambda part: None if (cash := value(part)) is None else round(cash, 4),
        attributes=attributes,
        in_currency=True,
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
    )


def _percent[T](
    key: str, value: Callable[[T], float | None], attributes: Callable[[T], Json] | None = None
) -> MagpieSensorDescription[T]:
    return MagpieSensorDescription(
        key=key,
        translation_key=key,
        value=value,
        attributes=attributes,
        native_unit_of_measurement=PERCENTAGE,
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
    )


def _word[T](
    key: str, words: list[str], value: Callable[[T], str | None], attributes: Callable[[T], Json]
) -> MagpieSensorDescription[T]:
    return MagpieSensorDescription(
        key=key,
        translation_key=key,
        value=lambda part: (word := value(part)) and str(word),
        attributes=attributes,
        device_class=SensorDeviceClass.ENUM,
        options=words,
    )


def _edge_attributes(brain: TraderView) -> Json:
    edge = brain.edge
    words = {"sentence": edge.sentence, "status": edge.status, "cause": edge.cause}
    return asdict(edge.figures) | words


TRADER_SENSORS: tuple[MagpieSensorDescription[TraderView], ...] = (
    _money("equity", lambda trader: trader.equity, lambda trader: {"stale": trader.stale}),
    _percent("return", lambda trader: trader.return_pct),
    _word(
        "status",
        STATUSES,
        lambda trader: trader.status,
        lambda trader: {
            "status_reason": trader.status_reason,
            "status_message": trader.status_message,
            "model": trader.model,
        },
    ),
)
BRAIN_SENSORS: tuple[MagpieSensorDescription[TraderView], ...] = (
    _money(
        "profit",
        lambda brain: brain.profit,
        lambda brain: {
            "put_in": amount(brain.put_in),
            "profit_after_ai": amount(brain.profit_after_ai),
            "unknown_calls": brain.ai_cost.total.unknown_calls,
            "stale": brain.stale,
        },
    ),
    _money("cash", lambda brain: brain.cash),
    _money("fees", lambda brain: brain.fees),
    _percent("vs_hodl", lambda brain: brain.vs_hodl_pct),
    _percent("drawdown", lambda brain: brain.drawdown_pct),
    _word(
        "verdict",
        list(map(str, Verdict)),
        lambda brain: brain.score.verdict,
        lambda brain: EVIDENCE_VIEW.encode(brain.score.evidence),
    ),
    _percent("edge", lambda brain: brain.edge.figures.edge_pct, _edge_attributes),
    _percent(
        "hit_rate",
        lambda brain: brain.score.grades.rate.hit_rate_pct,
        lambda brain: {
            "count": brain.score.grades.rate.count,
            "base_rate_pct": brain.score.grades.rate.base_rate_pct,
            "brier": brain.score.grades.brier,
        },
    ),
)
PORTFOLIO_SENSORS: tuple[MagpieSensorDescription[PortfolioState], ...] = (
    _money("profit_today", lambda state: state.profit_today),
    MagpieSensorDescription(
        key="stops",
        translation_key="stops",
        value=lambda state: state.stop_count,
        attributes=lambda state: {
            "stops": [
                STOP_VIEW.encode(stop) for stop in state.stops if stop.trader_id == state.brain.id
            ]
        },
    ),
    MagpieSensorDescription(
        key="ai_cost",
        translation_key="ai_cost",
        value=lambda state: (usd := amount(state.ai_cost.month.usd)) and Decimal(usd),
        attributes=lambda state: {
            "estimated": state.ai_cost.month.estimated,
            "calls": state.ai_cost.month.calls,
            "unknown_calls": state.ai_cost.month.unknown_calls,
            "total": amount(state.ai_cost.total.usd),
            "budget": plain(state.ai_cost.budget_usd),
        },
        native_unit_of_measurement="USD",
        state_class=SensorStateClass.MEASUREMENT,
        suggested_display_precision=2,
    ),
    MagpieSensorDescription(
        key="next_cycle",
        translation_key="next_cycle",
        value=lambda state: state.next_cycle and dt_util.utc_from_timestamp(state.next_cycle),
        device_class=SensorDeviceClass.TIMESTAMP,
    ),
    MagpieSensorDescription(
        key="leader",
        translation_key="leader",
        value=lambda state: state.leaderboard.leader,
        attributes=lambda state: {"since": iso(state.leaderboard.since)},
    ),
)
LAST_DECISION: MagpieSensorDescription[DiaryRow] = _word(
    "last_decision",
    _OUTCOMES,
    lambda row: row.outcome,
    lambda row: {
        "time": iso(row.time),
        "sleeve": row.sleeve,
        "cause": row.cause,
        "message": row.message,
        "action": row.side,
        "pair": row.pair,
        "reason": row.reason,
        "retry_at": moment(row.retry_at),
        "missing_feeds": list(row.missing),
    },
)
SLEEVE_SENSORS: tuple[MagpieSensorDescription[SleeveView], ...] = (
    _money(
        "sleeve_equity",
        lambda sleeve: sleeve.equity,
        lambda sleeve: {
            "cash": plain(sleeve.cash),
            "mark": plain(sleeve.mark),
            "skimmed": plain(sleeve.skimmed),
        },
    ),
    _word(
        "sleeve_decision",
        _OUTCOMES,
        lambda sleeve: sleeve.outcome,
        lambda sleeve: {"cause": sleeve.cause, "next_slot": moment(sleeve.next_slot)},
    ),
)
COIN_VALUE: MagpieSensorDescription[CoinView] = _money(
    "coin_value",
    lambda coin: coin.value,
    lambda coin: {
        "volume": plain(coin.volume),
        "cost": plain(coin.cost),
        "price": amount(coin.price),
        "stale": coin.stale,
    },
)
COIN_PRICE: MagpieSensorDescription[PairView] = MagpieSensorDescription(
    key="coin_price",
    translation_key="coin_price",
    # Not rounded, since a coin may cost a millionth of a cent.
    value=lambda pair: pair.price and Decimal(plain(pair.price)),
    attributes=lambda pair: {"stale": pair.stale},
    in_currency=True,
    state_class=SensorStateClass.MEASUREMENT,
)


async def async_setup_entry(
    hass: HomeAssistant,
    entry: MagpieConfigEntry,
    async_add_entities: AddConfigEntryEntitiesCallback,
) -> None:
    """Add the sensors. Those for coins come and go with the holdings and the universe."""
    coordinator = entry.runtime_data.coordinator
    lasting = _portfolio_sensors(coordinator)
    async_add_entities(lasting)
    for index, trader in enumerate(coordinator.portfolio.traders):
        # Home Assistant registers and writes them at once, which adds up in a large race.
        await asyncio.sleep(0)
        sensors = [MagpieSensor(coordinator, d, _trader(index), trader) for d in TRADER_SENSORS]
        subentry = trader.id if trader.config.role is Role.ARM else None
        # An arm that was deleted during setup is gone after the reload that follows.
        if subentry is None or subentry in entry.subentries:
            async_add_entities(sensors, config_subentry_id=subentry)
        lasting += sensors
    coins: dict[tuple[str, str], MagpieSensor[Any]] = {}

    @callback
    def follow_coins(*, starting: bool = False) -> None:
        state = coordinator.data.portfolio
        present: dict[tuple[str, str], tuple[MagpieSensorDescription[Any], Part[Any]]] = {
            **{(COIN_VALUE.key, c.pair): (COIN_VALUE, _coin(c.pair)) for c in state.holdings},
            **{(COIN_PRICE.key, c.pair): (COIN_PRICE, _pair(c.pair)) for c in state.universe},
        }
        if present.keys() == coins.keys() and not starting:
            return
        for key in coins.keys() - present.keys():
            del coins[key]
        added = {
            key: MagpieSensor(coordinator, *present[key], subject=coin_of(key[1]))
            for key in present
            if key not in coins
        }
        coins.update(added)
        async_add_entities(added.values())
        wanted = {sensor.unique_id for sensor in (*lasting, *coins.values())}
        registry = er.async_get(hass)
        for known in er.async_entries_for_config_entry(registry, entry.entry_id):
            if known.domain == Platform.SENSOR and known.unique_id not in wanted:
                registry.async_remove(known.entity_id)

    follow_coins(starting=True)
    entry.async_on_unload(coordinator.async_add_listener(follow_coins))


def _portfolio_sensors(coordinator: MagpieCoordinator) -> list[MagpieSensor[Any]]:
    return [
        *(MagpieSensor(coordinator, d, lambda state: state) for d in PORTFOLIO_SENSORS),
        *(MagpieSensor(coordinator, d, _trader(0)) for d in BRAIN_SENSORS),
        MagpieSensor(coordinator, LAST_DECISION, lambda state: state.last_decision),
        *(
            MagpieSensor(coordinator, description, _sleeve(index), subject=name)
            for index, name in enumerate(coordinator.portfolio.brain.strategy.shares)
            for description in SLEEVE_SENSORS
        ),
    ]


def _trader(index: int) -> Part[TraderView]:
    return lambda state: state.traders[index]


def _sleeve(index: int) -> Part[SleeveView]:
    return lambda state: state.brain.sleeves[index]


def _coin(pair: str) -> Part[CoinView]:
    return lambda state: next((coin for coin in state.holdings if coin.pair == pair), None)


def _pair(pair: str) -> Part[PairView]:
    return lambda state: next((each for each in state.universe if each.pair == pair), None)


class MagpieSensor[T](MagpieEntity, SensorEntity):
    """Shows one field of the state. What is not known is unknown, never zero."""

    entity_description: MagpieSensorDescription[T]

    def __init__(
        self,
        coordinator: MagpieCoordinator,
        description: MagpieSensorDescription[T],
        part: Part[T],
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
        traders = self.coordinator.data.portfolio.traders
        if any(sleeve.brisk for trader in traders for sleeve in trader.sleeves):
            shown, self._shown = self._shown, self._news()
            if shown == self._shown:
                return
        super()._handle_coordinator_update()

    def _news(self) -> object:
        """Return what changes when there is news, and once in each watch's time."""
        state, value = self.coordinator.data.portfolio, self.native_value
        drifts = self.state_class or self.device_class is SensorDeviceClass.TIMESTAMP
        attributes = self.extra_state_attributes or {}
        return (
            dt_util.utcnow().timestamp() // WATCH_EVERY,
            [trader.cash for trader in state.traders],
            value is None if drifts else value,
            [attributes.get(name) for name in _NEWS],
        )

    @property
    def native_value(self) -> Value:
        """The field's value."""
        part = self._part(self.coordinator.data.portfolio)
        return None if part is None else self.entity_description.value(part)

    @property
    def extra_state_attributes(self) -> Json | None:
        """The fields that go with it."""
        part, read = self._part(self.coordinator.data.portfolio), self.entity_description.attributes
        return read(part) if part is not None and read else None
