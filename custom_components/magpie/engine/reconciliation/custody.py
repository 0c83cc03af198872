"""Moves money between the books and what is unassigned. Call it from one task at a time."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from ..core.errors import RefusalError
from ..core.money import ZERO, plain, round_down
from ..trading.portfolio import Portfolio
from .auditor import Audit
from .comparison import ROUNDING, Difference
from .tally import Tally


def assigned(stored: Tally, audit: Audit, currency: str, amount: Decimal, held: Decimal) -> Tally:
    """Return the tally after a top-up, or a release if `amount` is negative, or refuse it.

    `held` is the cash that the owner's own open orders have reserved.
    """
    if audit.strangers or audit.differences or stored.unassigned is None:
        raise RefusalError("unreconciled")
    spare = max(ZERO, audit.tally.of(currency) - max(ZERO, held))
    if amount > spare:
        raise RefusalError("not_enough_unassigned", cash=plain(round_down(spare, ROUNDING)))
    # A deposit that is topped up by hand must not be topped up again by itself.
    claimed = max(ZERO, min(amount, audit.tally.deposited))
    tally = stored.moved([(currency, -amount)]).forgiven(currency, max(ZERO, -amount))
    return replace(tally, deposited=stored.deposited - claimed)


async def follow_cash(portfolio: Portfolio, tally: Tally, *, sole: bool) -> None:
    """Book the withdrawals that reached into the books, and with `sole` the deposits."""
    currency = portfolio.setup.currency
    spare, followed = tally.of(currency), replace(tally, deposited=ZERO, withdrawn=ZERO)
    taken = min(tally.withdrawn, tally.owed(currency), portfolio.brain.books.cash)
    given = min(tally.deposited, spare) if sole else ZERO
    if taken > 0:
        # A deposit that came after it is booked at the next watch.
        followed = replace(followed.released(currency, taken), deposited=tally.deposited)
        await portfolio.funding.pay_out(taken, {}, [followed.record])
    elif given > 0:
        await portfolio.funding.pay_in(given, [followed.moved([(currency, -given)]).record])
    elif followed != tally:
        await portfolio.keeper.write(followed.record)


async def accept(portfolio: Portfolio, tally: Tally, differences: Sequence[Difference]) -> None:
    """Take the venue's word. What is missing leaves the books, and a surplus is the owner's."""
    currency = portfolio.setup.currency
    tally = tally.moved(
        (each.asset, each.venue - (each.books - each.missing) - each.unassigned)
        for each in differences
    )
    for each in differences:
        tally = tally.forgiven(each.asset)
    missing = {each.asset: each.missing for each in differences if each.missing}
    if not missing:
        await portfolio.keeper.write(tally.record)
        return
    cash = missing.pop(currency, ZERO)
    coins = {f"{coin}/{currency}": volume for coin, volume in missing.items()}
    await portfolio.funding.pay_out(cash, coins, [tally.record])
