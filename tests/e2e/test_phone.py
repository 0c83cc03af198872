"""A phone, the logbook, statistics and Assist in a real Home Assistant."""

from scripts.hass.client import eventually
from tests.standins.models import answer
from tests.standins.phone import phone_of

from .support import KEY, complaints, write_strategy

STRATEGY = {"type": "custom:magpie"}
# Assist's tools can be reached only from inside, so this integration calls one.
ASKER = """
from homeassistant.helpers import llm

async def async_setup(hass, config):
    async def ask(call):
        context = llm.LLMContext("asker", call.context, "en", "conversation", None)
        api = await llm.async_get_api(hass, "assist", context)
        result = await api.async_call_tool(llm.ToolInput(call.data["tool"], {}))
        return result.data

    hass.services.async_register("asker", "ask", ask, supports_response="only")
    return True
"""


def install_asker(config):
    folder = config / "custom_components" / "asker"
    folder.mkdir(parents=True)
    (folder / "__init__.py").write_text(ASKER)
    (folder / "manifest.json").write_text('{"domain": "asker", "name": "Asker", "version": "1"}')


async def ask(api, tool):
    call = {"domain": "asker", "service": "ask", "service_data": {"tool": tool}}
    result = await api.command("call_service", return_response=True, **call)
    return result["response"]["portfolios"][0]


async def test_a_phone_hears_of_a_trade_and_halts(boot, stand_ins, each_release, tmp_path):
    install_asker(tmp_path / "config")
    async with boot(python=each_release, extra_yaml="mobile_app:\nasker:\n") as hass:
        api = hass.api
        guest = await api.ordinary_user()
        portfolio = {"provider": "gemini", "strategy": write_strategy(hass, "orders: market")}
        entry_id = await api.add_portfolio("kraken_paper", portfolio, {"api_key": KEY})
        await api.until_state("sensor.magpie_swing_decision", "held")
        board = {"url_path": "dashboard-magpie"}
        await api.command("lovelace/dashboards/create", title="Magpie", **board)
        await api.command("lovelace/config/save", config={"strategy": STRATEGY}, **board)

        async with phone_of(api, "mine") as mine, phone_of(guest, "theirs") as theirs:
            await api.flow(
                "/api/config/config_entries/options/flow",
                {"handler": entry_id},
                {"next_step_id": "notifications"},
                {"notify_targets": ["notify.mine", "notify.mobile_app_theirs"], "send_test": True},
            )
            await mine.receive("This is a test")
            # It waits for the reload that saving has begun.
            await api.action("homeassistant.reload_config_entry", entry_id=entry_id)
            stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5, reason="A clean breakout.")
            await api.action("magpie.cycle", force=True, sleeve="swing")

            push = await mine.receive("Bought")
            (button,) = push["data"]["actions"]
            await theirs.press({"action": button["action"]})
            await theirs.receive("NOT halted")
            await mine.press({"action": button["action"]})
            await api.until_state("switch.magpie_halt", "on")
            await mine.receive("Trading is halted")

        async def logged():
            lines = await api.rest("GET", "/api/logbook?entity=event.magpie_activity")
            return [line for line in lines if line.get("message") == push["message"]]

        await eventually(logged)
        statistics = await api.command("recorder/list_statistic_ids", statistic_type="mean")
        expose = {"assistants": ["conversation"], "entity_ids": ["sensor.magpie_equity"]}
        await api.command("homeassistant/expose_entity", should_expose=True, **expose)
        status, diary = await ask(api, "magpie__get_status"), await ask(api, "magpie__get_diary")

    assert push["title"] == "Magpie (paper): Bought BTC"
    assert push["message"].endswith('Reason: "A clean breakout."')
    assert push["data"]["clickAction"] == f"/dashboard-magpie/{entry_id.lower()}"
    assert button["authenticationRequired"]
    assert "sensor.magpie_equity" in {each["statistic_id"] for each in statistics}
    assert "Trading is halted." in status["summary"]
    halted, bought, *_ = (row["what"] for row in diary["rows"])
    assert halted == "Trading was halted by Demo."
    assert "A clean breakout." in bought
    assert complaints(hass) == []
