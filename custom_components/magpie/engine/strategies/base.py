"""What every decider declares: its options, data, background jobs and views."""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ..adapters.llm.pricing import USUAL_INPUT_TOKENS, CallSize
from ..model.decisions import Decider, Sleeve
from ..model.errors import RefusalError
from ..model.llm import Model, Models
from ..model.policy import Policy
from ..model.state import StateKey
from ..model.strategy import Strategy
from ..trading.jobs import DeciderJob, JobContext


def _one_call(options: Mapping[str, Any], models: Models, sleeve: Sleeve) -> Sequence[Model]:
    return [sleeve.model_in(models)]


def _whole_sleeve(options: Mapping[str, Any], risk: Policy, sleeve: Decimal, pairs: int) -> Decimal:
    return sleeve


def even_part(options: Mapping[str, Any], risk: Policy, sleeve: Decimal, pairs: int) -> Decimal:
    """Return the `least_buy` of a decider that spreads a sleeve over its pairs."""
    return sleeve / pairs


@dataclass(frozen=True, slots=True)
class FileKeys:
    """Keys of one kind of decider that stand at the top of a strategy file, beside `risk`.

    A file that has `marker` is of this kind, and inherits from the preset of the kind's name.
    `take` removes the keys from a validated file, and returns the options that they make.
    `sections` are merged with the preset's, key by key. `prompts` returns the parts of an
    unvalidated file that may have a `prompt`, each with its path.
    """

    schema: Mapping[Any, Any]
    marker: str
    take: Callable[[dict[str, Any]], Mapping[str, Any]]
    sections: Sequence[str]
    prompts: Callable[[Mapping[str, Any]], Iterable[tuple[tuple[Hashable, ...], Any]]]


@dataclass(frozen=True, slots=True)
class PairSearch:
    """The option that lets a decider find pairs of its own, and the most that it keeps."""

    option: str
    most: int

    def is_on(self, strategy: Strategy) -> bool:
        """Say whether a strategy searches. One that is narrowed to some coins does not."""
        return bool(strategy.options.get(self.option)) and not strategy.pairs


@dataclass(frozen=True, slots=True)
class Abstention:
    """Who does not vote, the others' `shares` of the weight, and the options with only those."""

    absent: Sequence[str]
    shares: Mapping[str, Decimal]
    options: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class DeciderKind:
    """`options` is the schema of the keys beside `type`; `build` gets their validated values.

    `check` gets them too, and raises probatio.Invalid if they do not fit together.
    `asks` returns a model for each call that one slot makes, from which its cost is estimated.
    `call_size` returns the usual size of such a call, given a sleeve and the number of coins.
    `asks_daily` returns the models that it asks outside its slots, each with its calls a day.
    `asks_after` returns the most calls that one slot's trades can lead to later.
    `without_feeds` says who abstains if some feeds have no readings, or None if nobody does.
    `least_buy` returns the share of equity that must be worth an order if it is to work, given a
    sleeve's share and the number of pairs. With `picks_stops` it can name a stop's distance.

    `jobs` returns the work between slots of a decider that `build` made. `forget` is called for
    every trader at a start, to drop what this kind stored for one that no longer uses it.
    `bulky_notes` are the kinds of the notes that show what a decision saw. Each has its row's time
    and the `sleeve_subject`, and expires with the prompt. `verdict` is the JSON path in a row's
    detail at which its jobs write whether the decision was right, and `reflection` that of a
    reflection's text. `learned` are the keys of what a trader takes along when it is promoted, as
    they do not depend on its books or its diary.
    """

    build: Callable[[Mapping[str, Any], Models | None], Decider]
    options: Mapping[Any, Any] = field(default_factory=dict)
    check: Callable[[Mapping[str, Any]], object] = lambda _: None
    needs_model: bool = False
    asks: Callable[[Mapping[str, Any], Models, Sleeve], Sequence[Model]] = _one_call
    call_size: Callable[[Strategy, Sleeve, int], CallSize] = lambda *_: CallSize(USUAL_INPUT_TOKENS)
    asks_daily: Callable[[Mapping[str, Any], Models], Sequence[tuple[Model, float]]] = lambda *_: ()
    asks_after: Callable[[Mapping[str, Any], Models], Sequence[Model]] = lambda *_: ()
    without_feeds: Callable[[Mapping[str, Any], Set[str]], Abstention | None] = lambda *_: None
    least_buy: Callable[[Mapping[str, Any], Policy, Decimal, int], Decimal] = _whole_sleeve
    picks_stops: bool = False
    jobs: Callable[[Any, JobContext], Sequence[DeciderJob]] = lambda *_: ()
    forget: Callable[[JobContext], Awaitable[None]] | None = None
    bulky_notes: Sequence[str] = ()
    verdict: str | None = None
    reflection: str | None = None
    learned: Sequence[StateKey[Any]] = ()
    file_keys: FileKeys | None = None
    pair_search: PairSearch | None = None


def sleeve_subject(trader: str, sleeve: str) -> str:
    """Return the subject of a sleeve's bulky notes."""
    return f"{trader}/{sleeve}"


def required(models: Models | None) -> Models:
    """Return the models, for a decider that cannot do without."""
    if models is None:
        raise RefusalError("model_needed")
    return models
