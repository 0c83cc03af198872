"""The three presets race in one portfolio, in a real Home Assistant."""

from scripts.hass.client import eventually
from tests.standins.strategists import agreeable

from .support import KEY, complaints


async def test_magpie_the_analyst_and_the_council_race(boot, stand_ins):
    stand_ins.models.reply = agreeable
    async with boot() as hass:
        api = hass.api
        access = {"base_url": f"{stand_ins.url}/v1", "api_key": KEY, "model": "fast"}
        entry = await api.add_portfolio("simulator", {"provider": "openai_compatible"}, access)
        for preset in ("analyst", "council"):
            await api.until_state("sensor.magpie_equity")
            await api.flow(
                "/api/config/config_entries/subentries/flow",
                {"handler": [entry, "arm"]},
                {"next_step_id": "arm"},
                {"name": preset, "strategy": preset},
                {"model": "fast"},
            )
            await api.until_state(f"sensor.magpie_{preset}_equity")

        async def trades():
            rows = (await api.action("magpie.get_diary", outcome="traded"))["rows"]
            by_trader = {row["trader"]: row for row in rows}
            return by_trader.keys() >= {"Magpie", "analyst", "council"} and by_trader

        rows = await eventually(trades)
        state = await api.action("magpie.get_state")

    assert rows["Magpie"]["reason"] == "A clean breakout."
    assert rows["analyst"]["detail"]["blend"]["pairs"][0]["sources"][0]["return_pct"] == 8
    votes = rows["council"]["detail"]["council"]["votes"]
    assert [vote["agent"] for vote in votes] == ["technical", "sentiment", "fundamental"]
    own = {trader["name"] for trader in state["traders"] if trader["own_rules"]}
    assert own == {"analyst", "council"}
    assert complaints(hass) == []
