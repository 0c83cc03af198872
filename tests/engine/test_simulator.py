"""The simulator's prices."""

from itertools import pairwise

import numpy as np
import pytest

from custom_components.magpie.engine.adapters.catalog import VENUES
from custom_components.magpie.engine.adapters.exchange import VenueSettings
from custom_components.magpie.engine.data.candles import roll_up
from custom_components.magpie.engine.model.errors import VenueError
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.model.time import DAY, HOUR, MINUTE

BTC = "BTC/EUR"


def prices(clock, seed=7):
    settings = VenueSettings("EUR", KRAKEN_ENTRY_FEES, clock, seed=seed)
    return VENUES["simulator"].open(settings).prices


async def test_a_seed_gives_the_same_past_whenever_it_is_asked(clock):
    since = int(clock.time) - 3 * DAY
    first = await prices(clock).candles(BTC, HOUR, since)
    clock.time += 40 * DAY

    assert (await prices(clock).candles(BTC, HOUR, since))[:72] == first
    assert (await prices(clock, seed=8).candles(BTC, HOUR, since))[:72] != first


async def test_every_timeframe_and_the_quote_tell_one_story(clock):
    source, midnight = prices(clock), int(clock.time) // DAY * DAY

    minutes = await source.candles(BTC, MINUTE, midnight - 2 * DAY)
    days = await source.candles(BTC, DAY, midnight - 2 * DAY)

    assert [day[:5] for day in roll_up(minutes, DAY)][:2] == [day[:5] for day in days]
    assert all(earlier.close == later.open for earlier, later in pairwise(minutes))
    assert minutes[-1].time + MINUTE == clock.time
    assert float((await source.quotes([BTC]))[BTC].mid) == minutes[-1].close


async def test_years_of_history_have_fat_tails_and_regimes(clock):
    days = await prices(clock).candles(BTC, DAY, int(clock.time) - 8 * 365 * DAY)

    returns = np.diff(np.log([day.close for day in days]))
    monthly_volatility = returns[: 90 * 30].reshape(90, 30).std(axis=1)

    assert np.mean((returns / returns.std()) ** 4) > 4
    assert np.corrcoef(monthly_volatility[1:], monthly_volatility[:-1])[0, 1] > 0.2


async def test_a_clock_that_was_never_set_gets_no_prices(clock):
    clock.time = 1000

    with pytest.raises(VenueError):
        await prices(clock).quotes([BTC])
