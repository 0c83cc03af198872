"""The last steps of going live: the stake and its guards, the checklist, and the user's word."""

from decimal import Decimal
from typing import Any

from homeassistant.config_entries import ConfigFlowResult
from homeassistant.const import CONF_CURRENCY
import probatio

from ...assembly.rules import CONF_STOPS, GUARDED, has_limits, with_rules
from ...const import CONF_SOLE_ACCOUNT, CONF_STAKE, CONF_STRATEGY, CONF_VENUE
from ...engine.core.money import CENT, plain, round_down
from ...engine.core.time import WallClock
from ...engine.reconciliation.preflight import smallest_stake, try_orders
from ...services.trading import MAX_AMOUNT
from ...texts import async_texts
from ..fields import FormError, async_check_strategy, cents, number_box
from ..steps import async_form
from .fields import preflight
from .portfolio import VENUE, PortfolioSteps

CONF_GUARDED = "guarded"
CONF_CONFIRMATION = "confirmation"
CONFIRMATION = "REAL MONEY"


class LiveSteps(PortfolioSteps):
    """Nothing is created until the preflight has passed and the user has confirmed."""

    async def async_finish(self) -> ConfigFlowResult:
        """Go on to the stake, now that there is a brain."""
        if self.data.get(CONF_VENUE) != VENUE:
            return await super().async_finish()
        self._strategy = await async_check_strategy(self.hass, self.options[CONF_STRATEGY])
        if self._has_limits():
            return await self.async_step_live_stake()
        return await self.async_step_live_stake_unguarded()

    async def async_step_live_stake(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Choose the stake and the stops."""
        return await self._async_stake_form("live_stake", user_input, {})

    async def async_step_live_stake_unguarded(
        self, user_input: dict[str, Any] | None = None
    ) -> ConfigFlowResult:
        """Do the same for a strategy with no risk policy, and offer one."""
        offer = {probatio.Required(CONF_GUARDED, default=False): bool}
        return await self._async_stake_form("live_stake_unguarded", user_input, offer)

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

    async def _async_stake_form(
        self, step_id: str, user_input: dict[str, Any] | None, extra: dict[Any, Any]
    ) -> ConfigFlowResult:
        async def submit(answers: dict[str, Any]) -> ConfigFlowResult:
            if not self.kept:
                self.data[CONF_STAKE] = cents(answers[CONF_STAKE])
                await self._async_check_stake(Decimal(self.data[CONF_STAKE]))
            self.data[CONF_SOLE_ACCOUNT] = answers[CONF_SOLE_ACCOUNT]
            if answers.get(CONF_GUARDED):
                self.options |= GUARDED
            self.options[CONF_STOPS] = answers[CONF_STOPS]
            confirm = self.async_step_live_reattach if self.kept else self.async_step_live_confirm
            return await confirm()

        # No default, so that nobody stakes a sum by clicking through.
        stake = number_box(1, MAX_AMOUNT, 0.01, self.data[CONF_CURRENCY])
        # Nor should clicking through cancel the stops that kept books have at the exchange.
        stops = self.options.get(CONF_STOPS, False) or bool(self.kept and self.kept.has_stops)
        fields = {
            **({} if self.kept else {probatio.Required(CONF_STAKE): stake}),
            probatio.Required(CONF_STOPS, default=stops): bool,
            **extra,
            probatio.Required(CONF_SOLE_ACCOUNT, default=False): bool,
        }
        return await async_form(
            self, step_id, fields, user_input, submit, placeholders=self._figures(), last_step=False
        )

    async def _async_check_stake(self, stake: Decimal) -> None:
        await self.async_survey()
        figures = self._figures()
        if stake > self.found.cash:
            raise FormError("stake_too_large", figures["cash"], CONF_STAKE)
        if stake < smallest_stake(self._strategy, self.found):
            raise FormError("stake_too_small", figures["smallest"], CONF_STAKE)
        async with preflight(self.hass, self.data) as (account, _):
            await try_orders(account, self.found, WallClock())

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

        texts = self._figures() | {
            "guards": await self._async_guards(),
            "stake": f"{self.data[CONF_STAKE]} {self.data[CONF_CURRENCY]}",
            "words": CONFIRMATION,
        }
        fields = {probatio.Required(CONF_CONFIRMATION): str}
        return await async_form(self, step_id, fields, user_input, submit, placeholders=texts)

    def _has_limits(self) -> bool:
        return has_limits(self._strategy, self.options | {CONF_STOPS: False})

    async def _async_guards(self) -> str:
        """Say what will guard the money, as a box on the page before is easily missed."""
        texts = await async_texts(self.hass, "common")
        stops = with_rules(self._strategy, self.options).risk.has_stops
        return " ".join(
            (
                texts["guard_stops" if stops else "guard_no_stops"],
                texts["guard_limits" if self._has_limits() else "guard_no_limits"],
            )
        )

    def _figures(self) -> dict[str, str]:
        found, currency = self.found, self.data[CONF_CURRENCY]
        return {
            "cash": f"{round_down(found.cash, CENT):.2f} {currency}",
            "smallest": f"{smallest_stake(self._strategy, found):.2f} {currency}",
            "maker_fee": plain(found.fees.maker * 100),
            "taker_fee": plain(found.fees.taker * 100),
        }
