"""What a strategy file may say under `risk` and `validation`."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import probatio

from ..model import validators
from ..model.money import exact, plain
from ..model.policy import (
    MODEL_STOP,
    NO_POLICY,
    Distance,
    Measure,
    PartialTakeProfit,
    Policy,
    TrailingStop,
)

type Validator = Callable[[object], Any]

NONE = "none"
LEAST_FEES_PCT = 0.1
_NUMBER = validators.number(-1_000_000, 1_000_000)


def _fraction(low: float, high: float) -> Validator:
    def validate(value: object) -> Decimal:
        if high < (number := _NUMBER(value)) <= 100 * high:
            meant = plain(number / 100)
            raise probatio.Invalid(f"expected a fraction, not {value}: for {value}%, write {meant}")
        return validators.number(low, high)(value)

    return validate


def _percentage(value: object, low: float = 1) -> Decimal:
    if exact(low) / 100 <= (number := _NUMBER(value)) < exact(low):
        meant = plain(number * 100)
        raise probatio.Invalid(f"expected a percentage, not {value}: for {meant}%, write {meant}")
    return validators.number(low, 100)(value)


def _cooldown(value: object) -> int | None:
    return None if value == NONE else validators.duration(value)


def _distance(*measures: Measure) -> Validator:
    kind = {probatio.Required("type"): probatio.In([*map(str, measures), NONE])}
    values: dict[str, dict[Any, Validator]] = {
        Measure.FIXED_PCT: {probatio.Required("value"): _fraction(0.001, 0.99)},
        Measure.ATR_MULTIPLE: {probatio.Required("value"): validators.number(0.1, 100)},
        Measure.MODEL: {},
        NONE: {probatio.Optional("value"): _NUMBER},
    }

    def validate(value: object) -> Distance | None:
        if value == NONE:
            return None
        name = probatio.Schema(kind, extra=probatio.ALLOW_EXTRA)(value)["type"]
        given = probatio.Schema({**kind, **values[name]})(value)
        if name == NONE:
            return None
        return MODEL_STOP if name == Measure.MODEL else Distance(Measure(name), given["value"])

    return validate


_VALIDATION = {
    probatio.Optional("max_drawdown_pct"): _percentage,
    probatio.Optional("atr_spike_multiplier"): validators.number(1, 100),
    probatio.Optional("min_news_count"): validators.whole_number(0, 1000),
}
RISK_KEYS = {
    probatio.Optional("max_trade_pct"): _percentage,
    probatio.Optional("max_position_pct"): _percentage,
    probatio.Optional("max_exposure_pct"): _percentage,
    probatio.Optional("max_daily_spend_pct"): _percentage,
    probatio.Optional("max_monthly_fees_pct"): lambda value: _percentage(value, LEAST_FEES_PCT),
    probatio.Optional("max_open_positions"): validators.whole_number(1, 100),
    probatio.Optional("one_position_per_coin"): probatio.Boolean(),
    probatio.Optional("cooldown"): _cooldown,
    probatio.Optional("atr_timeframe"): validators.timeframe,
    probatio.Optional("stop_loss"): _distance(*Measure),
    probatio.Optional("take_profit"): _distance(Measure.FIXED_PCT, Measure.ATR_MULTIPLE),
    probatio.Optional("partial_take_profit"): probatio.All(
        {
            probatio.Required("at"): _fraction(0.001, 0.99),
            probatio.Optional("fraction", default="0.5"): _fraction(0.01, 0.99),
        },
        lambda values: PartialTakeProfit(**values),
    ),
    probatio.Optional("trailing_stop"): probatio.All(
        {
            probatio.Required("distance"): _fraction(0.001, 0.99),
            probatio.Optional("after", default="0"): _fraction(0, 0.99),
        },
        lambda values: TrailingStop(**values),
    ),
    **_VALIDATION,
}


def _section(keys: Mapping[Any, Any]) -> Validator:
    schema = probatio.Schema(keys)
    # A key with only comments under it is read as empty text.
    return lambda value: schema({} if value == "" else value)


POLICY_KEYS = {
    probatio.Optional("risk"): _section(RISK_KEYS),
    probatio.Optional("validation"): _section(_VALIDATION),
}


def take_policy(values: dict[str, Any]) -> Policy:
    """Take both sections out of a validated file, and return the policy that they describe."""
    risk, validation = values.pop("risk", {}), values.pop("validation", {})
    for key, value in validation.items():
        if risk.get(key, value) != value:
            raise probatio.Invalid("it has another value under validation", path=["risk", key])
    return Policy(**risk | validation) if risk or validation else NO_POLICY
