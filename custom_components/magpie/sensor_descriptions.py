"""What each sensor shows. Values come from the state that `magpie.get_state` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from homeassistant.components.sensor import (
    SensorDeviceClass,
    SensorEntityDescription,
    SensorStateClass,
)
from homeassistant.const import PERCENTAGE

from .engine.core.json import Json
from .engine.core.outcomes import Outcome
from .engine.learning.evidence import Verdict
from .engine.trading.state.trader import Role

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
