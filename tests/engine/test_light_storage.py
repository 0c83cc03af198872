"""What makes storage quick and small changes nothing that is read back."""

import asyncio
from dataclasses import replace
from decimal import Decimal
from random import Random
from threading import Event

import pytest

from custom_components.magpie.engine.accounting.books import CHECKPOINT, CHECKPOINT_EVERY, Books
from custom_components.magpie.engine.adapters.llm.budget import CAPPED_RUNS
from custom_components.magpie.engine.adapters.llm.pricing import Cost
from custom_components.magpie.engine.adapters.sqlite import reads
from custom_components.magpie.engine.adapters.sqlite.costs import (
    CHECKPOINT_AFTER,
    TOTALS,
    costs_between,
    total_costs,
)
from custom_components.magpie.engine.adapters.sqlite.database import Database
from custom_components.magpie.engine.adapters.sqlite.diary import OBSERVED, attempts_of
from custom_components.magpie.engine.adapters.sqlite.files import stored
from custom_components.magpie.engine.adapters.sqlite.texts import BUNDLE_CHARACTERS
from custom_components.magpie.engine.kernel import BULK_LIFE, compact
from custom_components.magpie.engine.lab.replay import replay
from custom_components.magpie.engine.model.errors import JournalError
from custom_components.magpie.engine.model.ledger import Entry, EntryKind, Posting
from custom_components.magpie.engine.model.llm import Attempt
from custom_components.magpie.engine.model.records import (
    PORTFOLIO,
    RANKING_PURPOSE,
    Note,
    Standing,
    Transcript,
    Valuation,
)
from custom_components.magpie.engine.model.time import DAY, HOUR

RESTLESS = """
decider: {type: random}
sleeves:
  - {name: quick, share: 1, every: 1h, horizon: 1d}
  - {name: vault, share: 0, every: 12h, horizon: 1d}
"""


@pytest.fixture
async def database(tmp_path):
    opened = await Database.open(tmp_path / "own.db")
    yield opened
    await opened.close()


async def test_a_start_from_a_checkpoint_has_the_books_that_the_whole_ledger_gives(
    workbench, clock
):
    portfolio = await workbench.open(RESTLESS, venue="simulator", stake=Decimal(100_000))
    await portfolio.funding.release(Decimal(1000))
    while portfolio.brain.books.entries < CHECKPOINT_EVERY + 5:
        await replay(portfolio, clock, clock.time + DAY, 6 * HOUR)
    ledger = await workbench.database.read(reads.entries, "brain")
    replayed = [e for e in (await workbench.database.load()).entries if e.trader == "brain"]

    resumed = await workbench.open(RESTLESS, venue="simulator")
    await resumed.journal.write(CHECKPOINT.record(None, "brain"))
    rebuilt = await workbench.open(RESTLESS, venue="simulator")

    assert replayed == ledger[CHECKPOINT_EVERY:]
    assert vars(resumed.brain.books) == vars(rebuilt.brain.books) == vars(Books("brain", ledger))


async def write_together(database, *writes):
    """Queue writes behind a busy worker, and return their results and the number of commits."""
    statements, go_on = [], Event()
    await database.read(lambda connection: connection.set_trace_callback(statements.append))
    jobs = database.read(lambda _: go_on.wait()), *map(database.write, writes)
    tasks = [asyncio.create_task(job, eager_start=True) for job in jobs]
    go_on.set()
    results = await asyncio.gather(*tasks, return_exceptions=True)
    return results[1:], statements.count("COMMIT")


async def test_writes_that_wait_together_share_a_commit_and_keep_their_order(database):
    notes = [Note("count", "", 0, number) for number in range(5)]

    assert await write_together(database, *([note] for note in notes)) == ([None] * 5, 1)
    assert await database.notes("count") == notes


@pytest.mark.parametrize("place", range(3))
async def test_a_refused_write_stores_nothing_and_takes_no_other_with_it(database, place):
    entry = Entry("brain", 0, EntryKind.TOP_UP, (Posting("all"),), ref="once")
    await database.write([entry])
    writes = [[Note("count", "", 0, number)] for number in range(3)]
    writes[place].append(entry)

    results, _ = await write_together(database, *writes)

    assert isinstance(results.pop(place), JournalError)
    assert results == [None, None]
    assert [note.data for note in await database.notes("count")] == sorted({0, 1, 2} - {place})


async def test_prompts_come_back_whole_across_weeks_and_traders(database):
    first = Attempt(DAY, 1.0, "gemini", "fast", "Be brief. " * 50, "Buy € or 比特币?", "{}")
    attempts = [replace(first, time=day * DAY, reply=f"Reply {day}") for day in (1, 2, 9, 3)]
    other = [replace(first, system="Other rules.", user="x" * 100_000)]

    await database.write([Transcript("brain", attempts, 1), Transcript("arm", other, 2)])

    assert await database.read(attempts_of, 1) == attempts
    assert await database.read(attempts_of, 2) == other


async def test_a_ranking_that_opens_the_week_does_not_swell_its_decisions(database):
    ranking, decision = (
        Attempt(DAY, 1.0, "gemini", "fast", Random(seed).randbytes(1000).hex(), "", "{}")
        for seed in (1, 2)
    )

    await database.write(
        [Transcript("brain", [ranking], 1, RANKING_PURPOSE), Transcript("brain", [decision], 2)]
    )

    sql = "SELECT length(packed) FROM attempt_texts ORDER BY id DESC"
    assert await database.read(lambda connection: connection.execute(sql).fetchone()[0]) < 100
    assert [await database.read(attempts_of, row) for row in (1, 2)] == [[ranking], [decision]]


def calls_over(days):
    """A decision a day, for two traders in turn. Ten of them fill a bundle."""
    rules, dice = "Be brief. " * (BUNDLE_CHARACTERS // 100), Random(1)
    return [
        Transcript(
            ("brain", "arm")[day % 2],
            [Attempt(day * DAY, 1.0, "gemini", "fast", rules, f"比特币 {dice.random()}", "{}")],
            day,
        )
        for day in days
    ]


async def count_of(database, table):
    sql = f"SELECT count(*) FROM {table}"
    return await database.read(lambda connection: connection.execute(sql).fetchone()[0])


async def test_old_prompts_are_bundled_and_come_back_whole(database):
    calls = calls_over(range(1, 66))
    await database.write(calls)

    for _ in range(2):
        await compact(database, 35 * DAY + BULK_LIFE)

    assert [await database.read(attempts_of, call.decision) for call in calls] == [
        call.attempts for call in calls
    ]
    # Days 31 to 34 are old enough too, but fill no bundle. They need the primers of week 4.
    tables = "text_bundles", "attempt_texts", "primers"
    assert [await count_of(database, table) for table in tables] == [3, 35, 12]


async def test_an_observed_prompt_expires_and_is_not_bundled(database):
    calls = calls_over(range(1, 13))
    await database.write([*calls, Note(OBSERVED, "", 3 * DAY, 3)])

    await compact(database, 20 * DAY + BULK_LIFE)

    read = [(await database.read(attempts_of, call.decision))[0] for call in calls]
    assert await count_of(database, "text_bundles") == 1
    assert read.pop(2) == replace(calls.pop(2).attempts[0], system="", user="", reply="")
    assert read == [call.attempts[0] for call in calls]


async def test_a_prompt_from_a_clock_that_was_ahead_does_not_end_the_bundling(database):
    calls = calls_over([1, 9_000, *range(2, 12)])
    await database.write(calls)

    await compact(database, 20 * DAY + BULK_LIFE)

    assert await count_of(database, "attempt_texts") == 2
    assert await database.read(attempts_of, 9_000) == calls[1].attempts


async def test_costs_are_the_same_from_a_checkpoint_and_the_calls_since(database):
    priced = Attempt(DAY, 1.0, "gemini", "fast", "", "", "", cost_usd=Decimal("0.001"))
    unpriced = replace(priced, time=2 * DAY, cost_usd=None)
    await database.write(
        [
            Transcript("brain", [priced] * CHECKPOINT_AFTER),
            Transcript(PORTFOLIO, [priced], purpose="backtest"),
        ]
    )

    await compact(database, DAY)
    await database.write([Transcript("brain", [priced]), Transcript("arm", [unpriced])])

    assert (await database.read(stored, TOTALS))[PORTFOLIO].last == CHECKPOINT_AFTER + 1
    expected = {
        "brain": Cost(Decimal("1.001"), 1001),
        "arm": Cost(calls=1, unknown_calls=1),
        CAPPED_RUNS: Cost(Decimal("0.001"), 1),
        PORTFOLIO: Cost(Decimal("1.002"), 1003, 1),
    }
    assert await database.read(total_costs) == expected
    assert await database.read(costs_between, 0, 3 * DAY) == expected
    assert await database.read(costs_between, 2 * DAY, 3 * DAY) == dict.fromkeys(
        ("arm", PORTFOLIO), expected["arm"]
    )


async def test_batches_are_stored_all_or_not_at_all(database):
    notes = [Note("count", "", 0, number) for number in range(3)]

    async def batches(*, broken):
        for note in notes:
            yield [note]
        if broken:
            raise ValueError("cut short")

    with pytest.raises(ValueError, match="cut short"):
        await database.write_batches(batches(broken=True))
    assert await database.notes("count") == []

    await database.write_batches(batches(broken=False))
    assert await database.notes("count") == notes


async def test_weights_keep_their_pairs(database):
    mids = {"BTC/EUR": Decimal(3), "ETH/EUR": Decimal(2), "SOL/EUR": Decimal(1)}
    standing = Standing(Decimal(10), Decimal(10), 1.0, 1.0, {"SOL/EUR": 0.5, "BTC/EUR": 0.0})
    earlier = Valuation(60, {"ETH/EUR": Decimal(2)}, {"arm": standing._replace(weights={})})
    valuation = Valuation(60, mids, {"brain": standing})

    await database.write([earlier, valuation])

    assert await database.read(reads.valuation_at) == valuation
