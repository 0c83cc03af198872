"""Fixtures for live portfolios in Home Assistant's test harness."""

from dataclasses import replace
from math import inf

import pytest

from custom_components.magpie.engine.adapters.kraken import orders, private, private as limits
from custom_components.magpie.engine.execution.reconciliation import auditor


@pytest.fixture
def kraken(stand_ins, monkeypatch):
    """The stand-in, with none of the waits that would take real seconds."""
    monkeypatch.setattr(limits, "CEILING", inf)
    monkeypatch.setattr(private, "READ_RETRY", replace(private.READ_RETRY, pauses=(0,)))
    monkeypatch.setattr(auditor, "PAUSES", (0, 0))
    monkeypatch.setattr(orders, "BURST_GAP", 0)
    stand_ins.kraken.quirks.private_limits = False
    return stand_ins.kraken
