"""Fixtures for the live adapter."""

import pytest

from .support import LiveBench, open_live


@pytest.fixture
def kraken(stand_ins):
    return stand_ins.kraken


@pytest.fixture
async def connect(clock, kraken):
    """Open the live exchange with a key of the stand-in's, or with any key and secret."""
    opened = []

    def connect(key=kraken.key, secret=kraken.secret, **settings):
        if not isinstance(key, str):
            key, secret = key.key, key.secret
        opened.append(open_live(clock, key, secret, **settings))
        return opened[-1]

    yield connect
    for exchange in opened:
        await exchange.close()


@pytest.fixture
async def exchange(connect):
    return connect()


@pytest.fixture
async def venue(exchange):
    return exchange.brain


@pytest.fixture
async def account(exchange):
    return exchange.account


@pytest.fixture
def bench(workbench, kraken):
    return LiveBench(workbench, kraken)
