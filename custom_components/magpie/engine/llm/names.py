"""How users write a model, and when two names mean the same one."""

from collections.abc import Collection
import re
from typing import NamedTuple

from .providers import PROVIDERS

_ROUTING_OR_DATE = re.compile(r":(free|nitro|floor|latest)$|-20\d\d-?\d\d-?\d\d$")


class Choice(NamedTuple):
    """A model at one of the portfolio's providers."""

    provider: str
    model: str

    def __str__(self) -> str:
        return f"{self.provider}@{self.model}"


def choice_named(text: str, usual: str, providers: Collection[str] = ()) -> Choice:
    """Read `provider@model`, or a bare model of the `usual` provider, which may contain an @."""
    provider, at, model = text.partition("@")
    if at and (provider in providers or provider in PROVIDERS):
        return Choice(provider, model)
    return Choice(usual, text)


def identity(model: str) -> str:
    """Return a name without what gateways add: `anthropic/Claude-5.6:free` is `claude-5-6`."""
    name = _ROUTING_OR_DATE.sub("", model.lower().rpartition("/")[2])
    return re.sub(r"[.:_]", "-", name)
