"""Starts and ends experiments, and notes each change of settings during one."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from decimal import Decimal
from typing import Any

from ..accounting.journal import JournalWriter
from ..accounting.trader import Role, Trader
from ..accounting.valuation import Valuer
from ..data.market import Market
from ..model.errors import RefusalError, VenueError
from ..model.json import Codec, Json, moment
from ..model.money import plain
from ..model.ports import Journal
from ..model.records import Note, Record
from ..model.state import EXPERIMENT, Memory, StateKey
from ..model.time import Clock, iso

type Settings = dict[str, str]
# Each trader's time-weighted value of 1, by id. One whose holdings have no price is left out.
type Growths = dict[str, float]


@dataclass(frozen=True, slots=True)
class ExperimentHead:
    """Names an experiment. `started` is in ISO form."""

    id: str
    name: str
    started: str


@dataclass(frozen=True, slots=True)
class ExperimentPlan:
    """What an experiment is to find out."""

    name: str
    hypothesis: str
    assumptions: list[str]
    failure_modes: list[str]


@dataclass(frozen=True, slots=True)
class ExperimentStart(ExperimentPlan):
    """The note that starts an experiment."""

    settings: Settings
    growths: Growths


@dataclass(frozen=True, slots=True)
class ExperimentEnd:
    """The note that ends one."""

    conclusion: str
    growths: Growths


@dataclass(frozen=True, slots=True)
class SettingChange:
    """A setting that was changed. None is one that is not set."""

    setting: str
    before: str | None
    after: str | None


_LATEST = StateKey("latest_experiment", ExperimentHead)
_SETTINGS = StateKey("experiment_settings", dict[str, str])
_START = Codec(ExperimentStart)
_END = Codec(ExperimentEnd)
_CHANGE = Codec(SettingChange)


@dataclass(frozen=True, slots=True)
class Experiment:
    """An experiment, put together from its notes. Each of `changes` has its time."""

    id: str
    started: int
    start: ExperimentStart
    changes: Sequence[tuple[int, SettingChange]] = ()
    ended: int | None = None
    end: ExperimentEnd | None = None

    def view(self) -> Json:
        """Describe it."""
        return {
            "id": self.id,
            **{key: value for key, value in _START.encode(self.start).items() if key != "growths"},
            "started": iso(self.started),
            "ended": moment(self.ended),
            "conclusion": self.end and self.end.conclusion,
            "changes": [{"time": iso(time), **_CHANGE.encode(each)} for time, each in self.changes],
        }


class ExperimentRegister:
    """A portfolio's experiments. `settings` are those in force, which change only by a restart."""

    def __init__(
        self,
        settings: Settings,
        valuer: Valuer,
        market: Market,
        history: Journal,
        journal: JournalWriter,
        memory: Memory,
        clock: Clock,
    ) -> None:
        self._settings = settings
        self._valuer = valuer
        self._market = market
        self._history = history
        self._journal = journal
        self._clock = clock
        self._memory = memory
        self._lock = asyncio.Lock()

    @property
    def running(self) -> ExperimentHead | None:
        """The experiment that is running."""
        return self._memory.get(_LATEST) if EXPERIMENT in self._memory else None

    async def note_changes(self) -> None:
        """Record how the settings differ from those that the running experiment last had."""
        if self.running and (changes := _differences(self._memory[_SETTINGS], self._settings)):
            note = self._note(self.running.id, {"changes": list(map(_CHANGE.encode, changes))})
            await self._journal.write(note, _SETTINGS.record(self._settings))

    async def start(self, plan: ExperimentPlan) -> Experiment:
        """Start one, which ends the one before."""
        async with self._lock:
            growths, latest = await self.growths(), self._memory.get(_LATEST)
            key = str(int(latest.id) + 1 if latest else 1)
            start = ExperimentStart(**asdict(plan), settings=self._settings, growths=growths)
            ending, note = self._ending(growths, ""), self._note(key, _START.encode(start))
            await self._journal.write(
                *ending,
                note,
                EXPERIMENT.record(key),
                _LATEST.record(ExperimentHead(key, plan.name, iso(note.time))),
                _SETTINGS.record(self._settings),
            )
        return Experiment(key, note.time, start)

    async def end(self, conclusion: str) -> Experiment:
        """End the one that is running."""
        async with self._lock:
            if not self.running:
                raise RefusalError("no_experiment_running")
            await self._journal.write(*self._ending(await self.growths(), conclusion))
            return await self.find(None)

    async def every(self) -> list[Experiment]:
        """Return all experiments, the latest first."""
        notes = defaultdict[str, list[Note]](list)
        for note in await self._history.notes(EXPERIMENT.name):
            notes[note.subject].append(note)
        return [_experiment(notes[key]) for key in sorted(notes, key=int, reverse=True)]

    async def find(self, wanted: str | None) -> Experiment:
        """Return an experiment by id, or the latest of a name, or with neither the latest."""
        if not (experiments := await self.every()):
            raise RefusalError("no_experiments")
        by_id = (each for each in experiments if wanted in (None, each.id))
        by_name = (e for e in experiments if e.start.name.casefold() == str(wanted).casefold())
        if (found := next(by_id, None) or next(by_name, None)) is None:
            known = ", ".join(f"{each.id} ({each.start.name})" for each in experiments[:10])
            raise RefusalError("unknown_experiment", experiment=str(wanted), experiments=known)
        return found

    async def growths(self) -> Growths:
        """Value the traders at current prices, or at the last known ones if there are none."""
        with suppress(VenueError):
            await self._market.refresh_quotes()
        standings = self._valuer.of_all(self._market.mids)
        return {str(key): standing.growth for key, standing in standings.items()}

    def _ending(self, growths: Growths, conclusion: str) -> list[Record]:
        if not self.running:
            return []
        note = self._note(self.running.id, _END.encode(ExperimentEnd(conclusion, growths)))
        return [note, EXPERIMENT.record(None), _SETTINGS.record(None)]

    def _note(self, key: str, data: Json) -> Note:
        return Note(EXPERIMENT.name, key, int(self._clock.now()), data)


def settings_in_force(all_traders: Sequence[Trader], options: Mapping[str, Any]) -> Settings:
    """Return the host's `options`, which must hold no key, and each trader's models and rules."""
    racers = (trader for trader in all_traders if trader.config.role is not Role.HODLER)
    traders = {
        f"arm {trader.config.name}" if trader.is_arm else "brain": _of(trader) for trader in racers
    }
    return dict(_flat("", {"portfolio": options, **traders}))


def _experiment(notes: Sequence[Note]) -> Experiment:
    started = next(note for note in notes if "name" in note.data)
    ended = next((note for note in notes if "conclusion" in note.data), None)
    changes = [
        (note.time, _CHANGE.decode(each)) for note in notes for each in note.data.get("changes", ())
    ]
    found = Experiment(started.subject, started.time, _START.decode(started.data), changes)
    return replace(found, ended=ended.time, end=_END.decode(ended.data)) if ended else found


def _differences(before: Settings, after: Settings) -> list[SettingChange]:
    """Return each setting that was changed, added or removed."""
    return [
        SettingChange(key, before.get(key), after.get(key))
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _of(trader: Trader) -> dict[str, object]:
    models, strategy = trader.config.models, trader.strategy
    follows_brain = trader.config.role is Role.ARM and not trader.config.own_rules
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
