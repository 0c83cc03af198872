"""The verdict's arithmetic, and how often it is wrong."""

from random import Random

import pytest

from custom_components.magpie.engine.analytics.evidence import PROMISING_AT, Evidence

STEPS_A_YEAR = 4 * 365
THREE_DAYS = 12


def evidence_of(weights, returns):
    evidence = Evidence()
    for held, moved in zip(weights, returns, strict=True):
        evidence.step(dict(enumerate(held)), dict(enumerate(moved)))
    return evidence


def market(dice, steps, drift=0.0):
    """One coin with about Bitcoin's volatility, in calm and wild spells."""
    volatility, returns = 0.015, []
    for _ in range(steps):
        if dice.random() < 0.02:
            volatility = dice.choice((0.007, 0.015, 0.025))
        returns.append((dice.gauss(drift, volatility),))
    return returns


def switcher(every):
    def weights(dice, returns):
        held = 0
        for _ in returns:
            held = dice.random() if dice.random() < 1 / every else held
            yield (held,)

    return weights


def dip_buyer(dice, returns):
    for step in range(len(returns)):
        yield (float(sum(gain for (gain,) in returns[max(0, step - 4) : step]) < -0.02),)


def late_buyer(dice, returns):
    start = dice.randrange(len(returns))
    return [(float(step >= start),) for step in range(len(returns))]


def caller(dice, returns, right):
    for start in range(0, len(returns), THREE_DAYS):
        coming = returns[start : start + THREE_DAYS]
        rises = sum(gain for (gain,) in coming) > 0
        yield from [(float(rises == (dice.random() < right)),)] * len(coming)


def test_the_worked_example():
    evidence = evidence_of(
        [(0, 0), (0.5, 0), (0.5, 0.5), (0, 0.5), (0, 0)],
        [(-0.02, -0.01), (0.03, 0), (0.01, 0.04), (-0.03, 0.02), (-0.01, -0.05)],
    )
    assert evidence.e_values == pytest.approx((3.041570, 3.051538), abs=1e-6)
    assert evidence.value == pytest.approx(3.041570, abs=1e-6)
    assert evidence.verdict(records=1) == "undecided"


@pytest.mark.parametrize("drift", [0, 0.0005], ids=["flat", "rising"])
def test_at_most_one_in_twenty_without_skill_is_ever_promising(drift):
    dice, lucky = Random(1), []
    for _ in range(30):
        for trader in (switcher(3), switcher(28), switcher(120), dip_buyer, late_buyer):
            returns = market(dice, STEPS_A_YEAR, drift)
            lucky.append(evidence_of(trader(dice, returns), returns).best >= PROMISING_AT)
    assert sum(lucky) <= 0.05 * len(lucky)


def test_a_trader_that_is_right_seven_times_in_ten_is_found():
    dice, verdicts = Random(2), []
    for _ in range(20):
        returns = market(dice, 3 * STEPS_A_YEAR)
        verdicts.append(evidence_of(caller(dice, returns, 0.7), returns).verdict(records=5))
    assert verdicts == ["skill"] * 20


def test_promising_can_be_lost_but_skill_is_kept():
    evidence, seen = Evidence(), []
    for gain in [0.02] * 20 + [-0.02] * 40:
        evidence.step({"BTC": 0}, {"BTC": -gain})
        evidence.step({"BTC": 1}, {"BTC": gain})
        seen.append(evidence.verdict(records=10**9))
    assert seen[0] == seen[-1] == "undecided"
    assert "promising" in seen
    assert evidence.verdict(records=1) == "skill"


def test_a_clairvoyant_does_not_overflow():
    returns = market(Random(3), 3 * STEPS_A_YEAR)
    evidence = evidence_of([(float(gain > 0),) for (gain,) in returns], returns)
    assert 1e9 < evidence.value < float("inf")
