"""Reads a pasted list of arms, such as `trend:rule:ema50,claude:llm:anthropic@claude-opus-5-6`."""

import re
from typing import Any

from homeassistant.const import CONF_MODEL

from ..const import CONF_DECIDER, CONF_DEEP_MODEL, CONF_PROVIDER, CONF_SPAN, LLM, RULES
from ..engine.data.candles import DEPTH
from ..engine.strategies.ema import Ema
from .fields import FormError
from .models import Catalogue

CONF_ARMS = "arms"
MAX_ARMS = 30


def read_arms(text: str, catalogue: Catalogue) -> list[tuple[str, dict[str, Any]]]:
    """Return each arm's name and subentry data, or raise FormError for the first at fault."""
    items = [item.strip() for item in re.split(r"[,\n]", text) if item.strip()]
    if not 1 <= len(items) <= MAX_ARMS:
        raise FormError("arm_count", str(MAX_ARMS))
    arms = []
    for item in items:
        # A model's name may hold colons of its own.
        match [part.strip() for part in item.split(":", 2)]:
            case [name, "rule", rule] if data := _rule(rule):
                arms.append((name, data))
            case [name, "llm", model] if model:
                arms.append((name, _model(model, catalogue)))
            case _:
                raise FormError("bad_arm", item[:80], CONF_ARMS)
    return arms


def _rule(rule: str) -> dict[str, Any] | None:
    if rule in RULES:
        return {CONF_DECIDER: rule}
    if (match := re.fullmatch(r"ema([0-9]{1,3})", rule)) and 2 <= (span := int(match[1])) <= DEPTH:
        return {CONF_DECIDER: "ema"} | ({} if span == Ema().span else {CONF_SPAN: span})
    return None


def _model(text: str, catalogue: Catalogue) -> dict[str, Any]:
    provider, _, model = text.partition("@")
    if provider not in catalogue.providers:
        raise FormError("provider_missing", provider[:80], CONF_ARMS)
    model = model or catalogue.usual_model(provider)
    catalogue.check(model, provider, CONF_ARMS)
    return {CONF_DECIDER: LLM, CONF_PROVIDER: provider, CONF_MODEL: model, CONF_DEEP_MODEL: ""}
