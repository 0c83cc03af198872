"""Sleeves that buy together share their reads, so that no stop waits for Kraken's call counter."""

import pytest

from .burst import ONE_COIN, TWO_COINS, burst

pytestmark = pytest.mark.usefixtures("only_loopback")


@pytest.mark.parametrize("pairs", [ONE_COIN, TWO_COINS])
@pytest.mark.parametrize(
    ("style", "fill_after"), [("market", 0), *(("maker_only", after) for after in (0, 1.5, 61.5))]
)
def test_the_last_of_three_stops_rests_within_five_seconds(style, fill_after, pairs):
    found = burst(style, pairs, fill_after=fill_after)

    assert found.unprotected <= 5
    assert [name for name in found.calls if name != "AddOrder"] == ["QueryOrders", "Ledgers"]
    assert found.refusals == []


@pytest.mark.parametrize(("style", "apart"), [("market", 1), ("market", 3), ("maker_only", 2)])
def test_buys_that_are_seconds_apart_leave_room_for_their_stops(style, apart):
    found = burst(style, apart=apart, fill_after=2)

    assert found.unprotected <= 5
    assert found.refusals == []
