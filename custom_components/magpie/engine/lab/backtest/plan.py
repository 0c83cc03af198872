"""Fits a job to its candles, and says what it would take, before anything is spent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, lcm
from typing import NamedTuple

from ...accounting.trader import Role, TraderConfig
from ...adapters.llm.pricing import Cost, estimate_cost
from ...analytics.review import reviews_between
from ...model.errors import RefusalError
from ...model.json import Json
from ...model.market import Pair
from ...model.time import DAY, Timetable, format_duration, iso
from ...strategies.catalog import DECIDERS, needs_model, slot_cost
from ..caps import Cap, Estimate
from .job import (
    FEED_COVERAGE,
    Job,
    common_currency,
    is_between_candles,
    is_recorded,
    shortcomings,
    timeframes_of,
    too_coarse,
)
from .tape import Recording


class Cached(NamedTuple):
    """How many of a run's first answers the cache has, and when it first lacks one, if ever."""

    answers: int = 0
    until: int | None = 0


@dataclass(frozen=True, slots=True)
class BacktestPlan:
    """A job that can run. Its recordings all have one interval, and stop at `end`."""

    job: Job
    recordings: Mapping[Pair, Recording]
    interval: int
    start: int
    end: int
    # Who was left out for want of feeds, in words.
    abstentions: Sequence[str] = ()
    cached: Cached = Cached()  # noqa: RUF009 - it is a tuple

    @classmethod
    def of(cls, job: Job, recordings: Mapping[Pair, Recording]) -> BacktestPlan:
        """Raise RefusalError if the data is too coarse or too short, or lacks needed feeds."""
        for pair, (table, *_) in recordings.items():
            if DAY % table.interval or table.start % table.interval:
                size, opens = format_duration(table.interval), iso(table.start)
                raise RefusalError("backtest_off_grid", pair=pair, size=size, first=opens)
        interval = lcm(*(recording.table.interval for recording in recordings.values()))
        _check_configs(job, recordings, interval)
        since = 0 if job.warm_up else job.start or 0
        first = max(recording.table.start for recording in recordings.values())
        last = min(recording.table.end for recording in recordings.values())
        # The first decision needs a close to go by.
        start, end = max(max(first, since) + interval, job.start or 0), min(last, job.end or last)
        start, end = start + -start % interval, end - end % interval
        cut = {
            pair: recording._replace(table=recording.table.rolled_up(interval).between(since, end))
            for pair, recording in recordings.items()
        }
        tables = [recording.table for recording in cut.values()]
        if all(tables):
            # The period may begin in a gap.
            start = max(start, *(table.start + interval for table in tables))
        if end <= start or not all(table.between(start, end) for table in tables):
            raise RefusalError("backtest_no_period", first=iso(first), last=iso(last))
        plan = cls(job, cut, interval, start, end)
        return plan._with_abstentions()

    @property
    def bars(self) -> int:
        """The length of the period, in candles."""
        return (self.end - self.start) // self.interval

    @property
    def reviews(self) -> int:
        """How many monthly reviews each trader with a model gets."""
        last = self.end - self.interval
        return reviews_between(self.start, last, self.job.zone) if self.job.asks_a_model else 0

    def cost(self) -> Cost:
        """Return what asking at every slot would cost, from where the cached answers end."""
        if self.cached.until is None:
            return Cost()
        since = max(self.start, self.cached.until)
        costs = (each for config in self.job.configs for each in self._costs(config, since))
        return sum(costs, Cost())

    def estimate(self) -> Json:
        """Describe the run to come. `needs` names the caps that it must be given."""
        return {
            "start": iso(self.start),
            "end": iso(self.end),
            "interval": format_duration(self.interval),
            "bars": self.bars,
            **self._estimate().view(),
            "cached": self.cached.answers,
            **self._about_grid(),
            "warnings": self.warnings(),
        }

    def check_cap(self) -> Cap:
        """Return the cap to keep to. Raises RefusalError."""
        return self._estimate().check_cap()

    def warnings(self) -> list[str]:
        """Return what to bear in mind when reading the results."""
        budget = self._estimate().warnings()
        return [*budget, *self._about_data(), *self._about_traders(), *self._about_masking()]

    def _estimate(self) -> Estimate:
        return Estimate(self.cost(), self.job.cap, self.job.spare)

    def _about_grid(self) -> Json:
        if not (grid := self.job.grid):
            return {}
        edges = grid.edges(self.start, self.end, self.interval)
        return {"variants": len(grid.variants), "holdout_start": iso(edges[0]) if edges else None}

    def _lacking_feeds(self, config: TraderConfig) -> list[str]:
        notes, feeds = self.job.shown_notes, config.strategy.feeds
        return [feed for feed in feeds if not is_recorded(feed, notes, self.start, self.end)]

    def _with_abstentions(self) -> BacktestPlan:
        """Leave out the agents that would have none of their feeds, and an arm with no others."""
        configs, notes = [], []
        why = "masking hides their feeds"
        if not self.job.masked:
            why = f"their feeds have readings for under {FEED_COVERAGE:.0%} of the period"
        for config in self.job.configs:
            strategy, lacking = config.strategy, set(self._lacking_feeds(config))
            if not (found := DECIDERS[strategy.decider].without_feeds(strategy.options, lacking)):
                configs.append(config)
                continue
            absent = ", ".join(found.absent)
            if found.shares:
                configs.append(replace(config, strategy=replace(strategy, options=found.options)))
                shares = ", ".join(f"{name} {share:.0%}" for name, share in found.shares.items())
                notes.append(
                    f"Agents of {config.name} abstain, since {why}: {absent}. "
                    f"The weights are rescaled to {shares}."
                )
            elif config.role is Role.ARM:
                notes.append(f"{config.name} is left out: all its voters abstain, since {why}.")
            else:
                raise RefusalError("backtest_no_feeds", name=config.name, readers=absent)
        return replace(self, job=replace(self.job, configs=configs), abstentions=notes)

    def _costs(self, config: TraderConfig, since: int) -> Iterator[Cost]:
        strategy, models = config.strategy, config.models
        if not (models and needs_model(strategy)):
            return
        kind = DECIDERS[strategy.decider]
        for sleeve in strategy.sleeves:
            if sleeve.cadence:
                timetable = Timetable(sleeve.cadence, self.job.zone)
                slots = timetable.count(timetable.latest(since), self.end - self.interval)
                for model in kind.asks(strategy.options, models, sleeve):
                    yield slot_cost(strategy, sleeve, model, slots, len(self.recordings))
                for model in kind.asks_after(strategy.options, models):
                    yield estimate_cost(model, slots)
        # A review is held some hours after its month has ended.
        reviewed = max(self.start, since - DAY)
        reviews = reviews_between(reviewed, self.end - self.interval, self.job.zone)
        yield estimate_cost(models.deep, reviews)
        for model, a_day in kind.asks_daily(strategy.options, models):
            # Such work may be done once at the start, before its usual hour.
            yield estimate_cost(model, ceil(a_day * (self.end - since) / DAY) + bool(a_day))

    def _about_data(self) -> Iterator[str]:
        if self.job.start and self.start > self.job.start + self.interval:
            yield f"The data is shorter than the period: it starts at {iso(self.start)}."
        if self.job.end and self.end < self.job.end - self.interval:
            yield f"The data is shorter than the period: it ends at {iso(self.end)}."
        for pair, recording in self.recordings.items():
            yield from (f"{pair}: {note}" for note in recording.notes)
            table = recording.table.between(self.start, self.end)
            if missing := self.bars - len(table):
                yield f"{pair} lacks {missing:,} of {self.bars:,} candles. Gaps are not filled."

    def _about_traders(self) -> Iterator[str]:
        for config in self.job.configs:
            longest = max(timeframes_of(config), default=self.interval)
            history = self.start - max(each.reach(longest) for each in self.recordings.values())
            yield from shortcomings(config, self.interval, history)
            for pair in config.strategy.pairs_in(common_currency(self.recordings)):
                if pair not in self.recordings:
                    yield f"{config.name} goes without {pair}: there are no candles for it."
        late = {
            sleeve.name: None
            for config in self.job.configs
            for sleeve in config.strategy.sleeves
            if sleeve.cadence
            and is_between_candles(sleeve.cadence, self.job.zone, self.interval, self.start)
        }
        if late:
            size = format_duration(self.interval)
            yield f"Slots that fall inside {size} candles wait for their close: {', '.join(late)}."

    def _about_masking(self) -> Iterator[str]:
        job = self.job
        if job.asks_a_model and not job.mask:
            yield "Contaminated: the model sees real names, dates and prices, and may recall them."
        yield from self.abstentions
        for config in job.configs:
            strategy = config.strategy
            if needs_model(strategy) and (absent := self._lacking_feeds(config)):
                yield f"{config.name} goes without the feeds {', '.join(absent)}."
            if strategy.risk.min_news_count and not job.has_headlines(config):
                yield f"With no headlines, {config.name}'s min_news_count is switched off."


def _check_configs(job: Job, recordings: Mapping[Pair, Recording], interval: int) -> None:
    for config in job.configs:
        if needed := too_coarse(config, interval):
            size = format_duration(interval)
            raise RefusalError("backtest_too_coarse", name=config.name, needed=needed, size=size)
        config.strategy.check_pairs(recordings, common_currency(recordings))
