"""What a strategy file may say."""

from collections.abc import Mapping
import re
from typing import Any
from zoneinfo import ZoneInfo

import probatio

from ..data.feeds.catalog import feed_list
from ..model import validators
from ..model.decisions import Sleeve
from ..model.orders import OrderStyle
from ..model.strategy import Strategy
from ..model.time import CALENDAR_STEPS, HOUR, MINUTE, Cadence
from ..risk.schema import POLICY_KEYS, take_policy
from .catalog import DECIDERS, FILE_KEYS

MAX_SLEEVES = 12
MAX_PAIRS = 100


def _every(value: object) -> int | str:
    if (word := str(value).lower()) in CALENDAR_STEPS:
        return word
    if re.fullmatch(r"[0-9]+ ?M", str(value)):
        raise probatio.Invalid(f"{value} could be minutes or months: write {word} or month")
    if re.match("[0-9]", word) and 30 <= (seconds := validators.duration(value)) <= 12 * HOUR:
        return seconds
    raise probatio.Invalid(f"expected 30s to 12h, day, a weekday or month, not {value!r}")


def _time_of_day(value: object) -> int:
    if not (match := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", str(value))):
        raise probatio.Invalid(f"expected a time such as 06:00, not {value!r}")
    return int(match[1]) * HOUR + int(match[2]) * MINUTE


def _sleeve(values: Mapping[str, Any]) -> Sleeve:
    cadence = Cadence(values["every"], values["at"], values.get("time_zone"))
    deep = values["model"] == "deep"
    return Sleeve(
        values["name"], values["share"], cadence, values["horizon"], values["mandate"], deep
    )


def _workable(sleeves: list[Sleeve]) -> tuple[Sleeve, ...]:
    if len({sleeve.name for sleeve in sleeves}) < len(sleeves):
        raise probatio.Invalid("two sleeves have the same name")
    vaults = sum(not sleeve.share for sleeve in sleeves)
    if vaults == len(sleeves):
        raise probatio.Invalid("at least one sleeve needs a share above 0")
    if vaults > 1:
        raise probatio.Invalid("only one sleeve, the vault, may have a share of 0")
    return tuple(sleeves)


def _decider(value: object) -> dict[str, Any]:
    kind = {probatio.Required("type"): probatio.In(list(DECIDERS))}
    name = probatio.Schema(kind, extra=probatio.ALLOW_EXTRA)(value)["type"]
    options = dict(probatio.Schema({**kind, **DECIDERS[name].options})(value))
    DECIDERS[name].check(options)
    return options


_NAME = probatio.All(str, probatio.Length(1, 40))
_PAIR = probatio.Match(r"\w{1,20}(/\w{3,5})?\Z", msg="expected a coin such as BTC")
SLEEVE_SCHEMA = probatio.All(
    {
        probatio.Required("name"): _NAME,
        probatio.Optional("share", default=1): validators.number(0, 1000),
        probatio.Required("every"): _every,
        probatio.Optional("at", default="00:00"): _time_of_day,
        probatio.Optional("time_zone"): probatio.All(
            probatio.TimeZoneInfo(), probatio.Coerce(ZoneInfo)
        ),
        probatio.Required("horizon"): validators.duration,
        probatio.Optional("mandate", default=""): probatio.All(str, probatio.Length(max=2000)),
        probatio.Optional("model", default="fast"): probatio.In(["fast", "deep"]),
    },
    _sleeve,
)
FILE_SCHEMA = probatio.Schema(
    {
        probatio.Required("name"): _NAME,
        probatio.Required("decider"): _decider,
        probatio.Required("sleeves"): probatio.All(
            [SLEEVE_SCHEMA], probatio.Length(1, MAX_SLEEVES), _workable
        ),
        probatio.Required("skim"): validators.number(0, 1),
        probatio.Required("orders"): probatio.All(
            probatio.In(list(map(str, OrderStyle))), probatio.Coerce(OrderStyle)
        ),
        probatio.Optional("pairs"): probatio.All(
            [_PAIR], probatio.Length(max=MAX_PAIRS), probatio.Coerce(tuple)
        ),
        probatio.Optional("feeds"): feed_list,
        probatio.Optional("observe_only"): probatio.Boolean(),
        probatio.Optional("version"): str,
        # The loader has used it already. It is here to be suggested for a misspelling.
        probatio.Optional("extends"): str,
        **POLICY_KEYS,
        **{key: value for keys in FILE_KEYS.values() for key, value in keys.schema.items()},
    }
)


def validate(document: Mapping[str, Any]) -> Strategy:
    """Return the strategy that a document describes, or raise probatio.Invalid."""
    values = FILE_SCHEMA(document)
    options = values.pop("decider")
    decider, risk = options.pop("type"), take_policy(values)
    values.pop("version", None)
    if own := FILE_KEYS.get(decider):
        options |= own.take(values)
    for name, keys in FILE_KEYS.items():
        if stray := [str(key) for key in keys.schema if key in values]:
            raise probatio.Invalid(f"this key is only for a {name}", path=stray[:1])
    return Strategy(decider=decider, options=options, risk=risk, document=document, **values)
