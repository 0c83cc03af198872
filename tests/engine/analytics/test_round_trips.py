"""Pairing sales with buys."""

from decimal import Decimal
from random import Random

import pytest

from custom_components.magpie.engine.accounting.books import CHECKPOINT, Books
from custom_components.magpie.engine.accounting.entries import (
    fill_entry,
    regroup_entry,
    shrink_entry,
    top_up_entry,
)
from custom_components.magpie.engine.analytics.trades import TRADE_TOTALS, TradeTotals
from custom_components.magpie.engine.model.ledger import Entry, EntryKind, Posting
from custom_components.magpie.engine.model.money import ZERO, round_down
from custom_components.magpie.engine.model.orders import Fill, Order, OrderType, Side
from custom_components.magpie.engine.model.outcomes import Origin

BTC, ETH = "BTC/EUR", "ETH/EUR"
MIDS = {BTC: Decimal(100), ETH: Decimal(10)}


class Ledger:
    """Real entries, with the books stored and read back after each."""

    def __init__(self):
        self.books, self.entries, self.trips = Books("brain"), [], []
        shares = {"a": Decimal(1), "b": Decimal(1)}
        self.post(top_up_entry(self.books, Decimal(1_000_000), shares, {}, 0))

    def post(self, entry):
        self.entries.append(entry)
        self.trips += self.books.trades.closed_by(entry)
        self.books.apply(entry)
        stored = CHECKPOINT.encode(self.books.checkpoint())
        self.books = Books("brain", start=CHECKPOINT.decode(stored))

    def trade(self, time, side, volume, cost, fee=0, sleeve="a", pair=BTC, **terms):
        fill = Fill(Decimal(volume), Decimal(cost), Decimal(fee))
        kind = Side(side), OrderType.MARKET
        order = Order("", "brain", sleeve, pair, *kind, 0, 0, time, fill=fill, **terms)
        self.post(fill_entry(self.books, order, time, f"{side} at {time}"))

    def lots(self):
        held = self.books.trades.lots
        return {(s, pair): lots for s in held for pair, lots in held[s].items() if lots}

    def open_cost(self):
        return sum(lot.paid for lots in self.lots().values() for lot in lots)


def test_the_oldest_buy_is_sold_first_and_both_fees_count():
    ledger = Ledger()
    ledger.trade(0, "buy", 1, 1, sleeve="b")
    ledger.trade(100, "buy", 1, 100, 1)
    ledger.trade(300, "buy", 2, 240, 2)
    ledger.trade(500, "sell", 2, 220, 2, origin=Origin.STOP)

    assert [(t.cost, t.proceeds, t.fees, t.profit, t.buy_reason) for t in ledger.trips] == [
        (100, 110, 2, 8, "buy at 100"),
        (120, 110, 2, -12, "buy at 300"),
    ]
    assert ledger.books.trades.latest == {"a": ledger.trips}
    sums = {
        "count": 2,
        "wins": 1,
        "win_rate_pct": 50,
        "profit": "-4",
        "fees": "4",
        "average_win": "8",
        "average_loss": "-12",
        "average_win_pct": 7.9208,
        "average_loss_pct": -9.9174,
        "average_holding_seconds": 300,
    }
    splits = {"by_pair": {BTC: sums}, "by_sleeve": {"a": sums}, "by_origin": {"stop": sums}}
    assert TRADE_TOTALS.encode(TradeTotals.of(ledger.books.trades)) == sums | splits


def test_withdrawals_and_moves_between_sleeves_close_nothing():
    ledger = Ledger()
    ledger.trade(100, "buy", 2, 200, 2, sleeve="b")
    ledger.trade(200, "buy", 2, 300, 2)
    ledger.post(shrink_entry(ledger.books, Decimal("0.5"), MIDS, 300))
    ledger.post(regroup_entry(ledger.books, {"a": Decimal(1)}, 400))
    assert not ledger.trips
    ledger.trade(500, "sell", 2, 400)
    assert [(trip.opened, trip.paid) for trip in ledger.trips] == [(100, 101), (200, 151)]


def test_the_venues_rounding_is_no_trade_of_its_own():
    ledger, dust = Ledger(), Decimal("1e-9")
    ledger.trade(100, "buy", 1, 100)
    ledger.post(Entry("brain", 200, EntryKind.DRIFT, (Posting("a", pair=BTC, volume=dust),)))
    ledger.trade(300, "sell", 1 + dust, 90)
    assert [trip.profit for trip in ledger.trips] == [-10]


def test_trying_entries_on_a_draft_leaves_the_books_alone():
    ledger = Ledger()
    ledger.trade(100, "buy", 2, 200)
    ledger.trade(200, "sell", 1, 110)
    books, before = ledger.books, CHECKPOINT.encode(ledger.books.checkpoint())
    ledger.books = books.draft()
    ledger.trade(300, "sell", 1, 120)
    assert CHECKPOINT.encode(books.checkpoint()) == before


@pytest.mark.parametrize("seed", range(20))
def test_closed_profit_and_open_lots_agree_with_the_ledger(seed):
    random, ledger, withdrawn = Random(seed), Ledger(), ZERO
    for step in range(1, 50):
        # A replay books fills out of order.
        books, time = ledger.books, 100 * step - random.choice([0, 0, 0, 250])
        sleeve, pair = random.choice("ab"), random.choice([BTC, ETH])
        held, cost = books[sleeve].volume(pair), Decimal(random.randint(1, 99_999)) / 100
        roll, fee = random.random(), cost / 125
        if roll < 0.07:
            share, paid = Decimal(random.randint(1, 30)) / 100, ledger.open_cost()
            ledger.post(shrink_entry(books, share, MIDS, time))
            withdrawn += paid - ledger.open_cost()
            assert abs(paid * (1 - share) - ledger.open_cost()) < Decimal("0.01")
        elif roll < 0.14:
            ledger.post(regroup_entry(books, {sleeve: Decimal(1)}, time))
            ledger.post(regroup_entry(ledger.books, dict.fromkeys("ab", Decimal(1)), time))
        elif roll < 0.55 and held:
            volume = round_down(held * random.choice([30, 50, 100]) / 100)
            origin = random.choice(list(Origin))
            ledger.trade(time, "sell", volume, cost, fee, sleeve, pair, origin=origin)
            made = books.trades.totals.profit
            assert made == sum(trip.profit for trip in ledger.trips)
        else:
            ledger.trade(
                time, "buy", Decimal(random.randint(100, 9999)) / 1000, cost, fee, sleeve, pair
            )

    fills = [entry for entry in ledger.entries if entry.kind in ("buy", "sell")]
    closed = ledger.books.trades.totals
    assert closed.count == len(ledger.trips) > 0
    assert closed.profit - ledger.open_cost() - withdrawn == sum(e.postings[0].cash for e in fills)
    assert sum(trip.sell_fee for trip in ledger.trips) == sum(
        e.fee for e in fills if e.kind == "sell"
    )
    assert {at: sum(lot.volume for lot in lots) for at, lots in ledger.lots().items()} == {
        (name, pair): holding.volume
        for name, book in ledger.books.sleeves.items()
        for pair, holding in book.holdings.items()
    }
    assert Books("brain", ledger.entries).trades == ledger.books.trades
