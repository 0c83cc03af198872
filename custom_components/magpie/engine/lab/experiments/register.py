"""Starts and ends experiments, and notes each change of settings during one."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from ...accounting.journal import JournalWriter
from ...accounting.trader import Role, Trader
from ...accounting.valuation import Valuer
from ...data.market import Market
from ...model.errors import RefusalError, VenueError
from ...model.json import Json
from ...model.money import plain
from ...model.ports import Journal
from ...model.records import PORTFOLIO, Note, Record, State
from ...model.state import EXPERIMENT, Memory
from ...model.time import Clock, iso

type Settings = dict[str, str]


def settings_in_force(all_traders: Sequence[Trader], options: Mapping[str, Any]) -> Settings:
    """Return the host's `options`, which must hold no key, and each trader's models and rules."""
    racers = (trader for trader in all_traders if trader.config.role is not Role.HODLER)
    traders = {
        f"arm {trader.config.name}" if trader.is_arm else "brain": _of(trader) for trader in racers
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


_LATEST = "latest_experiment"
_SETTINGS = "experiment_settings"

# Each trader's time-weighted value of 1, by id. One whose holdings have no price is left out.
type Growths = dict[str, float]


class Experiment(NamedTuple):
    """Its notes: one for the start, one for each change of settings, and one for the end."""

    started: Note
    changes: list[Note]
    ended: Note | None

    def view(self) -> Json:
        """Describe it."""
        return {
            "id": self.started.subject,
            **{key: value for key, value in self.started.data.items() if key != "growths"},
            "started": iso(self.started.time),
            "ended": self.ended and iso(self.ended.time),
            "conclusion": self.ended and self.ended.data["conclusion"],
            "changes": [
                {"time": iso(note.time), **change}
                for note in self.changes
                for change in note.data["changes"]
            ],
        }


class Register:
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
        self._state = memory.raw
        self._lock = asyncio.Lock()

    @property
    def running(self) -> Json | None:
        """The id, name and start of the experiment that is running."""
        latest: Json | None = self._state.get(_LATEST)
        return latest if EXPERIMENT.name in self._state else None

    async def note_changes(self) -> None:
        """Record how the settings differ from those that the running experiment last had."""
        if self.running and (changes := differences(self._state[_SETTINGS], self._settings)):
            note = self._note(self.running["id"], {"changes": changes})
            await self._journal.write(note, State(PORTFOLIO, _SETTINGS, self._settings))

    async def start(self, plan: Json) -> Experiment:
        """Start one with a `name` and whatever else is in its plan. That ends the one before."""
        async with self._lock:
            growths, latest = await self.growths(), self._state.get(_LATEST)
            key = str(int(latest["id"]) + 1 if latest else 1)
            ending = self._ending(growths, "")
            note = self._note(key, {**plan, "settings": self._settings, "growths": growths})
            head = {"id": key, "name": plan["name"], "started": iso(note.time)}
            values = {EXPERIMENT.name: key, _LATEST: head, _SETTINGS: self._settings}
            await self._journal.write(
                *ending, note, *(State(PORTFOLIO, *item) for item in values.items())
            )
        return Experiment(note, [], None)

    async def end(self, conclusion: str) -> Experiment:
        """End the one that is running."""
        async with self._lock:
            if not self.running:
                raise RefusalError("no_experiment_running")
            await self._journal.write(*self._ending(await self.growths(), conclusion))
            return await self.find(None)

    async def find(self, wanted: str | None) -> Experiment:
        """Return an experiment by id, or the latest of a name, or with neither the latest."""
        notes = await self._history.notes(EXPERIMENT.name)
        starts = sorted((n for n in notes if "name" in n.data), key=lambda n: -int(n.subject))
        if not starts:
            raise RefusalError("no_experiments")
        by_id = (note for note in starts if wanted in (None, note.subject))
        by_name = (n for n in starts if n.data["name"].casefold() == str(wanted).casefold())
        if (started := next(by_id, None) or next(by_name, None)) is None:
            known = ", ".join(f"{note.subject} ({note.data['name']})" for note in starts[:10])
            raise RefusalError("unknown_experiment", experiment=str(wanted), experiments=known)
        own = [note for note in notes if note.subject == started.subject]
        ended = next((note for note in own if "conclusion" in note.data), None)
        return Experiment(started, [note for note in own if "changes" in note.data], ended)

    async def growths(self) -> Growths:
        """Value the traders at current prices, or at the last known ones if there are none."""
        with suppress(VenueError):
            await self._market.refresh_quotes()
        standings = self._valuer.of_all(self._market.mids)
        return {str(key): standing.growth for key, standing in standings.items()}

    def _ending(self, growths: Growths, conclusion: str) -> list[Record]:
        if not self.running:
            return []
        note = self._note(self.running["id"], {"conclusion": conclusion, "growths": growths})
        return [note, State(PORTFOLIO, EXPERIMENT.name, None), State(PORTFOLIO, _SETTINGS, None)]

    def _note(self, key: str, data: Json) -> Note:
        return Note(EXPERIMENT.name, key, int(self._clock.now()), data)
