"""The watcher on Bitfinex paper, and the probes on a real model, from a real Home Assistant."""

from decimal import Decimal

import pytest

from custom_components.magpie.engine.strategies.files import PRESETS
from scripts.hass.client import eventually
from tests.standins.bitfinex import EMAIL, PAPER_KEY, SECRET
from tests.standins.models import answer

from .support import KEY, complaints, write_strategy


async def test_the_watcher_trades_on_bitfinex_paper(boot, stand_ins):
    bitfinex = stand_ins.bitfinex
    stand_ins.models.script.extend(['{"action": "hold"}', answer("buy", "ETH/USD", 0.5)])
    trading = (PRESETS / "watcher.yaml").read_text().replace("observe_only: true", "")

    async with boot() as hass:
        api = hass.api
        portfolio = {"strategy": write_strategy(hass, trading), "provider": "openai_compatible"}
        portfolio |= {"pairs": ["ETH"], "exchange_key": PAPER_KEY, "exchange_secret": SECRET}
        brain = {"base_url": f"{stand_ins.url}/v1", "api_key": KEY, "model": "fast"}
        await api.add_portfolio("bitfinex_paper", portfolio, brain)

        async def trades():
            return (await api.action("magpie.get_diary", trader="brain", outcome="traded"))["rows"]

        (row,) = await eventually(trades)
        cash = (await api.action("magpie.get_state"))["traders"][0]["cash"]
        assert complaints(hass) == []
        assert not any(secret in hass.log for secret in (PAPER_KEY, SECRET, EMAIL))

    assert [order.type for order in bitfinex.orders] == ["EXCHANGE MARKET"]
    assert Decimal(row["fill"]["volume"]) == bitfinex.wallets["TESTETH"]
    assert Decimal(cash) == bitfinex.wallets["TESTUSD"] - 700


@pytest.mark.timeout(3600)
async def test_the_probes_run_on_a_real_model(boot, local_model):
    """Opt in with MAGPIE_LLAMA_SERVER and MAGPIE_GGUF. How well the model does is only printed."""
    async with boot() as hass:
        api = hass.api
        one_sleeve = write_strategy(hass, "sleeves: [{name: all, every: month, horizon: 3d}]")
        portfolio = {"provider": "openai_compatible", "strategy": one_sleeve}
        brain = {"base_url": local_model.url, "api_key": KEY, "model": "local"}
        await api.add_portfolio("simulator", portfolio, brain)
        results = (await api.action("magpie.probe", strategy="watcher"))["results"]
        one = await api.action("magpie.probe", scenario="bullish_breakout", reflect=True)
        stored = (await api.action("magpie.get_probes"))["results"]

    for result in (*results, *one["results"]):
        shown = "strategy", "scenario", "expected", "answer", "verdict", "message", "reflection"
        print(*(result[key] for key in shown))
    assert len(stored) == 8
    assert any(result["answer"] for result in results)
    assert all(result["answer"] or result["cause"] for result in stored)
