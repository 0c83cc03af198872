"""The config flow. Its steps only say what comes next: the forms are in `flows`."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import Any

from homeassistant.config_entries import (
    SOURCE_RECONFIGURE,
    ConfigEntry,
    ConfigFlow,
    ConfigFlowResult,
    ConfigSubentryFlow,
)
from homeassistant.core import callback

from .const import CONF_PROVIDER, CONF_STRATEGY, CONF_VENUE, DOMAIN, SUBENTRY_ARM, SUBENTRY_PROVIDER
from .engine.adapters.catalog import VENUES
from .engine.strategies.catalog import needs_model
from .flows.arm import ArmFlow
from .flows.brain import (
    async_model_form,
    async_new_brain_form,
    async_provider_key_form,
    async_rule_form,
)
from .flows.draft import Draft
from .flows.fields import Answers
from .flows.keys import RENEWALS, new_key_form
from .flows.live import (
    GoingLive,
    async_brain_terms_form,
    async_guards_form,
    draft_terms,
    sole_account_form,
)
from .flows.options import MagpieOptionsFlow
from .flows.paper import async_bitfinex_form, async_paper_form, async_simulator_form
from .flows.provider import ProviderFlow
from .problems import REAUTH_KINDS

type NextStep = Callable[[], Awaitable[ConfigFlowResult]]

_REAUTHED = "reauth_successful"


class MagpieConfigFlow(ConfigFlow, domain=DOMAIN):
    """Sets up a portfolio, changes its brain, and replaces its keys."""

    VERSION = 1

    @staticmethod
    @callback
    def async_get_options_flow(config_entry: ConfigEntry) -> MagpieOptionsFlow:
        """Return the options flow."""
        return MagpieOptionsFlow()

    @classmethod
    @callback
    def async_get_supported_subentry_types(
        cls, config_entry: ConfigEntry
    ) -> dict[str, type[ConfigSubentryFlow]]:
        """Return the flows that add arms and providers."""
        return {SUBENTRY_ARM: ArmFlow, SUBENTRY_PROVIDER: ProviderFlow}

    # Home Assistant gives a flow its `hass` and its source only after it is constructed.
    @cached_property
    def _draft(self) -> Draft:
        changing = self.source == SOURCE_RECONFIGURE
        return Draft(self.hass, self._get_reconfigure_entry() if changing else None)

    @cached_property
    def _live(self) -> GoingLive:
        return GoingLive(self._draft)

    # A new portfolio

    async def async_step_user(self, user_input: Answers = None) -> ConfigFlowResult:
        """Choose a venue."""
        return self.async_show_menu(step_id="user", menu_options=list(VENUES))

    async def async_step_simulator(self, user_input: Answers = None) -> ConfigFlowResult:
        """Describe a portfolio on invented prices."""
        form = await async_simulator_form(self._draft, "simulator")
        return await form.async_step(self, "simulator", user_input, self._async_choose_decider)

    async def async_step_kraken_paper(self, user_input: Answers = None) -> ConfigFlowResult:
        """Describe a portfolio on Kraken's prices."""
        form = await async_paper_form(self._draft, "kraken_paper")
        return await form.async_step(self, "kraken_paper", user_input, self._async_choose_decider)

    async def async_step_bitfinex_paper(self, user_input: Answers = None) -> ConfigFlowResult:
        """Describe a portfolio on a Bitfinex paper account."""
        form = await async_bitfinex_form(self._draft, "bitfinex_paper")
        return await form.async_step(
            self, "bitfinex_paper", user_input, self._with_unique_id(self._async_choose_decider)
        )

    async def async_step_rule(self, user_input: Answers = None) -> ConfigFlowResult:
        """Pick the rule that stands in for a model."""
        form = await async_rule_form(self._draft)
        return await form.async_step(self, "rule", user_input, self._async_choose_guards)

    async def async_step_model(self, user_input: Answers = None) -> ConfigFlowResult:
        """Reach the provider, name the models, and test them."""
        form = await async_model_form(self._draft, user_input)
        return await form.async_step(self, "model", user_input, self._async_choose_guards)

    # Going live. Nothing is created until the preflight has passed and the user has confirmed.

    async def async_step_kraken_live(self, user_input: Answers = None) -> ConfigFlowResult:
        """Check the key."""
        form = self._live.key_form("kraken_live")
        return await form.async_step(
            self, "kraken_live", user_input, self._with_unique_id(self.async_step_live_source)
        )

    async def async_step_live_source(self, user_input: Answers = None) -> ConfigFlowResult:
        """Choose a paper portfolio to copy, and books to carry on with, if there are any."""
        form = await self._live.async_source_form()
        if not form.fields:
            return await self.async_step_live_portfolio()
        return await form.async_step(
            self, "live_source", user_input, self.async_step_live_portfolio
        )

    async def async_step_live_portfolio(self, user_input: Answers = None) -> ConfigFlowResult:
        """Name the portfolio and its coins, and choose a brain unless one is copied."""
        form = await self._live.async_portfolio_form()
        then = self._async_choose_guards if self._live.source else self._async_choose_decider
        return await form.async_step(self, "live_portfolio", user_input, then)

    async def async_step_live_stake(self, user_input: Answers = None) -> ConfigFlowResult:
        """Choose the stake and the stops."""
        form = await self._live.async_stake_form()
        return await form.async_step(self, "live_stake", user_input, self._async_confirm)

    async def async_step_live_stake_unguarded(self, user_input: Answers = None) -> ConfigFlowResult:
        """Do the same for a strategy that is offered the guarded set."""
        form = await self._live.async_stake_form()
        return await form.async_step(self, "live_stake_unguarded", user_input, self._async_confirm)

    async def async_step_live_confirm(self, user_input: Answers = None) -> ConfigFlowResult:
        """Show the checklist, and create the portfolio once the words are typed."""
        form = await self._live.async_confirm_form()
        return await form.async_step(self, "live_confirm", user_input, self._async_finish)

    async def async_step_live_reattach(self, user_input: Answers = None) -> ConfigFlowResult:
        """Do the same for a detached database, which has its stake already."""
        form = await self._live.async_confirm_form()
        return await form.async_step(self, "live_reattach", user_input, self._async_finish)

    # Changing a portfolio

    async def async_step_reconfigure(self, user_input: Answers = None) -> ConfigFlowResult:
        """Change the brain, or with real money ask first what to change. The books stay."""
        if user_input is None and self._draft.venue.real_money:
            return await self.async_step_live_change()
        return await self._async_change_brain(user_input)

    async def async_step_live_change(self, user_input: Answers = None) -> ConfigFlowResult:
        """Show the menu."""
        choices = ["live_brain", "exchange_key", "sole_account"]
        return self.async_show_menu(step_id="live_change", menu_options=choices)

    async def async_step_live_brain(self, user_input: Answers = None) -> ConfigFlowResult:
        """Change the brain, as in any portfolio."""
        return await self._async_change_brain(None)

    async def async_step_live_guards(self, user_input: Answers = None) -> ConfigFlowResult:
        """Choose the guards for a live portfolio's new strategy."""
        form = await async_guards_form(self._draft)
        return await form.async_step(self, "live_guards", user_input, self.async_step_live_terms)

    async def async_step_live_terms(self, user_input: Answers = None) -> ConfigFlowResult:
        """Show what the new brain may do, and change to it once that is confirmed."""
        form = await async_brain_terms_form(self._draft)
        return await form.async_step(self, "live_terms", user_input, self._async_finish)

    async def async_step_exchange_key(self, user_input: Answers = None) -> ConfigFlowResult:
        """Replace the exchange's key by choice."""
        form = new_key_form(self.hass, self._get_reconfigure_entry())
        return await form.async_step(self, "exchange_key", user_input, self._ending("key_changed"))

    async def async_step_sole_account(self, user_input: Answers = None) -> ConfigFlowResult:
        """Say whether deposits are Magpie's."""
        form = sole_account_form(self.hass, self._get_reconfigure_entry())
        return await form.async_step(self, "sole_account", user_input, self._ending("saved"))

    # Replacing a key that was refused

    async def async_step_reauth(self, entry_data: Mapping[str, Any]) -> ConfigFlowResult:
        """Ask for the key that was refused."""
        if entry_data.get("problem") in REAUTH_KINDS:
            return await self.async_step_exchange_reauth()
        return await self.async_step_reauth_confirm()

    async def async_step_reauth_confirm(self, user_input: Answers = None) -> ConfigFlowResult:
        """Replace a provider's key."""
        form = await async_provider_key_form(self.hass, self._get_reauth_entry(), self.init_data)
        return await form.async_step(self, "reauth_confirm", user_input, self._ending(_REAUTHED))

    async def async_step_exchange_reauth(self, user_input: Answers = None) -> ConfigFlowResult:
        """Replace the exchange's key, in the step that has that exchange's words."""
        entry = self._get_reauth_entry()
        form, step_id = new_key_form(self.hass, entry), RENEWALS[entry.data[CONF_VENUE]].reauth_step
        return await form.async_step(self, step_id, user_input, self._ending(_REAUTHED))

    async def async_step_bitfinex_reauth(self, user_input: Answers = None) -> ConfigFlowResult:
        """Take the answers of the step that has Bitfinex's words."""
        return await self.async_step_exchange_reauth(user_input)

    # What comes next

    async def _async_change_brain(self, user_input: Answers) -> ConfigFlowResult:
        form = await async_new_brain_form(self._draft, self._get_reconfigure_entry())
        return await form.async_step(self, "reconfigure", user_input, self._async_choose_decider)

    async def _async_choose_decider(self) -> ConfigFlowResult:
        """Go on to the models, or to a rule in their place, if the strategy needs either."""
        if not needs_model(self._draft.strategy):
            return await self._async_choose_guards()
        if CONF_PROVIDER in self._draft.options:
            return await self.async_step_model()
        return await self.async_step_rule()

    async def _async_choose_guards(self) -> ConfigFlowResult:
        """Go on to the guards, if real money is about to follow a new strategy, or its terms."""
        draft, entry = self._draft, self._draft.entry
        if not draft.venue.real_money:
            return await self._async_finish()
        if entry and entry.options[CONF_STRATEGY] == draft.options[CONF_STRATEGY]:
            return await self.async_step_live_terms()
        if entry:
            return await self.async_step_live_guards()
        if draft_terms(draft).has_limits:
            return await self.async_step_live_stake()
        return await self.async_step_live_stake_unguarded()

    async def _async_confirm(self) -> ConfigFlowResult:
        if self._live.detached:
            return await self.async_step_live_reattach()
        return await self.async_step_live_confirm()

    async def _async_finish(self) -> ConfigFlowResult:
        """Create the entry, or give the one being reconfigured its new brain."""
        draft = self._draft
        costs = {**draft.cost, **await draft.async_fee_estimate()}
        if draft.entry:
            draft.save_brain(draft.entry)
            reason = "model_changed" if draft.cost else "reconfigure_successful"
            return self.async_abort(reason=reason, description_placeholders=costs)
        description = "with_model" if draft.cost else None
        return self.async_create_entry(
            title=draft.title,
            data=draft.data,
            options=draft.options,
            subentries=draft.subentries,
            description="live" if draft.venue.real_money else description,
            description_placeholders=costs,
        )

    def _with_unique_id(self, then: NextStep) -> NextStep:
        async def step() -> ConfigFlowResult:
            await self.async_set_unique_id(self._draft.unique_id, raise_on_progress=False)
            return await then()

        return step

    def _ending(self, reason: str) -> NextStep:
        async def step() -> ConfigFlowResult:
            return self.async_abort(reason=reason)

        return step
