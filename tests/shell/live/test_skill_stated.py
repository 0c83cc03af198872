"""The last form before real money states what the ranking test has found of the brain."""

from dataclasses import replace

from custom_components.magpie.engine.analytics.daily_ranking import RANKINGS
from tests.shell.forms import change_brain
from tests.shell.support import add_portfolio, reload, run_config_flow

from .support import answers, go_live, key_of


async def test_it_states_the_copied_brains_results_or_that_it_has_none(hass, stand_ins, kraken):
    async def stated():
        step = await run_config_flow(hass, "kraken_live", key_of(kraken), {}, {})
        step = await answers(hass, step, {"stake": 900})
        hass.config_entries.flow.async_abort(step["flow_id"])
        return step["description_placeholders"]["skill"]

    paper = await add_portfolio(hass, stand_ins, "kraken_paper")
    assert (await stated()).startswith("It has no results")

    runtime = paper.runtime_data
    guessed = replace(runtime.analytics.rankings.of("brain"), scores=[0.005, -0.005] * 40)
    await runtime.portfolio.journal.write(RANKINGS.record(guessed, "brain"))
    await reload(hass, paper)
    assert await stated() == (
        "In its audition: **Not tested yet.** In the daily ranking: **Too weak to pay its fees.**"
    )


async def test_a_live_portfolio_s_new_model_is_confirmed_with_its_results(hass, stand_ins, kraken):
    async def change_to(model):
        brain = {"provider": "openai_compatible", "strategy": "mine.yaml"}
        access = {"base_url": f"{stand_ins.url}/v1", "model": model}
        return await change_brain(hass, entry, {"next_step_id": "live_brain"}, brain, access)

    entry = await go_live(hass, stand_ins)
    runtime = entry.runtime_data
    guessed = replace(runtime.analytics.rankings.of("brain"), scores=[0.005, -0.005] * 40)
    await runtime.portfolio.journal.write(RANKINGS.record(guessed, "brain"))
    await reload(hass, entry)

    same = await change_to("fast")
    assert "Too weak to pay its fees" in same["description_placeholders"]["skill"]
    hass.config_entries.flow.async_abort(same["flow_id"])
    other = await change_to("other")
    assert other["description_placeholders"]["skill"].startswith("It has no results")
    assert entry.options["model"] == "fast"
    await answers(hass, other, {})
    assert entry.options["model"] == "other"
