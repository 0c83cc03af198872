"""Fixtures for tests of the engine, which run on a manual clock and without Home Assistant."""

from aiohttp import ClientSession
import pytest

from custom_components.magpie.engine.model.time import ManualClock
from tests.standins import server

from .workbench import START, Workbench


@pytest.fixture
def clock():
    return ManualClock(START)


@pytest.fixture
async def stand_ins(clock, monkeypatch, only_loopback):
    async with server.stand_ins(clock) as running:
        monkeypatch.setenv("MAGPIE_URL", running.url)
        yield running


@pytest.fixture
async def session():
    async with ClientSession() as opened:
        yield opened


@pytest.fixture
async def workbench(tmp_path, clock, session, stand_ins):
    bench = Workbench(tmp_path, clock, session, stand_ins)
    yield bench
    await bench.resources.aclose()
