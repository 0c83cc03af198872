"""Goes live, and works through repairs, as a user would."""

from tests.shell.support import (
    KEY,
    action,
    answer_flow,
    run_config_flow,
    settle,
    turn,
    write_strategy,
)
from tests.standins.models import answer

STRATEGY = "orders: market\nfeeds: []\nsleeves: [{name: all, every: day, horizon: 3d}]"
CONFIRM = {"confirmation": "REAL MONEY"}


def key_of(holder):
    return {"exchange_key": holder.key, "exchange_secret": holder.secret}


def cash_shown(step):
    """Return the answer that confirms the cash which a repair's step shows, if it shows any."""
    texts = step["description_placeholders"]
    return {texts["currency"]: float(texts["cash"])} if "cash" in texts else {}


async def answers(hass, step, *given):
    step = await answer_flow(hass.config_entries.flow, step, *given)
    await settle(hass)
    return step


async def up_to_the_stake(hass, stand_ins, *source, strategy=STRATEGY):
    """Begin a live portfolio whose brain is the stand-in's model."""
    portfolio = {"provider": "openai_compatible", "strategy": write_strategy(hass, strategy)}
    model = {"base_url": f"{stand_ins.url}/v1", "api_key": KEY, "model": "fast"}
    stand_ins.models.reply = answer()
    key = key_of(stand_ins.kraken)
    return await run_config_flow(hass, "kraken_live", key, *source, portfolio, model)


async def go_live(hass, stand_ins, **stake):
    """Add a live portfolio, with no guards but those asked for, and let it trade."""
    step = await up_to_the_stake(hass, stand_ins)
    step = await answers(
        hass, step, {"stake": 300, "stops": False, "guarded": False, **stake}, CONFIRM
    )
    await switch_halt(hass, "off")
    return step["result"]


async def switch_halt(hass, to):
    await turn(hass, "switch.magpie_halt", to)


async def buy(hass, stand_ins, coin="ETH", fraction=0.5, reason="Cheap."):
    stand_ins.models.reply = answer("buy", f"{coin}/EUR", fraction, reason=reason)
    rows = (await action(hass, "cycle", force=True))["rows"]
    stand_ins.models.reply = answer()
    return next(row for row in rows if row["trader_id"] == "brain")
