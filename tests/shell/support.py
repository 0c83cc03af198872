"""Sets up and drives portfolios as a user would."""

from datetime import timedelta
from pathlib import Path

from homeassistant.components.repairs import repairs_flow_manager
from homeassistant.core import Context
from homeassistant.helpers import issue_registry as ir
from homeassistant.setup import async_setup_component
from pytest_homeassistant_custom_component.common import MockUser, async_fire_time_changed

KEY = "planted-key-5f2c9a71"


async def settle(hass):
    """Wait for everything that Magpie has started."""
    await hass.async_block_till_done(wait_background_tasks=True)


async def pass_time(hass, freezer, **duration):
    """Move the clock in one jump, and let the timers that are due run."""
    freezer.tick(timedelta(**duration))
    async_fire_time_changed(hass)
    await settle(hass)


def by_owner(hass):
    """The context of a call that an administrator makes."""
    return Context(user_id=MockUser(name="Owner", is_owner=True).add_to_hass(hass).id)


async def turn(hass, entity_id, to):
    """Turn a switch on or off, as an administrator does."""
    target = {"entity_id": entity_id}
    await hass.services.async_call("switch", f"turn_{to}", target, True, by_owner(hass))
    await settle(hass)


async def answer_flow(manager, step, *answers):
    """Answer a flow's steps in turn, and return where it ends up."""
    for answer in answers:
        step = await manager.async_configure(step["flow_id"], answer)
    return step


async def run_config_flow(hass, venue, *answers):
    step = await hass.config_entries.flow.async_init("magpie", context={"source": "user"})
    return await answer_flow(hass.config_entries.flow, step, {"next_step_id": venue}, *answers)


async def change_options(hass, entry, page, *answers):
    step = await hass.config_entries.options.async_init(entry.entry_id)
    step = await answer_flow(hass.config_entries.options, step, {"next_step_id": page}, *answers)
    await settle(hass)
    return step


def write_strategy(hass, text, name="mine.yaml"):
    path = Path(hass.config.path("magpie", "strategies", name))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return name


async def add_portfolio(hass, stand_ins=None, venue="simulator", **fields):
    """Add a portfolio and wait for its first cycle. With the stand-ins its brain is a model.

    On Kraken's prices it trades at market, since a limit would wait for 90 real seconds.
    """
    if venue != "simulator" and "strategy" not in fields:
        fields["strategy"] = write_strategy(hass, "orders: market", "at-market.yaml")
    provider, brain = "none", {}
    if stand_ins:
        provider = "openai_compatible"
        brain = {"base_url": f"{stand_ins.url}/v1", "api_key": KEY, "model": "fast"}
        brain |= {"deep_model": "deep", "max_parallel": 16}
        stand_ins.models.script.extendleft(['{"action": "hold"}'] * 2)
    step = await run_config_flow(hass, venue, {"provider": provider, **fields})
    if step["type"] == "form" and not step["errors"]:
        step = await answer_flow(hass.config_entries.flow, step, brain)
    assert step["type"] == "create_entry", step
    await settle(hass)
    return step["result"]


async def action(hass, name, /, context=None, **data):
    """Call one of Magpie's actions, and return its response."""
    return await hass.services.async_call(
        "magpie", name, data, blocking=True, return_response=True, context=context
    )


def state(hass, entity_id):
    return hass.states.get(entity_id).state


def repairs(hass):
    """Return the open repairs by kind."""
    issues = ir.async_get(hass).issues.values()
    return {issue.translation_key: issue for issue in issues if issue.domain == "magpie"}


async def fix(hass, kind, *given):
    """Open a repair's fix and answer its steps."""
    await async_setup_component(hass, "repairs", {})
    context = {"issue_id": repairs(hass)[kind].issue_id}
    step = await repairs_flow_manager(hass).async_init("magpie", context=context)
    return await go_on(hass, step, *given)


async def go_on(hass, step, *given):
    step = await answer_flow(repairs_flow_manager(hass), step, *given)
    await settle(hass)
    return step


async def reload(hass, entry):
    await hass.config_entries.async_reload(entry.entry_id)
    await settle(hass)
