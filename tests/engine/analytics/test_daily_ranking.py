"""The daily ranking, on the simulator's twelve coins."""

from dataclasses import replace
import json
import re

from aiohttp import web
import pytest

from custom_components.magpie.engine.accounting.trader import Role, TraderConfig
from custom_components.magpie.engine.adapters.catalog import VENUES
from custom_components.magpie.engine.adapters.exchange import VenueSettings
from custom_components.magpie.engine.analytics.edge import day_score
from custom_components.magpie.engine.model.errors import RefusalError, VenueError
from custom_components.magpie.engine.model.events import EdgeFound
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.model.time import DAY, HOUR, MINUTE, ManualClock
from custom_components.magpie.engine.strategies.ranking import ranking_size
from tests.engine.data.support import tokens
from tests.engine.workbench import ONE_SLEEVE, PORTFOLIO_STATE, analytics_of


def coins_in(asked):
    return re.search(r"Rank these \d+ coins: (.*)\.", asked.user)[1].split(", ")


class Live:
    def __init__(self, workbench):
        self.workbench, self.clock = workbench, workbench.clock
        self.models = workbench.stand_ins.models
        self.models.reply = lambda asked: json.dumps({"ranking": coins_in(asked), "reason": "A-Z"})
        self._then = ManualClock(0)
        settings = VenueSettings("EUR", KRAKEN_ENTRY_FEES, self._then, workbench.session)
        self._truth = VENUES["simulator"].open(settings).prices
        self.found = []

    async def open(self, strategy=ONE_SLEEVE, *, on=True, venue="simulator"):
        models = self.workbench.models()
        brain = TraderConfig(
            "brain", "brain", Role.BRAIN, self.workbench.strategy(strategy), models
        )
        configs = [replace(brain, ranks_with=models.fast if on else None)]
        self.portfolio = await self.workbench.open(venue=venue, configs=configs)
        self.analytics = await analytics_of(self.portfolio)
        self.portfolio.events.on(EdgeFound, self.found.append)

    async def after(self, seconds):
        self.clock.set(self.clock.time + seconds)
        await self.analytics.rankings.run_due()
        return self.edge

    @property
    def edge(self):
        return PORTFOLIO_STATE.encode(self.analytics.view.read())["traders"][0]["edge"]

    async def returns(self, pairs, start):
        self._then.set(start)
        before = await self._truth.quotes(pairs)
        self._then.set(start + DAY)
        after = await self._truth.quotes(pairs)
        return [float(after[pair].mid / before[pair].mid) - 1 for pair in pairs]


@pytest.fixture
async def live(workbench, monkeypatch):
    # The simulator takes seconds to invent two years of twelve coins.
    monkeypatch.setattr("custom_components.magpie.engine.analytics.ranking_market.HISTORY", 32)
    opened = Live(workbench)
    await opened.open()
    return opened


@pytest.mark.parametrize("away", [DAY, 9 * DAY])
async def test_a_day_is_scored_from_its_answer_on_however_late_that_is_done(live, away):
    reply = live.models.reply

    def slowly(asked):
        live.clock.set(live.clock.time + HOUR)
        return reply(asked)

    assert (await live.after(MINUTE))["status"] == "waiting"
    live.models.script.append(slowly)
    edge = await live.after(59 * MINUTE)
    answered_at, pairs = live.clock.time, edge["ranking"]
    assert (edge["status"], len(pairs), edge["asked"]) == ("answered", 12, 0)
    assert re.fullmatch(r"Cannot tell yet: about \d+ more days if it has no edge", edge["sentence"])
    await live.after(DAY - MINUTE)
    assert len(live.models.asked) == 1

    await live.open()
    edge = await live.after(away - DAY + MINUTE)
    expected = 100 * day_score(await live.returns(pairs, answered_at))
    assert edge["edge_pct"] == pytest.approx(expected, abs=1e-3)
    assert [each["answered"] for each in (edge, *edge["controls"].values())] == [1, 1, 1]
    assert len(live.models.asked) == 2
    assert await live.workbench.diary() == []


async def test_an_answer_whose_prices_are_gone_is_not_held_against_the_model(live):
    await live.after(HOUR)
    edge = await live.after(40 * DAY)
    assert (edge["asked"], edge["unscored"], edge["status"]) == (0, 1, "answered")


async def test_a_failure_is_shown_and_counts_once_until_a_retry_puts_it_right(live):
    live.models.script.extend(web.Response(status=429) for _ in range(2))
    await live.after(HOUR)
    edge = await live.after(HOUR)
    assert (edge["status"], edge["cause"], edge["asked"]) == ("failed", "rate_limited", 1)
    edge = await live.after(4 * HOUR)
    assert (edge["status"], edge["asked"]) == ("answered", 0)

    live.models.reply = '{"ranking": ["BTC"], "reason": "Only this."}'
    edge = await live.after(DAY)
    assert (edge["status"], edge["cause"], edge["ranking"]) == ("failed", "malformed", [])
    assert edge["sentence"] == "No verdict: it answered only 1 of 2 days"
    assert live.analytics.view.read().brain.status == "active"


async def test_a_silent_venue_is_not_the_models_failure(live, monkeypatch):
    async def silent(*_):
        raise VenueError("Down.")

    with monkeypatch.context() as patch:
        patch.setattr(live.portfolio.market.prices, "candles", silent)
        edge = await live.after(HOUR)
    assert (edge["status"], edge["cause"], edge["asked"]) == ("failed", "no_prices", 0)
    assert (await live.after(HOUR))["status"] == "answered"


async def test_it_keeps_clear_of_a_slot(live):
    live.models.script.append('{"orders": [], "reason": "Wait."}')
    await live.portfolio.cycle()
    assert (await live.after(5 * HOUR - 2 * MINUTE))["status"] == "waiting"


async def test_it_pauses_with_the_halt_and_the_switch_and_starts_anew_with_a_record(live):
    await live.after(HOUR)
    await live.portfolio.halt.engage()
    edge = await live.after(DAY)
    assert (edge["status"], edge["answered"], len(live.models.asked)) == ("paused", 1, 1)
    with pytest.raises(RefusalError, match="ranking_paused"):
        await live.analytics.rankings.run_now()
    await live.portfolio.halt.resume()

    await live.open(on=False)
    edge = await live.after(DAY)
    assert (edge["status"], edge["answered"], len(live.models.asked)) == ("off", 1, 1)

    await live.open(ONE_SLEEVE.replace("3d", "4d"))
    assert (live.edge["sentence"], live.edge["answered"]) == ("Not tested yet", 0)
    await live.after(HOUR)
    await live.after(DAY)
    assert live.analytics.rankings.of("brain").tried == 2


async def test_a_model_that_knows_tomorrow_is_announced_once_for_each_finding(live):
    async def knowing(asked):
        pairs = [f"{coin}/EUR" for coin in coins_in(asked)]
        returns = await live.returns(pairs, live.clock.time)
        order = [pair for _, pair in sorted(zip(returns, pairs, strict=True), reverse=True)]
        return json.dumps({"ranking": order})

    live.models.reply = knowing
    await live.after(HOUR)
    while live.edge["pays_fees"] == "undecided":
        assert (await live.after(DAY))["asked"] < 20
    told = list(live.found)
    await live.open()
    edge = await live.after(DAY)
    assert edge["sentence"] == "Good enough to pay its fees"
    assert live.found == told
    assert [each.pays_fees for each in told].count("yes") == 1
    assert live.analytics.view.read().skill.sentence == edge["sentence"]


async def test_a_currency_with_too_few_coins_is_ranked_and_scored_in_dollars(live):
    workbench = live.workbench
    workbench.stand_ins.kraken.list_in_dollars(coins := [f"C{n}" for n in range(12)])
    await live.open(ONE_SLEEVE + "feeds: [depth]", venue="kraken_paper")

    asked = await live.after(15 * MINUTE)
    scored = await live.after(DAY + 10 * MINUTE)

    assert sorted(asked["ranking"]) == sorted(f"{coin}/USD" for coin in coins)
    assert (scored["answered"], scored["unscored"]) == (1, 0)
    assert "Order book within 1%" in live.models.asked[0].user


async def test_the_estimate_has_the_size_of_the_real_question(workbench):
    live = Live(workbench)
    await live.open(ONE_SLEEVE + "feeds: [depth]")

    await live.after(HOUR)

    (asked,) = live.models.asked
    size = ranking_size(live.portfolio.brain.strategy, len(coins_in(asked)))
    assert size.input == pytest.approx(tokens(asked), rel=0.15)
