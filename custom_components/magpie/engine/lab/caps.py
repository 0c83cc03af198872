"""What a backtest or an audition may spend, and what it is expected to."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ..adapters.llm.pricing import EFFORT_GUESS, Cost
from ..model.errors import RefusalError
from ..model.json import Json, amount
from ..model.money import CENT, ZERO

MAX_FEE = 10
MAX_COST = 10_000
MAX_CALLS = 1_000_000


class Cap(NamedTuple):
    """What a run may spend on answers that are not in the cache."""

    max_cost: Decimal | None = None
    max_calls: int | None = None


@dataclass(frozen=True, slots=True)
class Estimate:
    """What a run would cost at most, its cap, and what the budget can spare."""

    cost: Cost
    cap: Cap
    spare: Decimal | None

    def view(self) -> Json:
        """Describe it. `needs` names the caps that the run must be given."""
        cost = self.cost
        needs = {"max_cost": cost.known, "max_calls": cost.unknown_calls}
        return {
            "calls": cost.calls,
            "usd": amount(cost.usd),
            "needs": [cap for cap, needed in needs.items() if needed],
        }

    def check_cap(self) -> Cap:
        """Return the cap to keep to. Raise RefusalError if it sets no limit, or passes the budget.

        A free model needs none, and is stopped if it comes to cost anything.
        """
        cost, cap = self.cost, self.cap
        if cost.known and cap.max_cost is None:
            usd = f"{max(cost.known, CENT):.2f}"
            raise RefusalError("backtest_max_cost", calls=str(cost.calls), usd=usd)
        if cost.unknown_calls and cap.max_calls is None:
            raise RefusalError("backtest_max_calls", calls=str(cost.calls))
        if (spare := self._short_budget) is not None and (cap.max_cost or ZERO) > spare:
            raise RefusalError("backtest_over_budget", spare=f"{spare:.2f} USD", cap="max_cost")
        is_free = cost.calls and not cost.unknown_calls and cap.max_cost is None
        return cap._replace(max_cost=ZERO) if is_free else cap

    def warnings(self) -> list[str]:
        """Say so if the cost rests on a guess, and if the budget may run out."""
        notes = [f"The cost holds {EFFORT_GUESS}."] if self.cost.effort_guessed else []
        if (spare := self._short_budget) is not None:
            words = f"{spare:.2f} USD, which may not reach to the end"
            notes.append(f"This month's AI budget can spare only {words}.")
        return notes

    @property
    def _short_budget(self) -> Decimal | None:
        """What is spare, if the run needs more."""
        return self.spare if self.spare is not None and self.cost.known > self.spare else None
