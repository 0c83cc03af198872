"""A short chaos run, and proof that it can fail."""

import json
from pathlib import Path
import subprocess

import pytest

from .tally import FAILURES

SCRIPT = Path(__file__).parents[2] / "scripts" / "chaos"


def chaos(*options):
    command = [SCRIPT, "--jobs", "1", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout, done.stderr
    return done, json.loads(done.stdout.splitlines()[-1])


def test_a_short_run_meets_every_fault_and_ends_with_true_books():
    done, summary = chaos("--runs", "16")

    assert done.returncode == 0, done.stderr
    assert not any(summary[name] for name in FAILURES)
    assert summary["swaps"]
    assert all((summary["fired_stops"], summary["take_profits"], *summary["faults"].values()))


@pytest.mark.parametrize(
    ("safeguard", "failure", "mishap"),
    [
        ("send-once", "duplicate_orders", None),
        ("look-up", "lost_fills", None),
        ("ledger", "book_mismatches", None),
        ("confirmed-cancel", "orphaned_stops", None),
        ("reconciliation", "owners_coins_sold", "coins_taken"),
        ("confirmed-rebuild", "owners_cash_spent", "rebuild"),
        ("confirmation", "sent_while_halted", "restore"),
        ("location", "sent_while_halted", "copy_beside"),
        ("stored-pause", "bought_while_paused", None),
        ("quote-check", "false_prices", None),
    ],
)
def test_it_fails_without_a_safeguard(safeguard, failure, mishap):
    always = ("--mishap", mishap) if mishap else ()
    # Only about one run in twenty acts on a false price. These seeds meet one early.
    seeds = ("--seed", "60", "--runs", "150") if safeguard == "quote-check" else ("--runs", "40")

    done, summary = chaos(*seeds, "--without", safeguard, "--until", failure, *always)

    assert done.returncode == 1
    assert summary[failure]
