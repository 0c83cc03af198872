"""The ranking test's arithmetic, and how often it is wrong."""

import csv
import gzip
from itertools import combinations, pairwise
from random import Random
from statistics import fmean, median

import pytest

from custom_components.magpie.engine.analytics.edge import (
    THRESHOLD,
    RankingTest,
    Sums,
    day_score,
    fee_hurdle,
)
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES

HURDLE = fee_hurdle(KRAKEN_ENTRY_FEES)


def taken(scores, tried=1):
    test = RankingTest(HURDLE, tried)
    for score in scores:
        test.add(score)
    return test


def test_the_worked_example():
    days = [
        (0.03, 0.01, 0, -0.01, 0.02, -0.04),
        (0.35, -0.02, 0.01, 0, -0.01, 0.03),
        (-0.02, 0.01, 0.02, 0, 0.03, -0.01),
    ]
    scores, sums = [day_score(day) for day in days], Sums()
    for score in scores:
        sums = sums.plus(score)

    assert scores == pytest.approx([0.015, 0.04125, -0.0075])
    assert (sums.above(0), sums.below(HURDLE)) == pytest.approx((1.064913, 0.341734), abs=1e-6)


def test_the_range_ends_where_the_evidence_reaches_the_threshold():
    dice, sums = Random(1), Sums()
    scores = [dice.gauss(0.001, 0.012) for _ in range(150)]
    for score in scores:
        sums = sums.plus(score)

    result = taken(scores).result()

    assert result.low_pct < result.edge_pct < result.high_pct
    ends = sums.above(result.low_pct / 100), sums.below(result.high_pct / 100)
    assert ends == pytest.approx((THRESHOLD, THRESHOLD), rel=0.01)


@pytest.mark.parametrize("mean", [-0.004, 0, 0.004, 0.02])
def test_the_shortcut_reaches_a_bar_exactly_when_the_evidence_does(mean):
    dice, sums = Random(2), Sums()
    for _ in range(300):
        sums = sums.plus(dice.gauss(mean, 0.01))
        for bar in (THRESHOLD, 10 * THRESHOLD):
            assert sums.reaches(bar, HURDLE, 1) == (sums.above(HURDLE) >= bar)
            assert sums.reaches(bar, HURDLE, -1) == (sums.below(HURDLE) >= bar)


def test_a_finding_stands_and_takes_more_evidence_among_many_models():
    good = [0.02] * 10

    assert taken([*good, *[-0.02] * 10]).result().beats_chance == "yes"
    assert taken(good[:2]).result().beats_chance == "undecided"
    assert taken([0.02] * 12, tried=1000).result().beats_chance == "undecided"
    assert taken([0.02] * 12).result().pays_fees == "yes"


def test_with_under_four_in_five_answered_there_is_no_verdict():
    assert taken([0.0] * 80 + [None] * 20).decided
    test = taken([0.0] * 79 + [None] * 21)

    assert not test.decided
    assert (test.result().asked, test.result().answered) == (100, 79)
    assert test.result().pays_fees == "undecided"


def test_nothing_asked_gives_no_figures_but_the_time_to_a_no():
    result = RankingTest(HURDLE).result()

    assert (result.edge_pct, result.low_pct, result.high_pct) == (None, None, None)
    assert 80 <= result.more_if_none <= 200


@pytest.fixture
def closes(shared_data):
    """Each day's closes of twelve coins, by date."""
    columns = []
    for path in sorted((shared_data / "market" / "panel").glob("*.csv.gz")):
        with gzip.open(path, "rt") as file:
            columns.append({row["time"][:10]: float(row["close"]) for row in csv.DictReader(file)})
    return {day: [column[day] for column in columns] for day in columns[0]}


def changes(before, after):
    return [new / old - 1 for old, new in zip(before, after, strict=True)]


def ranked(returns, keys):
    return [each for _, each in sorted(zip(keys, returns, strict=True), reverse=True)]


def test_momentum_has_its_known_edge_on_real_prices(closes):
    days, rows = list(closes), list(closes.values())
    scores = [
        day_score(ranked(changes(rows[n], rows[n + 1]), changes(rows[n - 30], rows[n])))
        for n, day in enumerate(days)
        if "2021-01-01" <= day <= "2026-05-14"
    ]

    assert taken(scores).result().edge_pct == 0.0596


@pytest.fixture(params=["invented", "real"])
def market(request):
    """The returns of twelve coins, day by day."""
    if request.param == "real":
        return [changes(*pair) for pair in pairwise(request.getfixturevalue("closes").values())]
    dice = Random(0)
    storms = [dice.lognormvariate(-0.1, 0.45) for _ in range(1500)]
    return [[dice.gauss(0, 0.03 * storm) for _ in range(12)] for storm in storms]


def fresh(dice):
    return lambda _: [dice.random() for _ in range(12)]


def fixed(dice):
    keys = [dice.random() for _ in range(12)]
    return lambda _: keys


def drifting(dice):
    keys = [dice.gauss(0, 1) for _ in range(12)]

    def rank(_):
        keys[:] = (0.95 * key + dice.gauss(0, 0.3) for key in keys)
        return keys

    return rank


def skilled(dice):
    def rank(returns):
        order = sorted(returns)
        return [0.044 * order.index(each) + dice.gauss(0, 1) for each in returns]

    return rank


def year(market, ranker, seed):
    """Return the test after a year, and the day on which it first beat chance."""
    dice = Random(seed)
    rank, start = ranker(dice), dice.randrange(len(market) - 365)
    test, sums, found = RankingTest(HURDLE), Sums(), None
    for day, returns in enumerate(market[start : start + 365], 1):
        test.add(score := day_score(ranked(returns, rank(returns))))
        if not found and (sums := sums.plus(score)).above(0) >= THRESHOLD:
            found = day
    return test.result(), found


@pytest.mark.parametrize("ranker", [fresh, drifting, fixed])
def test_a_random_ranker_is_seldom_believed_and_mostly_told_no(market, ranker):
    results = [year(market, ranker, seed)[0] for seed in range(120)]

    assert fmean(result.beats_chance == "yes" for result in results) <= 0.05
    assert fmean(result.pays_fees == "no" for result in results) >= 0.88


def test_a_ranker_that_orders_55_percent_of_pairs_rightly_is_found(market):
    rank = skilled(Random(0))
    right = fmean(
        first > second
        for returns in market
        for first, second in combinations(ranked(returns, rank(returns)), 2)
    )
    years = [year(market, skilled, seed) for seed in range(60)]

    assert right == pytest.approx(0.55, abs=0.005)
    assert fmean(result.beats_chance == "yes" for result, _ in years) >= 0.95
    assert 35 <= median(found or 365 for _, found in years) <= 90
