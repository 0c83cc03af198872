"""What the account holds beside Magpie's, followed line by line through the venue's ledger."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

from ..core.account import Asset, Movement, MovementKind
from ..core.money import ZERO, plain
from ..core.records import PORTFOLIO, State
from ..core.time import HOUR

TALLY = "tally"
# The ledger is read again from this far back, since a line can show up late.
OVERLAP = HOUR

type Amounts = Mapping[Asset, Decimal]


def added(amounts: Amounts, changes: Iterable[tuple[Asset, Decimal]]) -> Amounts:
    """Return amounts after changes, leaving out those that are zero."""
    total = dict(amounts)
    for asset, change in changes:
        total[asset] = total.get(asset, ZERO) + change
    return {asset: amount for asset, amount in total.items() if amount}


@dataclass(frozen=True, slots=True)
class Tally:
    """The owner's side of the account, up to the ledger lines in `seen`.

    `unassigned` is None until the account has first been read. A negative amount in it means
    that the owner has used some of Magpie's. `deposited` and `withdrawn` are cash that the books
    have yet to follow, and `drift` is all the rounding that they have absorbed.
    """

    since: float
    seen: Mapping[str, float] = field(default_factory=dict)
    unassigned: Amounts | None = None
    deposited: Decimal = ZERO
    withdrawn: Decimal = ZERO
    drift: Amounts = field(default_factory=dict)

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> Self:
        """Return the tally that `record` stored."""
        unassigned = stored["unassigned"]
        return cls(
            stored["since"],
            stored["seen"],
            None if unassigned is None else _amounts(unassigned),
            Decimal(stored["deposited"]),
            Decimal(stored["withdrawn"]),
            _amounts(stored["drift"]),
        )

    @property
    def record(self) -> State:
        """The tally as the journal stores it."""
        stored = {
            "since": self.since,
            "seen": self.seen,
            "unassigned": None if self.unassigned is None else written(self.unassigned),
            "deposited": plain(self.deposited),
            "withdrawn": plain(self.withdrawn),
            "drift": written(self.drift),
        }
        return State(PORTFOLIO, TALLY, stored)

    def of(self, asset: Asset) -> Decimal:
        """Return how much of an asset is unassigned."""
        return (self.unassigned or {}).get(asset, ZERO)

    def moved(self, changes: Iterable[tuple[Asset, Decimal]]) -> Self:
        """Return the tally after changes to what is unassigned."""
        if self.unassigned is None:
            return self
        return replace(self, unassigned=added(self.unassigned, changes))

    def following(self, lines: Iterable[Movement], currency: str, restored_at: float) -> Self:
        """Return the tally after ledger lines that are not Magpie's.

        Coins that came in before a restore do not make up for those that the owner had taken.
        The lost books may have written those off, so they must show as missing.
        """
        tally = self
        for line in lines if self.unassigned is not None else ():
            if line.asset != currency and line.change > 0 and line.time < restored_at:
                tally = tally.moved([(line.asset, max(ZERO, -tally.of(line.asset)))])
            tally = tally.moved([(line.asset, line.change)])
            if line.asset == currency and line.kind is MovementKind.DEPOSIT:
                tally = replace(tally, deposited=tally.deposited + line.change)
            elif line.asset == currency and line.kind is MovementKind.WITHDRAWAL:
                tally = replace(tally, withdrawn=tally.withdrawn - line.change)
        return tally

    def past(self, lines: Iterable[Movement], latest: float) -> Self:
        """Move on to `latest`, which is by the venue's clock, since ours may be wrong."""
        since = max(self.since, latest - OVERLAP)
        seen = {**self.seen, **{line.id: line.time for line in lines}}
        # A venue may round `since` down, and give a slightly older line again.
        kept = {key: time for key, time in seen.items() if time >= since - OVERLAP}
        return replace(self, since=since, seen=kept)


def written(amounts: Amounts) -> dict[Asset, str]:
    """Write amounts as text."""
    return {asset: plain(amount) for asset, amount in amounts.items()}


def _amounts(stored: Mapping[Asset, str]) -> Amounts:
    return {asset: Decimal(amount) for asset, amount in stored.items()}
