"""Fixtures for tests that boot a real Home Assistant process."""

from functools import partial
import os
from pathlib import Path
import sys

import pytest

from custom_components.magpie.engine.model.time import WallClock
from scripts.hass.instance import running
from tests.standins import server


@pytest.fixture
async def stand_ins(monkeypatch, only_loopback):
    async with server.stand_ins(WallClock()) as served:
        monkeypatch.setenv("MAGPIE_URL", served.url)
        yield served


@pytest.fixture
def boot(tmp_path, stand_ins):
    """Runs Home Assistant for the length of an `async with`, on the same folder each time."""
    return partial(running, tmp_path / "config")


@pytest.fixture(params=["oldest", "newest"])
def each_release(request):
    """The Python of each supported Home Assistant release, for `boot(python=...)`."""
    if request.param == "oldest":
        return sys.executable
    home = Path(os.environ.get("MAGPIE_HOME", Path(__file__).parents[2]))
    if not (python := home / ".env-newest" / "bin" / "python").exists():
        pytest.skip("the newest Home Assistant is not installed; scripts/test installs it")
    return python
