"""The review and its lessons."""

import asyncio
from datetime import UTC, datetime
import json

from aiohttp import web
import pytest

from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.time import DAY, HOUR
from custom_components.magpie.engine.trading.promotions import Promoted
from tests.engine.workbench import ONE_SLEEVE
from tests.standins.models import answer

FEBRUARY = datetime(2027, 2, 1, 5, tzinfo=UTC).timestamp()
RULE = ONE_SLEEVE + "decider: {type: dca}\n"


def note(text):
    return json.dumps({"lessons": text})


async def test_each_model_reads_its_own_record_and_gets_its_own_lessons(race):
    race.models.script += [
        answer("buy", "BTC/EUR", 0.5, 0.8, "A hunch."),
        answer("sell", "BTC/EUR", 1),
    ]
    await race.open()
    await race.run(4 * DAY)
    await race.open(arms={"rival": ONE_SLEEVE, "rule": RULE})
    race.models.script += [note("Trust no hunch."), note("word " * 300)]
    results = await race.reviews.run_now()

    assert [(one.trader, one.ok) for one in results] == [("brain", True), ("rival", True)]
    assert len(results[1].lessons.split()) == 200
    own, rivals = race.models.asked[-2:]
    assert own.model == "deep"
    for line in ("Coin BTC/EUR", "Ended by decision"):
        assert f"{line}: " in own.user
    assert "The hit rate counts 1 of your buys and sells" in own.user
    assert "leaves out 1 made within the horizon" in own.user
    for shown in ("A hunch.", "Confidence 0.8 to 0.9", "of 1 made money", "Gap to buying and"):
        assert shown in own.user
    assert "A hunch." not in rivals.user
    sql = "SELECT trader FROM attempts WHERE purpose = 'review'"
    stored = await race.workbench.database.read(lambda db: db.execute(sql).fetchall())
    assert stored == [("brain",), ("rival",)]

    await race.open(arms={"rival": ONE_SLEEVE, "rule": RULE})
    await race.portfolio.cycle(force=True)
    assert sorted("Trust no hunch." in one.user for one in race.models.asked[-2:]) == [False, True]
    assert (await race.card())["evidence"]["steps"] == 16


@pytest.mark.parametrize(
    ("status", "reply", "cause"),
    [(401, None, "bad_key"), (200, "babble", "malformed"), (200, note(" "), "malformed")],
)
async def test_a_failed_review_keeps_the_old_note_and_says_so(race, status, reply, cause):
    await race.open()
    race.models.script += [note("First."), note("Second."), reply or web.Response(status=status)]
    for _ in range(3):
        (result,) = await race.reviews.run_now("brain")
    card = await race.card()
    assert (result.ok, result.cause, result.lessons) == (False, cause, "Second.")
    assert (card["lessons"], card["last_review"]["cause"]) == ("Second.", cause)
    assert [version["text"] for version in card["versions"]] == ["Second.", "First."]
    race.clock.time += DAY
    assert not race.reviews.due()


async def test_the_monthly_review_waits_out_a_halt_catches_up_and_runs_once(race):
    race.models.reply = note("Patience.")
    await race.open()
    race.clock.time = FEBRUARY - 1
    await race.reviews.run_due()
    race.clock.time += 40 * DAY
    await race.portfolio.halt.engage()
    await race.reviews.run_due()
    with pytest.raises(RefusalError, match="review_paused"):
        await race.reviews.run_now()
    assert not race.models.asked

    await race.portfolio.halt.resume()
    for _ in range(2):
        await race.open()
        await race.reviews.run_due()
    assert len(race.models.asked) == 1
    race.clock.time += 31 * DAY
    await race.reviews.run_due()
    assert len(race.models.asked) == 2


async def test_a_rate_limit_is_tried_again_three_times(race):
    race.models.reply = lambda _: web.Response(status=429)
    await race.open()
    asked = []
    for hours in range(0, 36, 3):
        race.clock.time = FEBRUARY + hours * HOUR
        await race.reviews.run_due()
        asked.append(len(race.models.asked))
    assert asked == [1, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 4]


async def test_one_review_runs_at_a_time_and_a_halt_ends_it(race):
    reached, release = asyncio.Event(), asyncio.Event()

    async def slowly(_):
        reached.set()
        await release.wait()
        return note("Slow.")

    race.models.reply = slowly
    await race.open(arms={"rival": ONE_SLEEVE})
    running = asyncio.create_task(race.reviews.run_now())
    await reached.wait()
    with pytest.raises(RefusalError, match="review_running"):
        await race.reviews.run_now()
    await race.portfolio.halt.engage()
    release.set()
    assert [result.trader for result in await running] == ["brain"]


async def test_after_a_promotion_each_model_reviews_its_own_diary(race):
    race.models.script.append(answer("buy", "BTC/EUR", 0.5, 0.8, "A hunch."))
    await race.open()
    await race.run(HOUR)
    await race.open(arms={"rival": ONE_SLEEVE})
    await race.run(DAY + HOUR)
    await race.open(arms={"rival": ONE_SLEEVE}, promoted=Promoted(arms=["rival"]))
    race.models.script += [note("New."), note("Old.")]

    await race.reviews.run_now()

    promoted, former = (asked.user for asked in race.models.asked[-2:])
    assert ("A hunch." in promoted, "A hunch." in former) == (False, True)
    assert "You took over these books on" in promoted
