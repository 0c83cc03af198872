"""The last steps of going live: the stake and its guards, the checklist, and the user's word."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from homeassistant.config_entries import SOURCE_USER, ConfigFlowResult
from homeassistant.const import CONF_CURRENCY
import probatio

from ...const import CONF_SOLE_ACCOUNT, CONF_STAKE, CONF_STRATEGY, CONF_VENUE
from ...engine.execution.reconciliation.preflight import smallest_order, try_orders
from ...engine.model.money import CENT, plain, round_down
from ...engine.model.strategy import Strategy
from ...engine.model.time import WallClock
from ...engine.strategies.catalog import least_buy
from ...helpers import async_texts
from ...risk_options import CONF_STOPS, guarded_limits, has_limits, with_rules
from ...services.trading import MAX_AMOUNT
from ...traders import with_decider
from ..fields import FormError, async_form, cents, number_box, preflight
from ..terms import balances_of, limits_of, terms_of
from .portfolio import VENUE, PortfolioSteps

CONF_GUARDED = "guarded"
CONF_CONFIRMATION = "confirmation"
CONFIRMATION = "REAL MONEY"


class LiveSteps(PortfolioSteps):
    """Nothing is created until the preflight has passed and the user has confirmed."""

    async def async_finish(self) -> ConfigFlowResult:
        """Go on to the stake, now that there is a brain, or to a new strategy's guards."""
        if self.settings[CONF_VENUE] != VENUE:
            return await super().async_finish()
        if self.source != SOURCE_USER:
            if self.options[CONF_STRATEGY] == self._get_reconfigure_entry().options[CONF_STRATEGY]:
                return await super().async_finish()
            return await self.async_step_live_guards()
        if self._has_limits():
            return await self.async_step_live_stake()
        return await self.async_step_live_stake_unguarded()

    async def async_step_live_stake(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Choose the stake and the stops."""
        return await self._async_stake_form("live_stake", user_input)

    async def async_step_live_stake_unguarded(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Do the same for a strategy with no cap on its buys, which gets the guarded set."""
        return await self._async_stake_form("live_stake_unguarded", user_input)

    async def async_step_live_confirm(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Show the checklist, and create the portfolio once the words are typed."""
        return await self._async_confirm_form("live_confirm", user_input)

    async def async_step_live_reattach(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Do the same for kept books, which have their stake already."""
        return await self._async_confirm_form("live_reattach", user_input)

    async def async_step_live_guards(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Choose the guards for a live portfolio's new strategy."""

        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            self.options |= self._guards(answers)
            return await self.async_step_live_terms()

        fields, texts = self._guard_fields(), await self._async_offer()
        return await async_form(
            self, "live_guards", fields, user_input, submit, placeholders=texts, last_step=False
        )

    async def async_step_live_terms(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Show what the new strategy may do, and change to it once that is confirmed."""
        finish, texts = super().async_finish, {"guards": await self._async_terms()}
        return await async_form(
            self, "live_terms", {}, user_input, lambda _: finish(), placeholders=texts
        )

    async def _async_stake_form(
        self, step_id: str, user_input: dict[str, Any] | None
    ) -> ConfigFlowResult:
        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            guards = self._guards(answers)
            await self.async_survey()
            if not self.kept:
                self.data[CONF_STAKE] = cents(answers[CONF_STAKE])
                self._check_stake(Decimal(self.data[CONF_STAKE]), guards)
            async with preflight(self.hass, self.data) as (account, _):
                await try_orders(account, self.found, WallClock())
            self.data[CONF_SOLE_ACCOUNT] = answers[CONF_SOLE_ACCOUNT]
            self.options |= guards
            confirm = self.async_step_live_reattach if self.kept else self.async_step_live_confirm
            return await confirm()

        # No default, so that nobody stakes a sum by clicking through.
        stake = number_box(1, MAX_AMOUNT, 0.01, self.data[CONF_CURRENCY])
        fields = {
            **({} if self.kept else {probatio.Required(CONF_STAKE): stake}),
            **self._guard_fields(),
            probatio.Required(CONF_SOLE_ACCOUNT, default=False): bool,
        }
        usual = self._guards({CONF_STOPS: True, CONF_GUARDED: not self._has_limits()})
        texts = self._figures(usual) | await self._async_offer()
        return await async_form(
            self, step_id, fields, user_input, submit, placeholders=texts, last_step=False
        )

    def _check_stake(self, stake: Decimal, guards: Mapping[str, Any]) -> None:
        figures = self._figures(guards)
        if stake > self.found.cash:
            raise FormError("stake_too_large", figures["cash"], CONF_STAKE)
        if stake < self._smallest_stake(guards):
            raise FormError("stake_too_small", figures["smallest"], CONF_STAKE)

    async def _async_confirm_form(
        self, step_id: str, user_input: dict[str, Any] | None
    ) -> ConfigFlowResult:
        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            if answers[CONF_CONFIRMATION].upper().split() != CONFIRMATION.split():
                raise FormError("not_confirmed", CONFIRMATION, CONF_CONFIRMATION)
            self.reunite_arms()
            return self.abort_if_account_taken() or self.async_create_entry(
                title=self.title,
                data=self.data,
                options=self.options,
                subentries=self.subentries,
                description="live",
            )

        currency = self.data[CONF_CURRENCY]
        stake = f"{self.data[CONF_STAKE]} {currency}"
        texts = self._figures({}) | {
            "guards": await self._async_terms(),
            "stake": balances_of(self.kept_books, currency) if self.kept_books else stake,
            "words": CONFIRMATION,
        }
        fields = {probatio.Required(CONF_CONFIRMATION): str}
        return await async_form(self, step_id, fields, user_input, submit, placeholders=texts)

    def _has_limits(self) -> bool:
        return has_limits(self._strategy, self.settings)

    def _guard_fields(self) -> dict[Any, Any]:
        names = [CONF_STOPS] if self._has_limits() else [CONF_STOPS, CONF_GUARDED]
        return {probatio.Required(name, default=True): bool for name in names}

    def _guards(self, answers: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options that the boxes stand for."""
        limits = guarded_limits(self._strategy, self.settings) if answers.get(CONF_GUARDED) else {}
        return limits | {CONF_STOPS: answers[CONF_STOPS]}

    def _running(self, guards: Mapping[str, Any]) -> Strategy:
        """Return the strategy as the brain will run it, once these options are added."""
        settings = {**self.settings, **guards}
        return with_rules(with_decider(self._strategy, settings), settings)

    async def _async_offer(self) -> dict[str, str]:
        policy = self._running(guarded_limits(self._strategy, self.settings)).risk
        return {"limits": limits_of(policy, await async_texts(self.hass, "common"))}

    async def _async_terms(self) -> str:
        return terms_of(self._running({}), self.settings, await async_texts(self.hass, "common"))

    def _smallest_stake(self, guards: Mapping[str, Any]) -> Decimal:
        """Return the stake with which the strategy's buys reach the minimum in all its pairs."""
        strategy = self._running(guards)
        pairs = strategy.pairs_in(self.data[CONF_CURRENCY]) or self.found.quotes
        dearest = max(smallest_order(self.found, pair) for pair in pairs)
        return round_down(dearest / least_buy(strategy, len(pairs)), CENT) + CENT

    def _figures(self, guards: Mapping[str, Any]) -> dict[str, str]:
        found, currency = self.found, self.data[CONF_CURRENCY]
        return {
            "cash": f"{round_down(found.cash, CENT):.2f} {currency}",
            "smallest": f"{self._smallest_stake(guards):.2f} {currency}",
            "maker_fee": plain(found.fees.maker * 100),
            "taker_fee": plain(found.fees.taker * 100),
        }
