"""Fixtures for every test."""

import os
from pathlib import Path

from hypothesis import settings
import pytest

from .local_model import served_model

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, socket_enabled):
    """Point every built-in address at a closed port, until a test starts the stand-ins."""
    monkeypatch.setenv("MAGPIE_URL", "http://127.0.0.1:1")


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
