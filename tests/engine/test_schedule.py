"""Each slot runs once, whatever the clock does."""

from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from hypothesis import example, given, strategies as st
import pytest

from custom_components.magpie.engine.model.time import DAY, HOUR, Cadence, Timetable

from .workbench import ONE_SLEEVE, START, endings, of

AMSTERDAM = ZoneInfo("Europe/Amsterdam")
RULE = ONE_SLEEVE + "decider: {type: random}\n"


def slots(cadence, start, count):
    timetable = Timetable(cadence, AMSTERDAM)
    moment = datetime.fromisoformat(start).replace(tzinfo=AMSTERDAM).timestamp()
    found = [moment := timetable.after(moment) for _ in range(count)]
    return [f"{datetime.fromtimestamp(slot, AMSTERDAM):%m-%d %H:%M%z}"[:-2] for slot in found]


@pytest.mark.parametrize(
    ("cadence", "start", "expected"),
    [
        (Cadence(6 * HOUR), "2027-03-27T19:00", ["03-28 00:00+01", "03-28 06:00+02"]),
        (Cadence("day", 9000), "2027-03-27T19:00", ["03-28 03:30+02", "03-29 02:30+02"]),
        (Cadence("day", 9000), "2027-10-30T19:00", ["10-31 02:30+02", "11-01 02:30+01"]),
        (Cadence(HOUR), "2027-10-31T01:30", ["10-31 02:00+02", "10-31 02:00+01"]),
        (Cadence("monday", 6 * HOUR), "2027-01-04T06:00", ["01-11 06:00+01", "01-18 06:00+01"]),
        (Cadence("month", 6 * HOUR), "2027-01-31T00:00", ["02-01 06:00+01", "03-01 06:00+01"]),
        (Cadence("day", 300, ZoneInfo("UTC")), "2027-07-01T00:00", ["07-01 02:05+02"]),
    ],
)
def test_slots_follow_the_wall_clock(cadence, start, expected):
    assert slots(cadence, start, len(expected)) == expected


@given(
    st.sampled_from([900, HOUR, 2 * HOUR, 5 * HOUR, 12 * HOUR, "day", "sunday"]),
    st.sampled_from([0, 1800, 9000, 84_600]),
    st.sampled_from(
        [
            ("Europe/Amsterdam", "2027-03-27"),
            ("Europe/Amsterdam", "2027-10-30"),
            ("America/Santiago", "2027-04-03"),
            ("America/Santiago", "2027-09-04"),
            ("America/Nuuk", "2027-03-27"),
            ("Australia/Lord_Howe", "2027-04-03"),
        ]
    ),
    st.integers(0, 2 * DAY),
)
@example(2 * HOUR, 84_600, ("America/Nuuk", "2027-03-27"), 20 * HOUR)
def test_looking_forward_and_back_agree_around_every_kind_of_change(every, at, change, offset):
    timetable = Timetable(Cadence(every, at), ZoneInfo(change[0]))
    moment = datetime.fromisoformat(f"{change[1]}T00:00Z").timestamp() + offset

    found = [moment := timetable.after(moment) for _ in range(8)]

    for earlier, later in pairwise(found):
        assert timetable.latest(later - 1) == timetable.latest(earlier) == earlier < later
    assert timetable.count(found[0], found[-1]) == 8


@pytest.mark.parametrize("every", [HOUR, 5 * HOUR, 6 * HOUR, "day"])
@pytest.mark.parametrize("zone", ["Europe/Amsterdam", "America/Santiago", "Australia/Lord_Howe"])
def test_a_year_of_slots_is_the_same_listed_as_stepped_through(every, zone):
    timetable = Timetable(Cadence(every, 9000), ZoneInfo(zone))
    stepped = [timetable.after(START + 7 * HOUR)]
    while stepped[-1] < START + 370 * DAY:
        stepped.append(timetable.after(stepped[-1]))

    runs = timetable.between(stepped[0], stepped[-1])

    assert [slot for run in runs for slot in run] == stepped


async def test_a_clock_set_back_repeats_no_slot_and_says_so(workbench, clock):
    portfolio = await workbench.open(RULE, venue="simulator")
    await portfolio.cycle()
    clock.time -= 13 * HOUR

    await portfolio.watch()
    assert [problem.kind for problem in portfolio.problems.current] == ["clock_behind"]
    while clock.time < START + 6 * HOUR:
        clock.time += HOUR
        await portfolio.watch()
        await portfolio.cycle()

    assert [row.slot for row in await workbench.diary()] == [START - HOUR, START + 5 * HOUR]
    assert portfolio.problems.current == []


async def test_a_clock_that_was_years_ahead_is_not_waited_for(workbench, clock):
    portfolio = await workbench.open(RULE, venue="simulator")
    await portfolio.cycle()
    clock.time += 900 * DAY
    assert endings(await portfolio.cycle())[0] == ("missed", "late")
    clock.time = START + DAY

    await portfolio.watch()
    assert await portfolio.cycle() == []
    clock.time += HOUR
    await portfolio.watch()

    assert [row.slot for row in of(await portfolio.cycle())] == [START + 23 * HOUR]
    assert portfolio.problems.current == []
    portfolio = await workbench.open(RULE, venue="simulator")
    assert portfolio.cycle.next_due() == START + 29 * HOUR


async def test_a_faster_cadence_has_missed_nothing(workbench, clock):
    await (await workbench.open(RULE, venue="simulator")).cycle()
    clock.time += HOUR

    portfolio = await workbench.open(RULE.replace("6h", "15m"), venue="simulator")

    assert [row.slot for row in of(await portfolio.cycle())] == [clock.time]


async def test_a_forced_turn_uses_up_no_slot(workbench):
    portfolio = await workbench.open(venue="simulator")
    await portfolio.cycle()
    due = portfolio.cycle.next_due()

    (row,) = await portfolio.cycle(force=True, sleeve="swing")

    assert (row.sleeve, row.slot, row.outcome) == ("swing", None, "held")
    assert portfolio.cycle.next_due() == due


async def test_no_retry_is_promised_past_the_next_slot(workbench, stand_ins, clock):
    clock.time += 5 * HOUR - 300
    stand_ins.kraken.public.down = True

    (row,) = of(await (await workbench.open(RULE)).cycle())

    assert (row.outcome, row.cause, row.retry_at) == ("failed", "no_prices", None)
