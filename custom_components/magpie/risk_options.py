"""The common risk rules, as an entry's options hold them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any, Final, NamedTuple

from homeassistant.const import PERCENTAGE, UnitOfTime

from .engine.accounting.trader import TraderConfig
from .engine.model.money import ZERO, exact
from .engine.model.policy import MODEL_STOP, Distance, Measure, TrailingStop
from .engine.model.strategy import Strategy
from .engine.model.time import HOUR
from .engine.risk.schema import LEAST_FEES_PCT
from .engine.strategies.catalog import without_pair_search

CONF_STOPS: Final = "stops"
CONF_DISCOVERY: Final = "discovery"


class Rule(NamedTuple):
    """An option's range, and how its number becomes the value of one `key` of a policy."""

    key: str
    low: float = 1
    high: float = 100
    step: float = 0.1
    unit: str | None = PERCENTAGE
    value: Callable[[Decimal], Any] = Decimal


COMMON_RULES: Final = {
    "max_trade_pct": Rule("max_trade_pct"),
    "max_position_pct": Rule("max_position_pct"),
    "max_exposure_pct": Rule("max_exposure_pct"),
    "max_daily_spend_pct": Rule("max_daily_spend_pct"),
    "max_monthly_fees_pct": Rule("max_monthly_fees_pct", LEAST_FEES_PCT),
    "max_open_positions": Rule("max_open_positions", step=1, unit=None, value=int),
    "cooldown_hours": Rule("cooldown", 1, 8760, 1, UnitOfTime.HOURS, lambda n: int(n * HOUR)),
    "max_drawdown_pct": Rule("max_drawdown_pct"),
    "take_profit_pct": Rule(
        "take_profit", high=99, value=lambda n: Distance(Measure.FIXED_PCT, n / 100)
    ),
    "trailing_stop_pct": Rule(
        "trailing_stop", high=99, value=lambda n: TrailingStop(n / 100, ZERO)
    ),
}

# The share of equity above which a cap on one buy is no guard.
LOOSEST_CAP_PCT: Final = Decimal(50)
# What guards real money, unless its owner declines, where a strategy has no such cap.
GUARDED: Final = {
    CONF_STOPS: True,
    "max_trade_pct": 20,
    "max_position_pct": 40,
    "max_exposure_pct": 80,
    "max_daily_spend_pct": 50,
    "max_monthly_fees_pct": 1,
    "cooldown_hours": 6,
    "max_drawdown_pct": 25,
}


def with_rules(strategy: Strategy, options: Mapping[str, Any]) -> Strategy:
    """Lay the rules that the options set over the strategy's own."""
    chosen = {
        rule.key: rule.value(exact(options[name]))
        for name, rule in COMMON_RULES.items()
        if name in options
    }
    if options.get(CONF_STOPS) and not strategy.risk.stop_loss:
        chosen["stop_loss"] = MODEL_STOP
    return replace(strategy, risk=replace(strategy.risk, **chosen)) if chosen else strategy


def under_rules(configs: Iterable[TraderConfig], options: Mapping[str, Any]) -> list[TraderConfig]:
    """Apply the options to the brain, and to the arms that follow its strategy."""
    return [
        replace(each, strategy=with_rules(each.strategy, options)) if each.common_rules else each
        for each in configs
    ]


def on_chosen_coins(configs: Iterable[TraderConfig]) -> list[TraderConfig]:
    """Keep the brain, and the arms that follow its strategy, from finding coins of their own."""
    return [
        replace(each, strategy=without_pair_search(each.strategy)) if each.common_rules else each
        for each in configs
    ]


def has_limits(strategy: Strategy, options: Mapping[str, Any]) -> bool:
    """Say whether a trader is kept from putting most of what it has into one buy."""
    return _largest_buy_pct(strategy, options) <= LOOSEST_CAP_PCT


def lifts_limits(before: Strategy, after: Strategy, options: Mapping[str, Any]) -> bool:
    """Say whether an edit lets one buy take more than it could, and most of the equity."""
    allowed = max(LOOSEST_CAP_PCT, _largest_buy_pct(before, options))
    return _largest_buy_pct(after, options) > allowed


def guarded_limits(strategy: Strategy, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the limits of the guarded set that neither the strategy nor the options have.

    If every cap is set and all are too loose, its cap on one buy takes the place of theirs.
    """
    policy = with_rules(strategy, options).risk
    limits = {
        name: GUARDED[name]
        for name, rule in COMMON_RULES.items()
        if name in GUARDED and not getattr(policy, rule.key)
    }
    if not has_limits(strategy, {**options, **limits}):
        limits["max_trade_pct"] = GUARDED["max_trade_pct"]
    return limits


def _largest_buy_pct(strategy: Strategy, options: Mapping[str, Any]) -> Decimal:
    return with_rules(strategy, options).risk.largest_buy_pct or Decimal(100)
