"""What one trader has done since one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Self

from ..core.ledger import Entry, EntryKind
from ..core.money import ZERO
from ..core.outcomes import Cause, Outcome
from ..core.records import Row
from ..store.costs import Charge


@dataclass(slots=True)
class Tally:
    """Running totals.

    `base`, `peak` and `last` are values of the trader's growth index, and `ai_drag` is what its
    model calls would have taken off that index if a dollar were one of the portfolio's currency.
    """

    base: float | None = None
    peak: float = 0
    last: float | None = None
    drawdown: float = 0
    trades: int = 0
    fees: Decimal = ZERO
    answered: int = 0
    unanswered: int = 0
    ai_usd: Decimal = ZERO
    ai_drag: float = 0
    ai_estimated: bool = False
    ai_unpriced: bool = False
    # The sleeves whose latest slot counts as unanswered, which a retry may put right.
    retriable: list[str] = field(default_factory=list)

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        """Read a tally back from JSON."""
        return cls(**{**stored, **{key: Decimal(stored[key]) for key in ("fees", "ai_usd")}})

    @property
    def answered_share(self) -> float | None:
        """Of the slots at which it was asked, the share that got a usable answer."""
        asked = self.answered + self.unanswered
        return self.answered / asked if asked else None

    @property
    def ai_unknown(self) -> bool:
        """Whether `ai_usd` would mislead."""
        return self.ai_unpriced or (self.ai_estimated and not self.ai_usd)

    def drawdown_at(self, growth: float) -> float:
        """Return the deepest fall from a peak, the present included."""
        peak = max(self.peak, self.base or 0)
        return max(self.drawdown, 1 - growth / peak) if peak else self.drawdown

    def value(self, growth: float) -> None:
        """Take in a valuation. The first is where the return is counted from."""
        if self.base is None:
            self.base = growth
        self.drawdown = self.drawdown_at(growth)
        self.peak, self.last = max(self.peak, growth), growth

    def book(self, entry: Entry) -> None:
        """Take in a ledger entry."""
        self.trades += entry.kind in (EntryKind.BUY, EntryKind.SELL)
        self.fees += entry.fee

    def charge(self, charge: Charge, drag: float) -> None:
        """Take in a model call."""
        self.ai_usd += charge.usd or ZERO
        self.ai_drag += drag
        # One call that timed out makes the sum rough. A model without a price makes it useless.
        self.ai_estimated |= charge.usd is None or (charge.estimated and charge.usd > 0)
        self.ai_unpriced |= charge.usd is None and charge.replied

    def hear(self, row: Row) -> None:
        """Take in a diary row. A slot counts once, however many rows and tries it took."""
        if row.decision not in (None, row.id):
            return
        if row.tries == 1 and row.slot is not None and row.sleeve in self.retriable:
            self.retriable.remove(row.sleeve)
        unasked = row.outcome in (Outcome.MISSED, Outcome.BLOCKED) and not row.side
        if unasked or (row.cause is Cause.NO_PRICES and not (row.side or row.model)):
            return
        if row.tries > 1 and row.sleeve in self.retriable:
            self.retriable.remove(row.sleeve)
            self.unanswered -= 1
        if row.outcome is not Outcome.FAILED or row.side:
            self.answered += 1
            return
        self.unanswered += 1
        if row.sleeve not in self.retriable:
            self.retriable.append(row.sleeve)
