"""Home Assistant folders whose portfolio has years behind it, made by the real pipeline.

Making one takes minutes, so it is kept for the day, or until the way of storing changes.
"""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from hashlib import sha256
from inspect import getsource
import json
import os
from pathlib import Path
from random import Random
import shutil
import sys
from time import time
from typing import Any, NamedTuple
from unittest.mock import patch
from zoneinfo import ZoneInfo

from aiohttp import ClientSession

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.adapters.exchange import Exchange
from custom_components.magpie.engine.adapters.llm.budget import Budget
from custom_components.magpie.engine.adapters.llm.client import Connection, ModelSet, ProviderModel
from custom_components.magpie.engine.adapters.llm.pricing import PriceTable
from custom_components.magpie.engine.adapters.llm.providers import Access
from custom_components.magpie.engine.adapters.memory import MemoryJournal
from custom_components.magpie.engine.adapters.simulated.paper import InstantVenue
from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.adapters.sqlite.schema import MIGRATIONS
from custom_components.magpie.engine.analytics.daily_ranking import RANKINGS, LastRanking, Rankings
from custom_components.magpie.engine.analytics.edge import PANEL_SIZE
from custom_components.magpie.engine.data.feeds import open_feeds
from custom_components.magpie.engine.kernel import Setup, compact, open_analytics, open_portfolio
from custom_components.magpie.engine.lab.replay import replay
from custom_components.magpie.engine.model.events import EventBus
from custom_components.magpie.engine.model.time import DAY, HOUR, ManualClock
from custom_components.magpie.engine.strategies.catalog import needs_model
from custom_components.magpie.engine.strategies.files import load_strategy
from custom_components.magpie.engine.strategies.ranking import CONTROLS
from custom_components.magpie.traders import with_decider
from scripts.hass.instance import HOME
from tests.standins import lifelike, server

from .actors import Tape, Voice
from .house import AT_MARKET, house_in

# Large enough that years of fees leave every sleeve something to trade with.
STAKE = 30_000


class Shape(NamedTuple):
    """How large a portfolio is. With no `arms`, it has eight on models."""

    name: str
    days: int
    pairs: int = 2
    arms: Sequence[str] = ()


FIVE_YEARS = Shape("five-years", 5 * 365)


async def folder_of(shape: Shape) -> Path:
    """Return a folder to copy and boot."""
    cache = Path(os.environ["MAGPIE_HOME"]) / ".bench"
    made_from = shape, MIGRATIONS, getsource(live), datetime.now(UTC).date()
    key = sha256(repr(made_from).encode()).hexdigest()[:8]
    if not (folder := cache / f"{shape.name}-{key}").exists():
        print(f"Living through {shape.days} days ...", file=sys.stderr)
        for old in cache.glob(f"{shape.name}-*"):
            shutil.rmtree(old)
        unfinished = folder.with_suffix(".unfinished")
        await _make(unfinished, shape)
        unfinished.rename(folder)
    return folder


async def _make(config: Path, shape: Shape) -> None:
    async with house_in(config) as house:
        coins = lifelike.COINS[: shape.pairs]
        entry_id = await house.add_race("kraken_paper", shape.arms, pairs=coins, stake=STAKE)
    stored = json.loads((config / ".storage" / "core.config_entries").read_text())
    entry = next(entry for entry in stored["data"]["entries"] if entry["entry_id"] == entry_id)
    traders = [(Role.BRAIN, entry["title"], entry["options"])] + [
        (arm["subentry_id"], arm["title"], arm["data"])
        for arm in entry["subentries"]
        if arm["subentry_type"] == "arm"
    ]
    path = config / "magpie" / f"{entry_id}.db"
    # With its marker files, or the new books would pass for older ones and come up halted.
    for file in path.parent.glob(f"{entry_id}.*"):
        file.unlink()
    strategy = config / "magpie" / "strategies" / AT_MARKET
    await live(path, strategy, traders, entry["options"]["pairs"], shape.days)


async def live(
    path: Path,
    strategy: Path,
    traders: Sequence[tuple[str, str, Any]],
    pairs: list[str],
    days: int,
    *,
    ranking: bool = False,
) -> None:
    """Write the database of a portfolio's last days. Each trader is an id, a name and settings.

    It leaves what a live one would: hourly valuations, candles, feeds, grades, reviews and
    bundles of old prompts. Daily rankings take long, so without `ranking` they are not asked
    and only leave their scores.
    """
    until = time() // HOUR * HOUR
    clock, batch, pundit = ManualClock(until - days * DAY), MemoryJournal(), lifelike.Pundit()
    tape = Tape([*pairs, *(f"{coin}/EUR" for coin in lifelike.COINS[:PANEL_SIZE])], clock)
    venue = InstantVenue(tape, clock)
    async with AsyncExitStack() as resources:
        outside = server.serve(*lifelike.services(clock, pundit, long_lists=False))
        url = await resources.enter_async_context(outside)
        resources.enter_context(patch.dict(os.environ, MAGPIE_URL=url))
        events, session = EventBus(), await resources.enter_async_context(ClientSession())
        feeds = open_feeds(tape, session, clock, events=events)
        database = await Database.open(path)
        resources.push_async_callback(database.close)
        configs = [_config(*trader, strategy, pundit, clock) for trader in traders]
        zone, exchange = ZoneInfo(str(HOME["time_zone"])), Exchange(tape, venue, venue)
        portfolio = await open_portfolio(
            Setup(
                "EUR",
                Decimal(STAKE),
                pairs,
                zone,
                configs,
                exchange,
                feeds,
                batch,
                clock,
                events=events,
                ranking_feeds=partial(open_feeds, session=session, clock=clock),
            )
        )
        analytics = await open_analytics(
            portfolio, database, Budget(Decimal(0), clock, zone, {}, {})
        )

        async def store() -> None:
            await database.write(batch.records)
            batch.records.clear()

        # No ranking is asked just before a slot, so each step ends at half past.
        step = (1 if ranking else 7) * DAY + HOUR // 2
        while clock.time < until:
            await replay(portfolio, clock, min(until, clock.time // HOUR * HOUR + step), HOUR)
            await portfolio.market.archive()
            await store()
            await compact(database, clock.time)
            await analytics.performance.update()
            await analytics.reviews.run_due()
            if ranking:
                await analytics.rankings.run_due()
        for config in () if ranking else configs:
            if config.ranks_with:
                rankings = _scored(analytics.rankings.of(config.id), days, pundit.dice)
                await portfolio.journal.write(RANKINGS.record(rankings, config.id))
        await store()


def _scored(rankings: Rankings, days: int, dice: Random) -> Rankings:
    def by_chance() -> list[Any]:
        return [round(dice.gauss(0, 0.01), 6) for _ in range(days)]

    controls = {name: by_chance() for name in CONTROLS}
    # With one of today, no boot spends its first half minute on a ranking.
    return replace(
        rankings, scores=by_chance(), controls=controls, last=LastRanking(int(time()), 1)
    )


def _config(
    key: str, name: str, settings: Any, strategy: Path, pundit: Any, clock: ManualClock
) -> TraderConfig:
    role = Role.BRAIN if key == Role.BRAIN else Role.ARM
    config = TraderConfig(key, name, role, with_decider(load_strategy(strategy), settings))
    if not needs_model(config.strategy):
        return config
    connection = Connection(
        Access(settings["provider"]), Voice(pundit), clock, PriceTable(), EventBus()
    )
    fast = ProviderModel(connection, settings["model"])
    deep = replace(fast, label=settings.get("deep_model") or fast.label)
    models = ModelSet(fast, deep, lambda model, provider: fast)
    return replace(config, models=models, ranks_with=fast)
