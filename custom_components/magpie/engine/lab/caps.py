"""What a backtest or an audition may spend, and the largest figures that it may be given."""

from decimal import Decimal
from typing import NamedTuple

MAX_FEE = 10
MAX_COST = 10_000
MAX_CALLS = 1_000_000


class Cap(NamedTuple):
    """What a run may spend on answers that are not in the cache."""

    max_cost: Decimal | None = None
    max_calls: int | None = None
