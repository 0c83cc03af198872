"""The settings in force as one flat table, so that two of them are easy to compare."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any

from ...core.money import plain
from ...trading.portfolio import Portfolio
from ...trading.state.trader import Role, Trader

type Settings = dict[str, str]


def settings_in_force(portfolio: Portfolio, options: Mapping[str, Any]) -> Settings:
    """Return the host's `options`, which must hold no key, and each trader's models and rules."""
    racers = (trader for trader in portfolio.traders if trader.entrant.role is not Role.HODLER)
    traders = {
        "brain" if trader is portfolio.brain else f"arm {trader.entrant.name}": _of(trader)
        for trader in racers
    }
    return dict(_flat("", {"portfolio": options, **traders}))


def differences(before: Settings, after: Settings) -> list[dict[str, str | None]]:
    """Return each setting that was changed, added or removed."""
    return [
        {"setting": key, "before": before.get(key), "after": after.get(key)}
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _of(trader: Trader) -> dict[str, object]:
    models, strategy = trader.entrant.models, trader.strategy
    follows_brain = trader.entrant.role is Role.ARM and not trader.entrant.own_rules
    decider = {"decider": strategy.decider, "options": strategy.options}
    return {
        "model": trader.decider.label,
        "deep_model": models and models.deep.label,
        "strategy": decider if follows_brain else strategy,
    }


def _flat(path: str, value: object) -> Iterator[tuple[str, str]]:
    """Leave out what is not set, and the fields that a class keeps out of its own description."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, set | frozenset):
        value = sorted(map(str, value))
    match value:
        case Mapping():
            for key, held in value.items():
                yield from _flat(f"{path}.{key}" if path else str(key), held)
        case [*items] if all(isinstance(item, str) for item in items):
            yield from _flat(path, ", ".join(map(str, items)))
        case [*items]:
            for place, item in enumerate(items):
                yield from _flat(f"{path}.{getattr(item, 'name', place)}", item)
        case Decimal():
            yield path, plain(value)
        case _ if value not in (None, ""):
            yield path, str(value)
