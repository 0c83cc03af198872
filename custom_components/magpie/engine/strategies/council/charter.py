"""Who sits on a council and how its votes are counted, as a strategy file says it."""

from collections.abc import Hashable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import probatio

from ...data.feeds.catalog import feed_list
from ...model import validators
from ...model.llm import Model, Models
from ...model.money import ONE, ZERO, plain
from ..base import FileKeys

MAX_AGENTS = 25
MAX_PAIRS = 5
MAX_PROMPT = 20_000


class Agent(NamedTuple):
    """One seat. Without a `model` it has the trader's, and without `feeds` the strategy's."""

    name: str
    prompt: str
    model: str | None = None
    provider: str | None = None
    weight: Decimal = ONE
    is_veto: bool = False
    feeds: tuple[str, ...] | None = None

    def model_in(self, models: Models, *, deep: bool = False) -> Model:
        """Return the model that it asks. Raises RefusalError if its provider is missing."""
        if self.model:
            return models.named(self.model, self.provider)
        return models.deep if deep else models.fast


class Charter(NamedTuple):
    """The floor is a fraction here. `pairs` is how many the council votes on in a slot."""

    agents: tuple[Agent, ...]
    floor: Decimal
    threshold: Decimal
    narrator: Agent | None
    pairs: int

    @property
    def seats(self) -> tuple[Agent, ...]:
        """Everyone who is asked about a pair."""
        return (*self.agents, self.narrator) if self.narrator else self.agents


def _seated(values: Mapping[str, Any]) -> Agent:
    if "provider" in values and "model" not in values:
        raise probatio.Invalid("name a model of this provider too", path=["provider"])
    return Agent(**values)


def _council(agents: list[Agent]) -> tuple[Agent, ...]:
    for place, agent in enumerate(agents):
        if any(agent.name == other.name for other in agents[:place]):
            raise probatio.Invalid("two agents have this name", path=[place, "name"])
        if agent.is_veto and any(other.is_veto for other in agents[:place]):
            raise probatio.Invalid("only one agent may have a veto", path=[place, "is_veto"])
    if not sum((agent.weight for agent in agents if not agent.is_veto), ZERO):
        raise probatio.Invalid("at least one agent without a veto needs a weight above 0")
    return tuple(agents)


def _floor(value: object) -> Decimal:
    if 0 < (floor := validators.number(0, 100)(value)) < 1:
        meant = plain(floor * 100)
        raise probatio.Invalid(f"expected a percentage, not {value}: for {meant}%, write {meant}")
    return floor / 100


def _narrator(values: dict[str, Any]) -> Agent | None:
    enabled = values.pop("enabled", True)
    narrator = _seated({"name": "deliberation", **values})
    return narrator if enabled else None


_WORD = probatio.All(str, probatio.Length(1, 200))
_SEAT = {
    probatio.Required("prompt"): probatio.All(str, probatio.Length(1, MAX_PROMPT)),
    probatio.Optional("model"): _WORD,
    probatio.Optional("provider"): _WORD,
}
AGENT_KEYS = {
    probatio.Required("name"): probatio.All(str, probatio.Length(1, 40)),
    **_SEAT,
    probatio.Optional("weight"): validators.number(0, 1000),
    probatio.Optional("is_veto"): probatio.Boolean(),
    probatio.Optional("feeds"): feed_list,
}
_KEYS = {
    probatio.Optional("agents"): probatio.All(
        [probatio.All(AGENT_KEYS, _seated)], probatio.Length(1, MAX_AGENTS), _council
    ),
    probatio.Optional("scoring"): {
        probatio.Required("confidence_floor"): _floor,
        probatio.Required("trade_threshold"): validators.number(0.01, 1),
    },
    probatio.Optional("deliberation"): probatio.All(
        {probatio.Optional("enabled"): probatio.Boolean(), **_SEAT}, _narrator
    ),
}


def _take_charter(values: dict[str, Any]) -> dict[str, Charter]:
    """Take the council's keys out of a validated file, and add its agents' feeds to the file's."""
    if not 1 <= len(values["pairs"]) <= MAX_PAIRS:
        raise probatio.Invalid(f"a council votes on 1 to {MAX_PAIRS} pairs", path=["pairs"])
    agents = tuple(
        agent._replace(feeds=values["feeds"]) if agent.feeds is None else agent
        for agent in values.pop("agents")
    )
    wanted = (name for agent in agents for name in agent.feeds)
    values["feeds"] = tuple(dict.fromkeys((*values["feeds"], *wanted)))
    scoring, narrator = values.pop("scoring"), values.pop("deliberation")
    floor, threshold = scoring["confidence_floor"], scoring["trade_threshold"]
    return {"charter": Charter(agents, floor, threshold, narrator, len(values["pairs"]))}


def _seats(values: Mapping[str, Any]) -> Iterator[tuple[tuple[Hashable, ...], object]]:
    if isinstance(agents := values.get("agents"), list):
        yield from ((("agents", place), agent) for place, agent in enumerate(agents))
    yield ("deliberation",), values.get("deliberation")


COUNCIL_KEYS = FileKeys(_KEYS, "agents", _take_charter, ("scoring", "deliberation"), _seats)
