"""Holds the books against a statement. Pure: it says what to book, and books nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Decimal
from typing import NamedTuple

from ...accounting.trader import Trader
from ...model.account import Asset
from ...model.ledger import Posting
from ...model.market import Mids, coin_of
from ...model.money import CASH_STEP, ZERO, split
from ...model.orders import Order, OrderStatus
from .statement import Amounts, OwnerBalances, Statement, added

# What rounding can come to for each order, in the portfolio's currency.
ROUNDING = Decimal("0.01")


class Difference(NamedTuple):
    """One asset, in the books and at the venue. OwnerBalances explains the other amounts."""

    asset: Asset
    books: Decimal
    unassigned: Decimal
    venue: Decimal
    taken: Decimal

    @property
    def owners(self) -> Decimal:
        """What is the owner's own."""
        return self.unassigned + self.taken

    @property
    def unexplained(self) -> Decimal:
        """What the venue holds beyond what its ledger accounts for."""
        return self.venue - self.books - self.unassigned

    @property
    def missing(self) -> Decimal:
        """How much of what the books hold is not there, without taking the owner's."""
        return min(self.books, max(ZERO, self.books + self.owners - self.venue))

    def made_good(self) -> Difference:
        """Return it after the owner has replaced what was taken, as far as they have any."""
        return self._replace(taken=max(ZERO, -self.unassigned))


class Comparison(NamedTuple):
    """`owner` and `drift` are to be stored together, and only when nothing is `pending`.

    `unsure` says that something in it could be a ledger line that has not shown up yet.
    """

    owner: OwnerBalances
    drift: tuple[Posting, ...]
    differences: tuple[Difference, ...]
    pending: bool
    unsure: bool


def holdings_of(brain: Trader, currency: str) -> Amounts:
    """Return what the books hold of each asset."""
    coins = ((coin_of(pair), volume) for pair, volume in brain.books.volumes.items())
    return added({currency: brain.books.cash}, coins)


def compare(
    brain: Trader,
    currency: str,
    mids: Mids,
    owner: OwnerBalances,
    statement: Statement,
    known: Mapping[str, Order],
) -> Comparison:
    """Explain each balance by our own fills, the owner's up-to-date balances, and rounding."""
    booked = {key for key, order in known.items() if order.status is OrderStatus.CLOSED}
    unbooked = [line for key, own in statement.own.items() if key not in booked for line in own]
    books = added(holdings_of(brain, currency), ((line.asset, line.change) for line in unbooked))
    if owner.unassigned is None:
        beside = added(statement.balances, ((asset, -held) for asset, held in books.items()))
        owner = replace(owner, unassigned=beside)

    drift: list[Posting] = []
    differences, unsure = [], False
    for asset in sorted({currency, *books, *statement.balances, *(owner.unassigned or ())}):
        held, there = books.get(asset, ZERO), statement.balances.get(asset, ZERO)
        found = Difference(asset, held, owner.of(asset), there, owner.owed(asset))
        price = Decimal(1) if asset == currency else mids.get(f"{asset}/{currency}")
        slack = (1 + len(statement.own)) * (ROUNDING / price if price else CASH_STEP)
        excused = owner.withdrawn if asset == currency else ZERO
        # Even a crumb that the owner took would have the venue refuse a sale of everything.
        taken = min(ZERO, excused - found.taken)
        unsure |= abs(found.unexplained) > slack
        if asset != currency and not held:
            owner = owner.moved([(asset, there - found.unassigned)]).forgiven(asset)
        elif abs(found.unexplained) > slack or taken < -slack:
            differences.append(found)
        elif found.unexplained or taken:
            rounding = _rounding(brain, asset, currency, found.unexplained + taken)
            absorbed = sum((posting.cash + posting.volume for posting in rounding), ZERO)
            owner = owner.moved([(asset, found.unexplained - absorbed)]).forgiven(asset, -taken)
            drift += rounding
    owner = replace(owner, drift=added(owner.drift, changes_of(drift, currency)))
    return Comparison(owner, tuple(drift), tuple(differences), bool(unbooked), unsure)


def changes_of(postings: Sequence[Posting], currency: str) -> Iterator[tuple[Asset, Decimal]]:
    """Yield how far postings move each asset."""
    for posting in postings:
        yield currency, posting.cash
        if posting.pair:
            yield coin_of(posting.pair), posting.volume


def _rounding(brain: Trader, asset: Asset, currency: str, amount: Decimal) -> list[Posting]:
    """Share rounding among the sleeves, as far as they have anything that no order needs."""
    sleeves = brain.books.sleeves
    if asset == currency:
        free = {name: max(ZERO, brain.free_cash(name)) for name in sleeves}
        parts = split(max(amount, -sum(free.values(), ZERO)), free)
        return [Posting(name, part) for name, part in parts.items() if part]
    # A crumb that is finer than an order can be would stay in its sleeve for ever.
    amount = min(ZERO, amount.quantize(CASH_STEP, ROUND_FLOOR))
    pair = f"{asset}/{currency}"
    free = {name: max(ZERO, brain.free_volume(name, pair)) for name in sleeves}
    parts = split(max(amount, -sum(free.values(), ZERO)), free)
    return [Posting(name, ZERO, ZERO, pair, part) for name, part in parts.items() if part]
