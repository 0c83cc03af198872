"""Tells when the user has made a trader into another one, whose record must start anew."""

from collections.abc import Mapping, Set as AbstractSet
from dataclasses import fields, is_dataclass, replace
from decimal import Decimal
from hashlib import sha256

from ..core.money import plain
from ..core.time import HOUR
from ..trading.state.trader import Entrant


def fingerprint(entrant: Entrant) -> str:
    """Digest the models and the whole strategy, mandates and prompts included, but no name."""
    strategy, models = entrant.strategy, entrant.models
    labels = [models.fast.label, models.deep.label] if models and strategy.needs_model else []
    terms = _terms((labels, replace(strategy, name="")))
    return sha256(terms.encode()).hexdigest()[:16]


def earlier_fingerprint(entrant: Entrant) -> str | None:
    """Return a trader's digest from before the presets had a cooldown: no change by the user."""
    strategy = entrant.strategy
    section = strategy.document.get("risk") or {}
    if section.get("cooldown") != "6h" or strategy.risk.cooldown != 6 * HOUR:
        return None
    risk = replace(strategy.risk, cooldown=None)
    return fingerprint(replace(entrant, strategy=replace(strategy, risk=risk)))


def _terms(value: object) -> str:
    """Write a value the same way in every process."""
    if is_dataclass(value):
        # Without the defaults, so that an update which adds a setting ends nobody's record.
        given = ((field, getattr(value, field.name)) for field in fields(value) if field.compare)
        value = {field.name: held for field, held in given if held != field.default}
    match value:
        case Mapping():
            return f"{{{','.join(sorted(map(_terms, value.items())))}}}"
        case AbstractSet():
            return f"{{{','.join(sorted(map(_terms, value)))}}}"
        case list() | tuple():
            return f"[{','.join(map(_terms, value))}]"
        case Decimal():
            return plain(value)
        case _:
            return str(value)
