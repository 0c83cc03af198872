"""Pairing sales with buys."""

from decimal import Decimal

from hypothesis import given, strategies as st

from custom_components.magpie.engine.accounting.books import Books
from custom_components.magpie.engine.accounting.entries import (
    fill_entry,
    regroup_entry,
    shrink_entry,
    top_up_entry,
)
from custom_components.magpie.engine.accounting.round_trips import Lots, OpenLots, TripTotals
from custom_components.magpie.engine.analytics.scorecard import TripsView
from custom_components.magpie.engine.model.json import Codec, Encoder
from custom_components.magpie.engine.model.orders import Fill, Order, OrderType, Side

BTC = "BTC/EUR"
LOTS = Codec(Lots)
MIDS = {BTC: Decimal(100)}


class Ledger:
    """Real entries, with the lots stored and read back after each."""

    def __init__(self):
        self.books, self.lots, self.trips = Books("brain"), {}, []
        shares = {"a": Decimal(1), "b": Decimal(1)}
        self.post(top_up_entry(self.books, Decimal(1_000_000), shares, {}, 0))

    def post(self, entry):
        self.books.apply(entry)
        self.trips += OpenLots(self.lots).apply(entry)
        self.lots = LOTS.decode(LOTS.encode(self.lots))

    def trade(self, time, side, volume, cost, fee=0, sleeve="a"):
        fill = Fill(Decimal(volume), Decimal(cost), Decimal(fee))
        order = Order("", "brain", sleeve, BTC, Side(side), OrderType.MARKET, 0, 0, time, fill=fill)
        self.post(fill_entry(self.books, order, time))


def test_the_oldest_buy_is_sold_first_and_both_fees_count():
    ledger, totals = Ledger(), TripTotals()
    ledger.trade(0, "buy", 1, 1, sleeve="b")
    ledger.trade(100, "buy", 1, 100, 1)
    ledger.trade(300, "buy", 2, 240, 2)
    ledger.trade(500, "sell", 2, 220, 2)
    assert [(trip.opened, trip.profit) for trip in ledger.trips] == [(100, 8), (300, -12)]
    for trip in ledger.trips:
        totals.add(trip)
    assert Encoder(TripsView).encode(TripsView.of(totals)) == {
        "count": 2,
        "wins": 1,
        "win_rate_pct": 50,
        "profit": "-4",
        "average_win": "8",
        "average_loss": "-12",
        "average_win_pct": 7.9208,
        "average_loss_pct": -9.9174,
        "average_holding_seconds": 300,
    }


def test_withdrawals_and_moves_between_sleeves_close_nothing():
    ledger = Ledger()
    ledger.trade(100, "buy", 2, 200, 2, sleeve="b")
    ledger.trade(200, "buy", 2, 300, 2)
    ledger.post(shrink_entry(ledger.books, Decimal("0.5"), MIDS, 300))
    ledger.post(regroup_entry(ledger.books, {"a": Decimal(1)}, 400))
    assert not ledger.trips
    ledger.trade(500, "sell", 2, 400)
    assert [(trip.opened, trip.paid) for trip in ledger.trips] == [(100, 101), (200, 151)]


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 999), st.integers(1, 999)), max_size=15))
def test_once_all_is_sold_the_trips_add_up_to_the_change_in_cash(trades):
    ledger = Ledger()
    for time, (buying, size, cost) in enumerate(trades):
        held, volume = ledger.books["a"].volume(BTC), Decimal(size) / 1000
        if buying or held:
            side, volume = ("buy", volume) if buying else ("sell", min(volume, held))
            ledger.trade(time, side, volume, cost, Decimal(cost) / 125)
    if held := ledger.books["a"].volume(BTC):
        ledger.trade(99, "sell", held, 77, 1)
    assert sum(trip.profit for trip in ledger.trips) == ledger.books.cash - 1_000_000
