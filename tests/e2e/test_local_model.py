"""A real local model trades on paper, on Kraken's real candles. Opt in with two variables.

MAGPIE_LLAMA_SERVER is llama.cpp's `llama-server`, and MAGPIE_GGUF a model file for it.
"""

import csv
from datetime import datetime
from decimal import Decimal
import gzip
import time

import pytest

from custom_components.magpie.engine.data.candles import roll_up
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.time import DAY
from scripts.hass.client import eventually

from .support import KEY, complaints

MOST_ROUNDS = 15


def serve_real_candles(market, path):
    """Give a market the recorded 4-hour candles, moved by whole days so that they reach today."""
    with gzip.open(path, "rt") as file:
        _, *rows = csv.reader(file)
    times = [int(datetime.fromisoformat(row[0]).timestamp()) for row in rows]
    shift = (int(time.time()) // DAY - times[-1] // DAY) * DAY
    candles = [
        Candle(opened + shift, *map(float, row[1:]))
        for opened, row in zip(times, rows, strict=True)
        if opened + shift <= time.time()
    ]
    market.candles = {240: candles, 1440: list(roll_up(candles, DAY))}
    market.price = Decimal(str(candles[-1].open))


@pytest.mark.timeout(3600)
async def test_it_decides_fills_survives_a_kill_and_is_missed_when_gone(
    boot, stand_ins, shared_data, local_model
):
    for coin in ("BTC", "ETH"):
        path = shared_data / "market" / f"kraken_{coin}-EUR_4h.csv.gz"
        serve_real_candles(stand_ins.kraken.markets[f"{coin}/EUR"], path)

    async def diary(api):
        return (await api.action("magpie.get_diary", trader="brain", prompts=True))["rows"]

    async def at_rest(api):
        sleeves = (await api.action("magpie.get_state"))["traders"][0]["sleeves"]
        return all(sleeve["outcome"] and not sleeve["working"] for sleeve in sleeves)

    async with boot() as hass:
        api = hass.api
        brain = {"base_url": local_model.url, "api_key": KEY, "model": "local"}
        await api.add_portfolio("kraken_paper", {"provider": "openai_compatible"}, brain)
        await eventually(lambda: at_rest(api), 1200)
        for _ in range(MOST_ROUNDS):
            if any(row["fill"] for row in await diary(api)):
                break
            await api.action("magpie.cycle", force=True)
        await api.action("switch.turn_on", entity_id="switch.magpie_halt")
        rows = await diary(api)
        cash = (await api.until_state("sensor.magpie_cash"))["state"]
        assert complaints(hass, "custom_components.magpie.problems") == []
        await hass.kill()

    for row in reversed(rows):
        shown = ("sleeve", "outcome", "cause", "action", "pair", "asked", "fill", "reason")
        print(*(row[key] for key in shown), [a["input_tokens"] for a in row["attempts"]])
    assert any(row["fill"] for row in rows)
    assert float(cash) < 300
    assert all("EMA200" in row["attempts"][0]["user"] for row in rows if row["model"])

    await local_model.stop()
    async with boot() as hass:
        api = hass.api
        await api.until_state("switch.magpie_halt", "on")
        await api.until_state("sensor.magpie_cash", cash)
        assert await diary(api) == rows
        await api.action("switch.turn_off", entity_id="switch.magpie_halt")
        await api.action("magpie.cycle", force=True)
        for sleeve in ("swing", "fortnight", "quarter"):
            await api.until_state(f"sensor.magpie_{sleeve}_decision", "failed")
        problem = await api.until_state("binary_sensor.magpie_problem", "on")
        assert "model_unavailable" in problem["attributes"]["kinds"]
