"""What the writer and the readers of stored data share."""

from datetime import datetime
from hashlib import sha256
from pathlib import Path

from custom_components.magpie.engine.adapters.sqlite import texts
from custom_components.magpie.engine.adapters.sqlite.schema import MIGRATIONS
from custom_components.magpie.engine.execution.exit_plans import PLANS
from tests.shell.support import action, turn

FOLDER = Path(__file__).parent
STEPS = [sha256(step.encode()).hexdigest() for step in MIGRATIONS]
ZONE = "Europe/Amsterdam"


async def switch(hass, name, to):
    await turn(hass, f"switch.{name}_halt", to)


async def bundle_prompts(entry, monkeypatch):
    """Do what a night a month later does, with bundles so small that these few fill some."""
    monkeypatch.setattr(texts, "BUNDLE_CHARACTERS", 50_000)
    now = entry.runtime_data.portfolio.clock.now()
    await entry.runtime_data.database.bundle_texts(now, now)


def stand_in_values(stand_ins):
    """Return what differs from run to run, by the name that is stored in its place."""
    kraken = stand_ins.kraken
    return {"$URL": stand_ins.url, "$KEY": kraken.key, "$SECRET": kraken.secret}


def picked(record, fields):
    return {field: record[field] for field in fields.split()}


async def diary(ask):
    rows, page = [], {}
    while True:
        found = await ask("get_diary", prompts=True, **page)
        rows += found["rows"]
        if not found["next"]:
            return rows
        page = {"before": found["next"]}


def row_facts(row):
    facts = picked(row, "id time trader_id sleeve outcome cause origin pair reason fill experiment")
    calls = "".join(call["system"] + call["user"] + call["reply"] for call in row["attempts"])
    return facts | {"calls": sha256(calls.encode()).hexdigest()[:12]}


def ended_since(card, stopped):
    """Return the records of a scorecard that have ended since a release stopped."""
    since = datetime.fromisoformat(stopped).replace(microsecond=0)
    return [r for r in card["earlier_records"] if datetime.fromisoformat(r["until"]) >= since]


async def trader_facts(ask, trader, stopped):
    facts = picked(trader, "id name role cash")
    if trader["status"] == "retired":
        return facts
    card = await ask("get_scorecard", trader=trader["id"])
    probes = await ask("get_probes", trader=trader["id"])
    # A release with a new prompt ends a model's record, which stays as it stood.
    record = next(iter(ended_since(card, stopped)), card)
    return facts | {
        **picked(trader, "strategy joined funded fees trades"),
        "verdict": record["verdict"],
        "ai_cost": picked(trader["ai_cost"]["total"], "usd calls"),
        "evidence": picked(record["evidence"], "value steps since"),
        "graded": record["grades"]["count"],
        "lessons": card["lessons"],
        "probes": [picked(result, "scenario verdict") for result in probes["results"]],
        "sleeves": [
            picked(sleeve, "name cash mark")
            | {"holdings": [picked(held, "pair volume cost") for held in sleeve["holdings"]]}
            for sleeve in trader["sleeves"]
        ],
    }


async def facts(hass, entry_id, stopped):
    """Return what a user can see of a portfolio's past, apart from what depends on prices."""

    async def ask(name, **data):
        return await action(hass, name, config_entry_id=entry_id, **data)

    state = await ask("get_state")
    return {
        **picked(state, "name venue currency halted halt_reason experiment"),
        "universe": [picked(pair, "pair why") for pair in state["universe"]],
        "stops": [picked(stop, "trader_id sleeve pair volume level") for stop in state["stops"]],
        "traders": [await trader_facts(ask, trader, stopped) for trader in state["traders"]],
        "diary": list(map(row_facts, await diary(ask))),
    }


async def later_facts(hass, entry_id):
    """Return what a user can see of the past that 0.1.0 did not keep."""

    async def ask(name, **data):
        return await action(hass, name, config_entry_id=entry_id, **data)

    state = await ask("get_state")
    running = [trader for trader in state["traders"] if trader["status"] != "retired"]
    plans = hass.config_entries.async_get_entry(entry_id).runtime_data.portfolio.state.every(PLANS)
    fields = "pair volume proceeds profit origin buy_reason sell_reason"
    return {
        "paused": state["paused"],
        "auditions": [picked(each, "model status asked") for each in state["skill"]["auditions"]],
        "rankings": {trader["id"]: picked(trader["edge"], "asked edge_pct") for trader in running},
        "targets": {
            trader: [[plan.pair, str(plan.target)] for plan in own if plan.target]
            for trader, own in plans.items()
        },
        "trades": {
            trader["id"]: [
                picked(trade, fields)
                for trade in (await ask("get_trades", trader=trader["id"], limit=200))["trades"]
            ]
            for trader in running
        },
    }
