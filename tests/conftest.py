"""Fixtures for every test."""

import asyncio
from functools import lru_cache
import os
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
import pytest

from custom_components.magpie.engine.adapters.simulated.paths import Paths
from custom_components.magpie.engine.data.feeds import live

from .local_model import served_model

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The loop's debug mode stays on, but ten frames for every callback take a fifth of a run.
asyncio.constants.DEBUG_STACK_DEPTH = 1


@pytest.fixture(scope="session", autouse=True)
def shared_simulator():
    """Invent each of the simulator's days once for all tests, and not once for each portfolio."""

    @lru_cache(maxsize=2)
    def paths(seed):
        made = Paths(seed)
        made.day = lru_cache(maxsize=4_000)(made.day.__wrapped__)
        return made

    with patch("custom_components.magpie.engine.adapters.simulated.paths.Paths", paths):
        yield


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, socket_enabled):
    """Point every built-in address at a closed port, until a test starts the stand-ins."""
    monkeypatch.setenv("MAGPIE_URL", "http://127.0.0.1:1")


@pytest.fixture(autouse=True)
def patient_feeds(monkeypatch):
    """On a busy machine, a stand-in's reply may take longer than a real feed is given."""
    monkeypatch.setattr(live, "DEADLINE", 60)


@pytest.fixture
def shared_data():
    """The folder of recorded data, which has no licence to be in this repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MAGPIE_DATA", default))
    if not folder.is_dir():
        pytest.skip("the recorded data is absent; set MAGPIE_DATA to its folder")
    return folder


@pytest.fixture
async def local_model(only_loopback):
    async with served_model() as model:
        yield model
