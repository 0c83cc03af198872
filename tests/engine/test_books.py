"""The rules of money."""

from decimal import Decimal as D  # noqa: N817

from hypothesis import given, settings, strategies as st
import pytest

from custom_components.magpie.engine.accounting.books import Books, OverdraftError
from custom_components.magpie.engine.accounting.entries import (
    fill_entry,
    regroup_entry,
    shrink_entry,
    skim_entry,
    top_up_entry,
    withdrawal_entry,
)
from custom_components.magpie.engine.adapters.sqlite.codec import entry_columns, entry_from
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.money import round_down, split
from custom_components.magpie.engine.model.orders import Fill, Order, OrderType, Side

BTC = "BTC/EUR"
SHARES = {"a": D(1), "b": D(1), "c": D(1), "vault": D(0)}
HALF = D("0.5")


def funded(amount=300):
    books = Books("t")
    books.apply(top_up_entry(books, D(amount), SHARES, {}, 0))
    return books


def trade(books, sleeve, side, volume, cost, fee=0):
    fill = Fill(D(volume), D(cost), D(fee))
    order = Order("id", "t", sleeve, BTC, side, OrderType.MARKET, fill.volume, D(1), 0, fill=fill)
    return fill_entry(books, order, 0)


def round_trip(books, sleeve, paid, received):
    books.apply(trade(books, sleeve, Side.BUY, 1, paid))
    books.apply(trade(books, sleeve, Side.SELL, 1, received))


def test_half_of_a_banked_profit_goes_to_the_vault_once():
    books = funded()
    round_trip(books, "a", 100, 120)

    books.apply(skim_entry(books, "a", "vault", HALF, {}, 0))

    assert (books["a"].cash, books["a"].mark, books["vault"].cash) == (110, 110, 10)
    assert skim_entry(books, "a", "vault", HALF, {}, 0) is None


def test_a_paper_gain_is_not_skimmed():
    books = funded()
    books.apply(trade(books, "a", Side.BUY, 1, 50))

    assert skim_entry(books, "a", "vault", HALF, {BTC: D(500)}, 0) is None


def test_a_paper_loss_offsets_a_banked_profit():
    books = funded()
    round_trip(books, "a", 100, 120)
    books.apply(trade(books, "a", Side.BUY, 1, 50))

    books.apply(skim_entry(books, "a", "vault", HALF, {BTC: D(34)}, 0))

    assert (books["vault"].cash, books["a"].mark) == (2, 102)


@pytest.mark.parametrize(("received", "skimmed"), [("100.99", False), ("101", True)])
def test_a_skim_under_fifty_cents_waits(received, skimmed):
    books = funded()
    round_trip(books, "a", 100, received)

    assert (skim_entry(books, "a", "vault", HALF, {}, 0) is not None) == skimmed


def test_a_withdrawal_takes_the_vault_last_and_lowers_the_marks():
    books = funded()
    round_trip(books, "a", 100, 300)
    books.apply(skim_entry(books, "a", "vault", HALF, {}, 0))

    books.apply(withdrawal_entry(books, D(200), SHARES, {}, 0))
    assert [books[name][:2] for name in SHARES] == [(100, 100), (50, 50), (50, 50), (100, 100)]

    books.apply(withdrawal_entry(books, D(230), SHARES, {}, 0))
    assert [books[name].cash for name in SHARES] == [0, 0, 0, 70]
    with pytest.raises(RefusalError):
        withdrawal_entry(books, D("70.01"), SHARES, {}, 0)


def test_returns_are_time_weighted_also_through_empty_books():
    books = funded()
    round_trip(books, "a", 100, 130)
    books.apply(withdrawal_entry(books, D(330), SHARES, {}, 0))
    books.apply(top_up_entry(books, D(3000), SHARES, {}, 0))
    round_trip(books, "a", 1000, 700)

    assert round(books.growth(books.cash), 20) == D("1.1") * D("0.9")


@pytest.mark.parametrize("fill", [(Side.BUY, 1, 100, "0.01"), (Side.SELL, 2, 10)])
def test_no_sleeve_can_be_overdrawn(fill):
    books = funded()
    books.apply(trade(books, "a", Side.BUY, 1, 0))
    before = books.sleeves

    with pytest.raises(OverdraftError):
        books.apply(trade(books, "a", *fill))
    assert books.sleeves == before


amounts = st.decimals("0.01", 1_000_000, places=8)
fractions = st.one_of(st.just(D(1)), st.decimals("0.001", 1, places=3))


@given(st.lists(st.one_of(st.just(D(0)), amounts), min_size=1, max_size=6), fractions)
def test_a_split_adds_up_and_overdraws_nobody(balances, fraction):
    amount = round_down(sum(balances) * fraction)

    parts = split(amount, dict(enumerate(balances)))

    assert sum(parts.values()) == amount
    assert all(0 <= parts[index] <= balance for index, balance in enumerate(balances))


STEPS = ("buy", "sell", "skim", "top_up", "withdraw", "shrink", "regroup")


def entry_for(books, shares, step, sleeve, fraction, price):
    """Return a step's entry, and the cash and coins that it brings in from outside."""
    mids, book = {BTC: price}, books[sleeve]
    if step == "buy" and (volume := round_down(book.cash * fraction / price / D("1.008"))):
        cost = round_down(volume * price)
        fee = round_down(cost * D("0.008"))
        return trade(books, sleeve, Side.BUY, volume, cost, fee), -cost - fee, volume
    if step == "sell" and (volume := round_down(book.volume(BTC) * fraction)):
        cost = round_down(volume * price)
        fee = round_down(cost * D("0.008"))
        return trade(books, sleeve, Side.SELL, volume, cost, fee), cost - fee, -volume
    if step == "skim":
        return skim_entry(books, sleeve, "vault", fraction, mids, 0), 0, 0
    if step == "top_up":
        return top_up_entry(books, price, shares, mids, 0), price, 0
    if step == "withdraw" and (amount := round_down(books.cash * fraction)):
        return withdrawal_entry(books, amount, shares, mids, 0), -amount, 0
    if step == "shrink":
        sleeves = books.sleeves.values()
        cash = sum(round_down(each.cash * fraction) for each in sleeves)
        coins = sum(round_down(each.volume(BTC) * fraction) for each in sleeves)
        return shrink_entry(books, fraction, mids, 0), -cash, -coins
    if step == "regroup":
        return regroup_entry(books, {"b": fraction, "d": D(1), "vault": D(0)}, 0), 0, 0
    return None, 0, 0


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(STEPS),
            st.sampled_from(list(SHARES)),
            fractions,
            st.decimals(20, 2000, places=2),
        ),
        min_size=8,
        max_size=30,
    )
)
def test_no_sequence_creates_or_loses_a_cent(steps):
    books = Books("t")
    ledger = [top_up_entry(books, D(1000), SHARES, {}, 0)]
    books.apply(ledger[0])
    cash, coins = D(1000), D(0)

    for step, sleeve, fraction, price in steps:
        entry, cash_in, coins_in = entry_for(books, SHARES, step, sleeve, fraction, price)
        if entry is None:
            continue
        growth = books.growth(books.equity({BTC: price}))
        books.apply(entry)
        ledger.append(entry)
        cash, coins = cash + cash_in, coins + coins_in

        assert (books.cash, books.volumes.get(BTC, 0)) == (cash, coins)
        for book in books.sleeves.values():
            assert book.cash >= 0
            assert all(held.volume > 0 and held.cost >= 0 for held in book.holdings.values())
        if step not in ("buy", "sell"):
            assert books.growth(books.equity({BTC: price})) == pytest.approx(growth)

    stored = (entry_from((1, *entry_columns(entry))) for entry in ledger)
    assert Books("t", stored).sleeves == books.sleeves
