"""The options flow: a menu of pages, each of which changes its own options and no others."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from homeassistant.config_entries import (
    ConfigEntry,
    ConfigEntryState,
    ConfigFlowResult,
    OptionsFlow,
)
from homeassistant.const import CONF_CURRENCY, PERCENTAGE
from homeassistant.core import HomeAssistant
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.selector import (
    BooleanSelector,
    SelectOptionDict,
    SelectSelector,
    SelectSelectorConfig,
    SelectSelectorMode,
    TextSelector,
    TextSelectorConfig,
    TimeSelector,
)
import probatio

from ..const import (
    CONF_BUDGET,
    CONF_CRYPTOPANIC_PLAN,
    CONF_DAILY_RANKING,
    CONF_DYNAMIC,
    CONF_FALLBACKS,
    CONF_MAKER_FEE,
    CONF_MAX_UNKNOWN_CALLS,
    CONF_PAIRS,
    CONF_PINNED,
    CONF_PRICES,
    CONF_SELL_FLOOR,
    CONF_STRATEGY,
    CONF_TAKER_FEE,
    CONF_TOP,
)
from ..engine.adapters.llm.budget import DEFAULT_BUDGET_USD, DEFAULT_MAX_UNKNOWN_CALLS
from ..engine.adapters.llm.pricing import (
    LIST_PRICES,
    PRICES_DATED,
    Cost,
    PriceTable,
    read_prices,
    write_prices,
)
from ..engine.data.feeds.news import CRYPTOPANIC_PLANS
from ..engine.data.ranking import MAX_FLOOR, MAX_TOP
from ..engine.execution.reconciliation.preflight import survey, try_orders
from ..engine.model.errors import RefusalError
from ..engine.model.jobs import side_by_side
from ..engine.model.market import coin_of
from ..engine.model.text import clipped
from ..engine.model.time import WallClock
from ..engine.strategies.files import StrategyError
from ..factory import KEY_OPTIONS
from ..helpers import venue_of
from ..notifications.message import (
    CONF_DIGEST_TIME,
    CONF_KINDS,
    CONF_SHORT_TARGETS,
    CONF_TARGETS,
    DEFAULT_DIGEST_TIME,
    MessageKind,
    switched_on,
)
from ..notifications.queue import TEST, async_get_queue
from ..notifications.targets import NotifyTarget, available_targets, targets_in
from ..providers import monthly_costs
from ..risk_options import COMMON_RULES, CONF_DISCOVERY, CONF_STOPS
from ..traders import (
    StrategyCache,
    async_find_strategy,
    chosen_pairs,
    ranks_daily,
    refusal_text,
)
from .fees import async_fee_estimate
from .fields import (
    COINS,
    SECRET,
    Answers,
    Form,
    FormError,
    async_check_fit,
    async_check_pairs,
    async_check_strategy,
    dropdown,
    number_box,
    preflight,
)
from .models import ModelCatalog
from .terms import LiveTerms

PAGES = ["market", "coins", "rules", "notifications", "models", "prices", "feed_keys"]

DEFAULT_TOP = 5
DEFAULT_SELL_FLOOR = 10
MAX_BUDGET_USD = 100_000
MAX_CALL_CAP = 10_000_000
MAX_FALLBACKS = 5
MAX_KEY = 200
MAX_TARGETS = 50
MAX_TARGET_LENGTH = 255

_FORGET = "forget"
_SEND_TEST = "send_test"
_TARGET_LISTS = CONF_TARGETS, CONF_SHORT_TARGETS
_KINDS = SelectSelector(
    SelectSelectorConfig(
        options=list(map(str, MessageKind)),
        multiple=True,
        mode=SelectSelectorMode.LIST,
        translation_key="notify_kind",
    )
)


class MagpieOptionsFlow(OptionsFlow):
    """Every page, behind a menu."""

    @cached_property
    def _change(self) -> OptionsChange:
        return OptionsChange(self.hass, self.config_entry)

    async def async_step_init(self, user_input: Answers = None) -> ConfigFlowResult:
        """Show the menu."""
        return self.async_show_menu(step_id="init", menu_options=PAGES)

    async def async_step_market(self, user_input: Answers = None) -> ConfigFlowResult:
        """Set the coins, and the fees that paper pays."""
        form = _market_form(self._change)
        return await form.async_step(self, "market", user_input, self._async_save_coins)

    async def async_step_coins(self, user_input: Answers = None) -> ConfigFlowResult:
        """Set the coins beyond the portfolio's own."""
        form = _coins_form(self._change)
        return await form.async_step(self, "coins", user_input, self._async_save_coins)

    async def async_step_live_terms(self, user_input: Answers = None) -> ConfigFlowResult:
        """Show what real money may then buy, and save once that is confirmed."""
        form = Form({}, placeholders=self._change.terms)
        return await form.async_step(self, "live_terms", user_input, self._async_save)

    async def async_step_rules(self, user_input: Answers = None) -> ConfigFlowResult:
        """Set the stops and the common limits."""
        form = _rules_form(self._change)
        return await form.async_step(self, "rules", user_input, self._async_save)

    async def async_step_notifications(self, user_input: Answers = None) -> ConfigFlowResult:
        """Set where notifications go, and which are sent."""
        form = _notifications_form(self._change)
        return await form.async_step(self, "notifications", user_input, self._async_save)

    async def async_step_models(self, user_input: Answers = None) -> ConfigFlowResult:
        """Set the monthly budget, the daily ranking and the brain's fallbacks."""
        form = await _async_models_form(self._change)
        return await form.async_step(self, "models", user_input, self._async_save)

    async def async_step_prices(self, user_input: Answers = None) -> ConfigFlowResult:
        """Edit the price table."""
        form = _prices_form(self._change)
        return await form.async_step(self, "prices", user_input, self._async_save)

    async def async_step_feed_keys(self, user_input: Answers = None) -> ConfigFlowResult:
        """Set the keys of feeds."""
        form = _feed_keys_form(self._change)
        return await form.async_step(self, "feed_keys", user_input, self._async_save)

    async def _async_save_coins(self) -> ConfigFlowResult:
        return await (self.async_step_live_terms() if self._change.terms else self._async_save())

    async def _async_save(self) -> ConfigFlowResult:
        return self.async_create_entry(data=self._change.options)


class OptionsChange:
    """A change to an entry's options. It has `terms` to confirm if real money may then buy more."""

    def __init__(self, hass: HomeAssistant, entry: ConfigEntry) -> None:
        self.hass = hass
        self.entry = entry
        self.terms: Mapping[str, str] = {}
        self._changed: Mapping[str, Any] = {}
        self._dropped: Collection[str] = ()

    @property
    def options(self) -> dict[str, Any]:
        """All of the entry's options, as they will be."""
        before = self.entry.options
        return {key: before[key] for key in before if key not in self._dropped} | {**self._changed}

    def set(self, changed: Mapping[str, Any], dropped: Collection[str] = ()) -> None:
        """Take a page's options. `dropped` names options that go unless `changed` has them."""
        self._changed, self._dropped = changed, dropped

    async def async_set_coins(self, changed: Mapping[str, Any]) -> None:
        """Take options that choose coins, with the checks of a new portfolio. Raises FormError."""
        self.set(changed)
        entry, settings = self.entry, {**self.entry.data, **self.options}
        traders = entry.options, *(subentry.data for subentry in entry.subentries.values())
        for name in dict.fromkeys(filter(None, (each.get(CONF_STRATEGY) for each in traders))):
            # A broken file has a repair of its own.
            with suppress(StrategyError):
                strategy = await async_find_strategy(self.hass, name)
                await async_check_fit(self.hass, strategy, settings)
        if venue_of(entry).real_money:
            await self._async_check_live(settings)

    async def _async_check_live(self, settings: Mapping[str, Any]) -> None:
        before = self.entry.options
        added = [pair for pair in chosen_pairs(settings) if pair not in chosen_pairs(before)]
        if added:
            async with preflight(self.hass, settings) as (account, prices):
                found = await survey(account, prices, settings[CONF_CURRENCY], added)
                await try_orders(account, found, WallClock())
        discovers = settings.get(CONF_DISCOVERY) and not before.get(CONF_DISCOVERY)
        if added or discovers or _ranked_coins(settings) > _ranked_coins(before):
            strategies = await StrategyCache.async_open(self.hass, self.entry)
            try:
                strategy = await strategies.async_find(before[CONF_STRATEGY])
            except RefusalError as error:
                raise FormError("bad_strategy", refusal_text(error)) from error
            self.terms = await LiveTerms(self.hass, strategy, settings).async_list()


def _ranked_coins(options: Mapping[str, Any]) -> int:
    """Return how many coins come in by their rank."""
    return int(options[CONF_TOP]) if options.get(CONF_DYNAMIC) else 0


def _market_form(change: OptionsChange) -> Form:
    entry, venue = change.entry, venue_of(change.entry)

    async def read(answers: dict[str, Any]) -> None:
        pairs = await async_check_pairs(change.hass, entry.data, answers[CONF_PAIRS])
        await change.async_set_coins(answers | {CONF_PAIRS: pairs})

    coins = list(map(coin_of, entry.options[CONF_PAIRS]))
    fields: dict[Any, Any] = {probatio.Required(CONF_PAIRS, default=coins): COINS}
    if not venue.real_money:
        for key, rate in zip((CONF_MAKER_FEE, CONF_TAKER_FEE), venue.fees, strict=True):
            current = entry.options.get(key, float(rate * 100))
            fields[probatio.Required(key, default=current)] = number_box(0, 5, 0.01, PERCENTAGE)
    return Form(fields, read)


def _coins_form(change: OptionsChange) -> Form:
    entry, options, venue = change.entry, change.entry.options, venue_of(change.entry)

    async def read(answers: dict[str, Any]) -> None:
        ranks = {key: int(answers[key]) for key in (CONF_TOP, CONF_SELL_FLOOR) if key in answers}
        if ranks and ranks[CONF_SELL_FLOOR] < ranks[CONF_TOP]:
            raise FormError("floor_above_top", field=CONF_SELL_FLOOR)
        names = answers.get(CONF_PINNED)
        pinned = names and await async_check_pairs(change.hass, entry.data, names, CONF_PINNED)
        await change.async_set_coins(answers | ranks | {CONF_PINNED: pinned or []})

    fields: dict[Any, Any] = {probatio.Optional(CONF_PINNED): COINS}
    if venue.real_prices:
        for key, default, selector in (
            (CONF_DYNAMIC, False, BooleanSelector()),
            (CONF_TOP, DEFAULT_TOP, number_box(1, MAX_TOP, 1)),
            (CONF_SELL_FLOOR, DEFAULT_SELL_FLOOR, number_box(1, MAX_FLOOR, 1)),
        ):
            fields[probatio.Required(key, default=options.get(key, default))] = selector
    if venue.real_money:
        allowed = options.get(CONF_DISCOVERY, False)
        fields[probatio.Required(CONF_DISCOVERY, default=allowed)] = BooleanSelector()
    return Form(fields, read, {CONF_PINNED: list(map(coin_of, options.get(CONF_PINNED, ())))})


def _rules_form(change: OptionsChange) -> Form:
    """Return the page on which a field that is left empty takes its rule away."""

    async def read(answers: dict[str, Any]) -> None:
        change.set(answers, dropped=COMMON_RULES)

    fields: dict[Any, Any] = {probatio.Required(CONF_STOPS, default=False): BooleanSelector()}
    for name, rule in COMMON_RULES.items():
        fields[probatio.Optional(name)] = number_box(rule.low, rule.high, rule.step, rule.unit)
    return Form(fields, read, change.entry.options)


def _notifications_form(change: OptionsChange) -> Form:
    hass, entry = change.hass, change.entry

    async def read(answers: dict[str, Any]) -> None:
        for field in _TARGET_LISTS:
            _check_targets(hass, field, answers.get(field, []), entry.options.get(field, ()))
        if answers[_SEND_TEST]:
            if not (targets := targets_in(answers)):
                raise FormError("no_targets", field=CONF_TARGETS)
            queue = await async_get_queue(hass, entry)
            if failures := await queue.async_send_now(TEST, targets):
                raise FormError("test_failed", failures)
        chosen = {key: value for key, value in answers.items() if key != _SEND_TEST}
        digest_time = cv.time(answers[CONF_DIGEST_TIME]).isoformat()
        change.set(chosen | {CONF_DIGEST_TIME: digest_time}, _TARGET_LISTS)

    offered = [_target_option(hass, name) for name in available_targets(hass)]
    picker = SelectSelector(SelectSelectorConfig(options=offered, multiple=True, custom_value=True))
    digest_time = entry.options.get(CONF_DIGEST_TIME, DEFAULT_DIGEST_TIME)
    fields: dict[Any, Any] = {
        **{probatio.Optional(key): picker for key in _TARGET_LISTS},
        probatio.Required(CONF_KINDS, default=switched_on(entry)): _KINDS,
        probatio.Required(CONF_DIGEST_TIME, default=digest_time): TimeSelector(),
        probatio.Required(_SEND_TEST, default=False): BooleanSelector(),
    }
    return Form(fields, read, entry.options)


def _target_option(hass: HomeAssistant, name: str) -> SelectOptionDict:
    """Label an entity with the name that the user knows it by. An action has none."""
    state = hass.states.get(name)
    return SelectOptionDict(value=name, label=f"{state.name} ({name})" if state else name)


def _check_targets(
    hass: HomeAssistant, field: str, texts: list[str], saved: Collection[str]
) -> None:
    if len(texts) > MAX_TARGETS:
        raise FormError("too_many_targets", str(MAX_TARGETS), field)
    for text in texts:
        # One whose integration is down for now must not keep the page from being saved.
        known = text in saved or NotifyTarget.parse(text).exists(hass)
        if not known or len(text) > MAX_TARGET_LENGTH:
            raise FormError("unknown_target", clipped(text, 60), field)


async def _async_models_form(change: OptionsChange) -> Form:
    """Return the page for models, which tests the fallbacks that are new."""
    options, catalog = change.entry.options, ModelCatalog.of(change.hass, change.entry)

    async def read(answers: dict[str, Any]) -> None:
        texts = dict.fromkeys(text.strip() for text in answers.get(CONF_FALLBACKS, ()))
        if len(texts) > MAX_FALLBACKS:
            raise FormError("fallback_count", str(MAX_FALLBACKS), CONF_FALLBACKS)
        new = [text for text in texts if text not in options.get(CONF_FALLBACKS, ())]
        choices = [catalog.check(text, "", CONF_FALLBACKS) for text in new]
        await side_by_side([catalog.async_test(*choice) for choice in choices])
        change.set(answers | {CONF_FALLBACKS: list(texts)})

    offered = [str(choice) for choice in await catalog.async_choices()]
    budget = options.get(CONF_BUDGET, DEFAULT_BUDGET_USD)
    cap = options.get(CONF_MAX_UNKNOWN_CALLS, DEFAULT_MAX_UNKNOWN_CALLS)
    fields = {
        probatio.Required(CONF_BUDGET, default=budget): number_box(0, MAX_BUDGET_USD, 0.01, "USD"),
        probatio.Required(CONF_MAX_UNKNOWN_CALLS, default=cap): number_box(0, MAX_CALL_CAP, 1),
        probatio.Required(CONF_DAILY_RANKING, default=ranks_daily(options)): BooleanSelector(),
        probatio.Optional(CONF_FALLBACKS): SelectSelector(
            SelectSelectorConfig(options=offered, multiple=True, custom_value=True)
        ),
    }
    cost = None
    if change.entry.state is ConfigEntryState.LOADED:
        cost = sum(monthly_costs(change.entry.runtime_data.portfolio.setup), Cost())
    texts = catalog.cost_texts(cost) | {"fees": ""}
    with suppress(FormError):
        strategy = await async_check_strategy(change.hass, options[CONF_STRATEGY])
        settings = {**change.entry.data, **options}
        texts |= await async_fee_estimate(change.hass, strategy, settings, change.entry)
    return Form(fields, read, options, texts)


def _prices_form(change: OptionsChange) -> Form:
    """Return the price table. Only changes are stored, so that an update renews the rest."""

    async def read(answers: dict[str, Any]) -> None:
        try:
            prices = read_prices(answers.get(CONF_PRICES, ""))
        except ValueError as error:
            raise FormError("bad_price", str(error), CONF_PRICES) from error
        own = {model: price for model, price in prices.items() if LIST_PRICES.get(model) != price}
        change.set({CONF_PRICES: write_prices(own)})

    table = PriceTable(change.entry.options.get(CONF_PRICES, ""))
    fields = {probatio.Optional(CONF_PRICES): TextSelector(TextSelectorConfig(multiline=True))}
    return Form(fields, read, {CONF_PRICES: write_prices(table.prices)}, {"dated": PRICES_DATED})


def _feed_keys_form(change: OptionsChange) -> Form:
    """Return the page for keys. A stored key is never sent back to the browser."""
    options = change.entry.options

    async def read(answers: dict[str, Any]) -> None:
        keys = {option: answers.get(option, "").strip() for option in KEY_OPTIONS.values()}
        for option, key in keys.items():
            if len(key) > MAX_KEY or not (key.isascii() and key.isprintable()):
                raise FormError("bad_feed_key", str(MAX_KEY), option)
        changed = {option: key for option, key in keys.items() if key}
        changed[CONF_CRYPTOPANIC_PLAN] = answers[CONF_CRYPTOPANIC_PLAN]
        change.set(changed, KEY_OPTIONS.values() if answers.get(_FORGET) else ())

    plan = options.get(CONF_CRYPTOPANIC_PLAN, CRYPTOPANIC_PLANS[0])
    fields: dict[Any, Any] = {
        probatio.Required(CONF_CRYPTOPANIC_PLAN, default=plan): dropdown(
            CRYPTOPANIC_PLANS, "news_plan"
        ),
        **{probatio.Optional(option): SECRET for option in KEY_OPTIONS.values()},
    }
    stored = ", ".join(name for name, option in KEY_OPTIONS.items() if options.get(option))
    if stored:
        fields[probatio.Optional(_FORGET)] = BooleanSelector()
    return Form(fields, read, placeholders={"stored": stored or "none"})
