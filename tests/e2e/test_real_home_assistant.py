"""Magpie in a real Home Assistant process, driven through its API."""

from aiohttp import web
import pytest

from scripts.hass.client import ApiError
from tests.standins.models import answer

from .support import KEY, complaints, write_strategy


async def test_it_trades_survives_a_kill_and_shows_a_failure(boot, stand_ins, each_release):
    stand_ins.models.script.append('{"action": "hold"}')
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5, reason="A clean breakout.")
    async with boot(python=each_release) as hass:
        api = hass.api
        portfolio = {"provider": "gemini", "strategy": write_strategy(hass, "orders: market")}
        await api.add_portfolio("kraken_paper", portfolio, {"api_key": KEY})
        await api.until_state("sensor.magpie_cash", "150.0015")
        guest = await api.ordinary_user()
        await guest.action("switch.turn_on", entity_id="switch.magpie_halt")
        with pytest.raises(ApiError, match="Unauthorized"):
            await guest.action("switch.turn_off", entity_id="switch.magpie_halt")
        diary = await api.action("magpie.get_diary", trader="brain", prompts=True)
        assert complaints(hass, "Unauthorized") == []
        await hass.kill()

    stand_ins.models.reply = lambda _: web.json_response({"error": {"message": KEY}}, status=503)
    async with boot(python=each_release) as hass:
        api = hass.api
        await api.until_state("switch.magpie_halt", "on")
        await api.until_state("sensor.magpie_cash", "150.0015")
        assert (
            await api.action(
                "magpie.get_diary", trader="brain", prompts=True, before=diary["rows"][0]["id"] + 1
            )
            == diary
        )
        # How a call is traced to its step may differ between releases.
        for target, expected in (("{{ repeat.item }}", "on"), ("switch.magpie_halt", "off")):
            step = {"action": "switch.turn_off", "target": {"entity_id": target}}
            loop = {"for_each": ["switch.magpie_halt"], "sequence": {"parallel": step}}
            await api.command(
                "execute_script", sequence={"if": "{{ true }}", "then": {"repeat": loop}}
            )
            assert (await api.rest("GET", "/api/states/switch.magpie_halt"))["state"] == expected
        await api.action("switch.turn_on", entity_id="switch.magpie_halt")
        await api.action("switch.turn_off", entity_id="switch.magpie_halt")
        await api.action("magpie.cycle", force=True)
        await api.until_state("sensor.magpie_swing_decision", "failed")
        await api.until_state("binary_sensor.magpie_problem", "on")

    traded = [row for row in diary["rows"] if row["outcome"] == "traded"]
    assert len(traded) == 3
    assert all("Idle cash: 100.00" in row["attempts"][0]["user"] for row in traded)
    assert complaints(hass, "the model cannot be reached", "stays on") == []
    stored = b"".join(path.read_bytes() for path in (hass.config / "magpie").glob("*.db*"))
    assert KEY not in hass.log
    assert KEY.encode() not in stored
