"""The variants of a sweep: a strategy with every combination of some values."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass, replace
from decimal import Decimal
from itertools import product
from math import ceil, prod
import re
from typing import Any, NamedTuple

import probatio

from ...model import validators
from ...model.errors import RefusalError
from ...model.json import Json
from ...model.money import plain
from ...model.strategy import Strategy
from ...model.time import DAY, format_duration
from ...strategies.catalog import FILE_KEYS, needs_model
from ...strategies.files import StrategyError
from ...strategies.schema import validate

MAX_VARIANTS = 1_000
MAX_NAMES = 6
MAX_FOLDS = 10
MAX_HOLDOUT = 90
HOLDOUT = Decimal(30)
_MAX_VALUE = 200
_NUMBER = r"-?\d{1,15}(?:\.\d{1,15})?"
_RANGE = re.compile(rf"({_NUMBER}) *\.\. *({_NUMBER})(?: *: *({_NUMBER}))?", re.ASCII)

# Each name's values: a list, or text such as `7,14,20..60:10`.
type Axes = Mapping[str, str | Sequence[object]]


class Variant(NamedTuple):
    """One cell of the grid. Its values are text, as in a file."""

    params: Mapping[str, str]
    strategy: Strategy

    @property
    def label(self) -> str:
        """For example `n=30, low=25`."""
        return label_of(self.params)

    def view(self) -> Json:
        """Return its values, with numbers as numbers."""
        return {name: _typed(text) for name, text in self.params.items()}


@dataclass(frozen=True, slots=True)
class Grid:
    """The last name changes fastest. `holdout_pct` of the period is held out, in `folds` parts."""

    axes: Mapping[str, Sequence[str]]
    variants: Sequence[Variant]
    holdout_pct: Decimal
    folds: int

    @classmethod
    def of(
        cls, strategy: Strategy, asked: Axes, holdout_pct: Decimal = HOLDOUT, folds: int = 1
    ) -> Grid:
        """Raise RefusalError if it is too large, asks a model, or any variant is not valid."""
        if needs_model(strategy):
            raise RefusalError("sweep_asks_model", name=strategy.name)
        if not 1 <= len(asked) <= MAX_NAMES:
            raise _refusal(f"give 1 to {MAX_NAMES} names, each with its values, as in n=20,30,45")
        if folds > 1 and not holdout_pct:
            raise _refusal("a walk forward needs a holdout")
        axes = {name: _values(name, values) for name, values in asked.items()}
        if prod(map(len, axes.values())) > MAX_VARIANTS:
            raise _too_large()
        usual = validate(document_of(strategy))
        cells = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
        variants = [Variant(cell, _changed(strategy, usual, varied(usual, cell))) for cell in cells]
        return cls(axes, variants, holdout_pct, folds)

    def edges(self, start: int, end: int, interval: int) -> list[int]:
        """Return when each fold of a period begins. Raises RefusalError if one would be empty."""
        if not self.holdout_pct:
            return []
        bars = (end - start) // interval
        if not self.folds <= (held := ceil(bars * self.holdout_pct / 100)) < bars:
            raise _refusal(f"a period of {bars} candles is too short for this holdout")
        return [end - (held - held * fold // self.folds) * interval for fold in range(self.folds)]

    def view(self) -> Json:
        """Return its names, and the values of each."""
        return {name: list(map(_typed, values)) for name, values in self.axes.items()}


def label_of(params: Mapping[str, object]) -> str:
    """Write a variant's values."""
    return ", ".join(f"{name.removeprefix('decider.')}={value}" for name, value in params.items())


def written_strategy(rule: Mapping[str, Any], swept: Axes) -> Strategy:
    """Return one sleeve that follows a rule at each of its candles. Raises StrategyError.

    A swept name needs no value of its own.
    """
    params = {name: _values(name, values)[0] for name, values in swept.items() if "." not in name}
    decider = {
        "timeframe": "1d",
        **rule,
        "type": "rules",
        "params": params | rule.get("params", {}),
    }
    try:
        size = validators.timeframe(decider["timeframe"])
        sleeve = {"name": "all", "every": "day" if size == DAY else format_duration(size)}
        sleeves = [sleeve | {"horizon": "3d"}]
        return validate(
            {
                "name": "My rule",
                "decider": decider,
                "sleeves": sleeves,
                "skim": 0,
                "orders": "market",
            }
        )
    except probatio.Invalid as error:
        key = error.path[-1] if error.path else "timeframe"
        raise StrategyError("My rule", f"{key}: {error.msg}") from None


def document_of(strategy: Strategy) -> dict[str, Any]:
    """Return a rule's file, also when a trader's settings have put it in another's place."""
    document = dict(strategy.document)
    if (usual := validate(document)).decider == strategy.decider and (
        usual.options == strategy.options
    ):
        return document
    # A council's own keys would be refused beside a rule.
    own = {key for keys in FILE_KEYS.values() for key in map(str, keys.schema)}
    document = {key: value for key, value in document.items() if key not in own}
    return document | {"decider": {"type": strategy.decider, **strategy.options}}


def varied(strategy: Strategy, params: Mapping[str, str]) -> Strategy:
    """Return the strategy of a file with some values changed. Raises RefusalError."""
    document = deepcopy(dict(strategy.document))
    for name, value in params.items():
        _put(document, name, value)
    try:
        variant = validate(document)
    except probatio.Invalid as error:
        key = ".".join(map(str, error.path))
        raise _refusal(f"with {label_of(params)}, {key}: {error.msg}") from None
    if needs_model(variant):
        raise RefusalError("sweep_asks_model", name=label_of(params))
    return variant


def _put(document: dict[str, Any], name: str, value: str) -> None:
    params = document["decider"].get("params", {})
    if name in params:
        params[name] = value
        return
    *path, last = name.split(".")
    part: Any = document
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for key in path:
            part = part[int(key)] if isinstance(part, list) else part.setdefault(key, {})
        if path or last in document:
            part[last] = value
            return
    known = f"one of params ({', '.join(params)}), or " if params else ""
    raise _refusal(f"{name[:60]} is not {known}a key such as decider.span or sleeves.0.every")


def _changed[T](running: T, usual: Any, variant: Any) -> T:
    """Carry a variant's changes over to a strategy that may have further limits on it."""
    changes = {}
    for part in fields(usual):
        old, new, own = (getattr(each, part.name) for each in (usual, variant, running))
        if new != old:
            nested = is_dataclass(old) and type(old) is type(new) is type(own)
            changes[part.name] = _changed(own, old, new) if nested else new
    return replace(running, **changes)  # type: ignore[type-var]


def _values(name: str, asked: str | Sequence[object]) -> list[str]:
    items = asked.split(",") if isinstance(asked, str) else asked
    values: dict[str, None] = {}
    for item in map(str, items):
        if not 0 < len(text := item.strip()) <= _MAX_VALUE:
            raise _refusal(f"{name[:60]} needs values such as 20,30,45 or 10..100:10")
        values |= dict.fromkeys(_steps(text))
        if len(values) > MAX_VARIANTS:
            raise _too_large()
    if not values:
        raise _refusal(f"{name[:60]} has no values")
    return list(values)


def _steps(text: str) -> list[str]:
    if not (match := _RANGE.fullmatch(text)):
        return [plain(Decimal(text)) if re.fullmatch(_NUMBER, text, re.ASCII) else text]
    first, last, step = map(Decimal, match.groups("1"))
    if step <= 0 or last < first:
        raise _refusal(f"{text} must rise, as 10..100:10 does")
    if (count := (last - first) / step + 1) >= MAX_VARIANTS + 1:
        raise _too_large()
    return [plain(first + n * step) for n in range(int(count))]


def _typed(text: str) -> object:
    if not re.fullmatch(_NUMBER, text, re.ASCII):
        return text
    return float(text) if "." in text else int(text)


def _refusal(fault: str) -> RefusalError:
    return RefusalError("bad_sweep", fault=fault)


def _too_large() -> RefusalError:
    return _refusal(f"it has more than {MAX_VARIANTS:,} variants")
