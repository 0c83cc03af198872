"""The last form before real money states what the ranking test has found of the brain."""

from dataclasses import replace

from custom_components.magpie.engine.analytics.daily_ranking import RANKINGS
from tests.shell.support import add_portfolio, reload, run_config_flow

from .support import answers, key_of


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
