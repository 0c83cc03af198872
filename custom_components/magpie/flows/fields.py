"""What the forms share: the shape of a step, selectors and checks."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, cast

from homeassistant.const import CONF_CURRENCY
from homeassistant.core import HomeAssistant
from homeassistant.data_entry_flow import FlowHandler, FlowResult
from homeassistant.helpers.selector import (
    NumberSelector,
    NumberSelectorConfig,
    NumberSelectorMode,
    SelectOptionDict,
    SelectSelector,
    SelectSelectorConfig,
    SelectSelectorMode,
    TextSelector,
    TextSelectorConfig,
    TextSelectorType,
)
import probatio

from ..const import CONF_DATABASE, CONF_DYNAMIC, CONF_PAIRS
from ..engine.execution.reconciliation.preflight import PreflightError
from ..engine.model.account import Account
from ..engine.model.errors import RefusalError, VenueError
from ..engine.model.market import Listing, Pair, currency_of, pair_named
from ..engine.model.ports import Prices
from ..engine.model.strategy import Strategy
from ..engine.model.time import WallClock
from ..engine.strategies.files import StrategyError, strategy_names
from ..factory import open_exchange
from ..helpers import async_texts
from ..storage import DetachedDatabase, folder
from ..traders import async_find_strategy, chosen_pairs

# What a step is called with: nothing to show its form, or what the user has filled in.
type Answers = dict[str, Any] | None

MAX_PAIRS = 30
DEFAULT_COINS = ["BTC", "ETH"]

SECRET = TextSelector(TextSelectorConfig(type=TextSelectorType.PASSWORD))
COINS = SelectSelector(
    SelectSelectorConfig(
        options=["BTC", "ETH", "SOL", "XRP", "ADA", "DOGE"], multiple=True, custom_value=True
    )
)


class FormError(Exception):
    """A form must be shown again. `key` names the message, which may quote `{detail}`."""

    def __init__(self, key: str, detail: str = "", field: str = "base") -> None:
        super().__init__(key, detail)
        self.errors = {field: key}
        self.placeholders = {"detail": detail}


async def async_form[Result: FlowResult[Any, Any]](
    flow: FlowHandler[Any, Result, Any],
    step_id: str,
    fields: Mapping[Any, Any],
    user_input: dict[str, Any] | None,
    submit: Callable[[dict[str, Any]], Awaitable[Result]],
    *,
    suggested: Mapping[str, Any] | None = None,
    placeholders: Mapping[str, str] | None = None,
    last_step: bool | None = None,
) -> Result:
    """Show a form, or submit it. After a FormError it comes back as the user filled it in.

    With `last_step` false, its button says Next.
    """
    errors, texts = {}, {"detail": "", **(placeholders or {})}
    if user_input is not None:
        try:
            return await submit(user_input)
        except FormError as error:
            errors = error.errors
            texts |= error.placeholders
    schema = flow.add_suggested_values_to_schema(probatio.Schema(fields), user_input or suggested)
    return flow.async_show_form(
        step_id=step_id,
        data_schema=schema,
        errors=errors,
        description_placeholders=texts,
        last_step=last_step,
    )


@dataclass(frozen=True, slots=True)
class Form:
    """A form that knows no flow. `read` takes in its answers, or raises FormError."""

    fields: Mapping[Any, Any]
    read: Callable[[dict[str, Any]], Awaitable[None]] | None = None
    suggested: Mapping[str, Any] | None = None
    placeholders: Mapping[str, str] | None = None
    last_step: bool | None = None

    async def async_step[Result: FlowResult[Any, Any]](
        self,
        flow: FlowHandler[Any, Result, Any],
        step_id: str,
        user_input: dict[str, Any] | None,
        then: Callable[[], Awaitable[Result]],
    ) -> Result:
        """Show it as a step of a flow, or read its answers and go on with `then`."""

        async def submit(answers: dict[str, Any]) -> Result:
            if self.read:
                await self.read(answers)
            return await then()

        return await async_form(
            flow,
            step_id,
            self.fields,
            user_input,
            submit,
            suggested=self.suggested,
            placeholders=self.placeholders,
            last_step=self.last_step,
        )


def dropdown(
    options: Iterable[str], translation_key: str | None = None, *, custom: bool = False
) -> SelectSelector:
    """Return a selector for one of the options, or with `custom` for any text."""
    config = SelectSelectorConfig(
        options=list(options), mode=SelectSelectorMode.DROPDOWN, custom_value=custom
    )
    if translation_key:
        config["translation_key"] = translation_key
    return SelectSelector(config)


def number_box(low: float, high: float, step: float, unit: str | None = None) -> NumberSelector:
    """Return a selector for a typed number."""
    config = NumberSelectorConfig(min=low, max=high, step=step, mode=NumberSelectorMode.BOX)
    if unit:
        config["unit_of_measurement"] = unit
    return NumberSelector(config)


def cents(value: float) -> str:
    """Return an amount from a number box, as entries store it."""
    return str(round(Decimal(str(value)), 2))


async def async_strategy_selector(hass: HomeAssistant) -> SelectSelector:
    """Return a selector for the presets and the user's files."""
    names = await hass.async_add_executor_job(strategy_names, folder(hass, "strategies"))
    return dropdown(names, "strategy")


async def async_check_strategy(hass: HomeAssistant, name: str) -> Strategy:
    """Return the strategy, or raise FormError with its fault."""
    try:
        return await async_find_strategy(hass, name)
    except StrategyError as error:
        raise FormError("bad_strategy", str(error)) from error


async def async_check_fit(
    hass: HomeAssistant, strategy: Strategy, settings: Mapping[str, Any]
) -> None:
    """Raise FormError if a strategy names a coin that a portfolio so set up would not have."""
    pairs, currency = chosen_pairs(settings), settings[CONF_CURRENCY]
    try:
        strategy.check_pairs(pairs, currency)
        if settings.get(CONF_DYNAMIC) and strategy.pairs_outside(pairs, currency):
            # Any listed coin may come in by its rank.
            pairs += await _async_listings(hass, settings)
        strategy.check_every_pair(pairs, currency)
    except RefusalError as error:
        text = (await async_texts(hass, "exceptions"))[f"{error.key}.message"]
        raise FormError("bad_strategy", text.format_map(error.placeholders)) from error


async def async_check_pairs(
    hass: HomeAssistant, settings: Mapping[str, Any], names: Iterable[str], field: str = CONF_PAIRS
) -> list[Pair]:
    """Return the pairs that the names stand for, or raise FormError if the venue lacks one."""
    pairs = list(dict.fromkeys(pair_named(name, settings[CONF_CURRENCY]) for name in names))
    if not 1 <= len(pairs) <= MAX_PAIRS:
        raise FormError("pair_count", str(MAX_PAIRS), field)
    if any(currency_of(pair) != settings[CONF_CURRENCY] for pair in pairs):
        raise FormError("other_currency", settings[CONF_CURRENCY], field)
    listings = await _async_listings(hass, settings)
    if unknown := [pair for pair in pairs if pair not in listings]:
        raise FormError("unknown_pair", ", ".join(unknown), field)
    return pairs


async def _async_listings(
    hass: HomeAssistant, settings: Mapping[str, Any]
) -> Mapping[Pair, Listing]:
    exchange = open_exchange(hass, settings, WallClock())
    try:
        return await exchange.prices.listings()
    except VenueError as error:
        raise FormError("cannot_connect", str(error)) from error
    finally:
        await exchange.close()


def labelled(labels: Mapping[str, str], translation_key: str) -> SelectSelector:
    """Return a selector for values with labels. A translated label takes a given one's place."""
    options = [SelectOptionDict(value=value, label=label) for value, label in labels.items()]
    return SelectSelector(
        SelectSelectorConfig(
            options=options, mode=SelectSelectorMode.DROPDOWN, translation_key=translation_key
        )
    )


def detached_selector(databases: Iterable[DetachedDatabase], otherwise: str) -> SelectSelector:
    """Return a selector for detached databases, or for doing without."""
    labels = {each.file: each.label for each in databases}
    return labelled(labels | {otherwise: otherwise}, CONF_DATABASE)


@asynccontextmanager
async def preflight(
    hass: HomeAssistant, settings: Mapping[str, Any]
) -> AsyncIterator[tuple[Account, Prices]]:
    """Open the account for some checks. The first fault that they find becomes a FormError."""
    exchange = open_exchange(hass, settings, WallClock())
    try:
        yield cast(Account, exchange.account), exchange.prices
    except PreflightError as error:
        fault, detail = next(iter(error.faults.items()))
        raise FormError(f"preflight_{fault}", detail) from error
    except VenueError as error:
        raise FormError("cannot_connect", str(error)) from error
    finally:
        await exchange.close()
