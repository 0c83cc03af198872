"""What runs saw, added up."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from .world import KINDS

ACTIVITY = (
    "orders",
    "fills",
    "fired_stops",
    "moved_stops",
    "take_profits",
    "swaps",
    "manual_sales",
    "paused_buys",
)
FAILURES = (
    *("duplicate_orders", "lost_fills", "book_mismatches", "orphaned_stops"),
    *("owners_coins_sold", "owners_cash_spent", "sent_while_halted", "bought_while_paused"),
    *("false_prices", "errors"),
)


class Finding(NamedTuple):
    seed: int
    kind: str
    text: str


@dataclass
class Tally:
    """`met` are the engine's await points that were reached, and `hit` those crashed at."""

    runs: int = 0
    activity: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)
    met: set = field(default_factory=set)
    hit: set = field(default_factory=set)
    findings: list = field(default_factory=list)

    def add(self, other):
        self.runs += other.runs
        self.activity += other.activity
        self.faults += other.faults
        self.met |= other.met
        self.hit |= other.hit
        self.findings += other.findings

    @property
    def unseen(self):
        return [name for name in (*ACTIVITY, *KINDS) if not self.activity[name] + self.faults[name]]

    @property
    def summary(self):
        failures = Counter(finding.kind for finding in self.findings)
        return {
            "runs": self.runs,
            **{name: self.activity[name] for name in ACTIVITY},
            "faults": {name: self.faults[name] for name in KINDS},
            "await_points": {"reached": len(self.met), "crashed_at": len(self.hit)},
            **{name: failures[name] for name in FAILURES},
        }
