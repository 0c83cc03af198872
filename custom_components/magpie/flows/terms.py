"""What a live brain may buy and what guards its money, from the strategy that will run."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from homeassistant.const import CONF_CURRENCY, CONF_MODEL
from homeassistant.core import HomeAssistant
from homeassistant.helpers.selector import BooleanSelector
import probatio

from ..const import CONF_DYNAMIC, CONF_PROVIDER, CONF_SOLE_ACCOUNT, CONF_TOP
from ..engine.accounting.books import Books
from ..engine.analytics.auditions import Candidate
from ..engine.model.market import coin_of
from ..engine.model.money import plain
from ..engine.model.policy import FARTHEST_STOP, NEAREST_STOP, NEAREST_TARGET, Measure, Policy
from ..engine.model.strategy import Strategy
from ..engine.model.time import format_duration
from ..engine.strategies.catalog import most_found_pairs, picks_stops, plans_exits
from ..engine.strategies.ranking import prompt_id
from ..helpers import async_texts
from ..risk_options import CONF_DISCOVERY, CONF_STOPS, guarded_limits, has_limits, with_rules
from ..traders import chosen_pairs, with_decider

# The name of a text under `common`, and the values for its numbered placeholders.
type Line = tuple[str, *tuple[object, ...]]

CONF_GUARDED = "guarded"
_CAPS = ("max_trade_pct", "max_position_pct", "max_exposure_pct", "max_daily_spend_pct")
_BLOCKS = ("max_monthly_fees_pct", "max_open_positions", "max_drawdown_pct", "min_news_count")


@dataclass(frozen=True, slots=True)
class LiveTerms:
    """A brain's strategy under `settings`, which are an entry's data and options, merged."""

    hass: HomeAssistant
    strategy: Strategy
    settings: Mapping[str, Any]

    @property
    def has_limits(self) -> bool:
        """Whether its buys are capped well enough not to need the guarded set."""
        return has_limits(self.strategy, self.settings)

    @property
    def running(self) -> Strategy:
        """The strategy as the brain will run it."""
        return with_rules(with_decider(self.strategy, self.settings), self.settings)

    @property
    def candidate(self) -> Candidate:
        """Who would sit the ranking test, if the strategy asks a model."""
        settings = self.settings
        return Candidate(settings[CONF_PROVIDER], settings[CONF_MODEL], prompt_id(self.running))

    def with_options(self, options: Mapping[str, Any]) -> LiveTerms:
        """Return the terms once these options are added."""
        return replace(self, settings={**self.settings, **options})

    def guard_fields(self) -> dict[Any, Any]:
        """Return the boxes for stops and, where it is needed, the guarded set. Both are ticked."""
        names = [CONF_STOPS] if self.has_limits else [CONF_STOPS, CONF_GUARDED]
        return {probatio.Required(name, default=True): BooleanSelector() for name in names}

    def guards(self, answers: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options that the boxes stand for."""
        limits = guarded_limits(self.strategy, self.settings) if answers.get(CONF_GUARDED) else {}
        return limits | {CONF_STOPS: answers[CONF_STOPS]}

    async def async_offer(self) -> dict[str, str]:
        """Return the placeholder that states the limits with the guarded set, as a paragraph."""
        policy = self.with_options(guarded_limits(self.strategy, self.settings)).running.risk
        return {"limits": " ".join(await self._async_worded(_limits(policy)))}

    def lines(self) -> list[Line]:
        """Return all the terms."""
        strategy = self.running
        return [*_money(strategy, self.settings), *_exits(strategy), *_limits(strategy.risk)]

    async def async_list(self) -> dict[str, str]:
        """Return the placeholder that lists all the terms, in Markdown."""
        texts = await self._async_worded(self.lines())
        return {"guards": "\n".join(f"- {text}" for text in texts)}

    async def _async_worded(self, lines: Iterable[Line]) -> list[str]:
        texts = await async_texts(self.hass, "common")
        return [worded(line, texts) for line in lines]


def balances_of(books: Books, currency: str) -> str:
    """Return the cash and each coin in some books."""
    coins = (f"{plain(volume)} {coin_of(pair)}" for pair, volume in books.volumes.items())
    return ", ".join((f"{books.cash:.2f} {currency}", *coins))


def worded(line: Line, texts: Mapping[str, str]) -> str:
    """Put a line into words, given the texts under `common`."""
    name, *values = line
    written = (plain(value) if isinstance(value, Decimal) else value for value in values)
    return texts[f"terms_{name}"].format_map({f"value{n}": v for n, v in enumerate(written, 1)})


def _money(strategy: Strategy, settings: Mapping[str, Any]) -> Iterator[Line]:
    named = strategy.pairs_in(settings[CONF_CURRENCY])
    yield "coins", ", ".join(map(coin_of, named or chosen_pairs(settings)))
    if settings.get(CONF_DYNAMIC) and not named:
        yield "top_coins", settings[CONF_TOP]
    if settings.get(CONF_DISCOVERY) and (most := most_found_pairs(strategy)):
        yield "found_coins", most
    if strategy.observe_only:
        yield ("observe_only",)
    if settings.get(CONF_SOLE_ACCOUNT):
        yield ("deposits",)


def _exits(strategy: Strategy) -> Iterator[Line]:
    policy = strategy.risk
    candles = format_duration(policy.atr_timeframe)
    if (stop := policy.stop_loss) is None:
        yield ("no_stop",)
    elif stop.measure is Measure.ATR_MULTIPLE:
        yield "stop_atr", stop.value, candles
    elif picks_stops(strategy):
        yield "stop_model", 100 * NEAREST_STOP, 100 * FARTHEST_STOP, 100 * stop.value
    else:
        yield "stop", 100 * stop.value
    if trailing := policy.trailing_stop:
        name = "trailing_after" if trailing.after else "trailing"
        yield name, 100 * trailing.distance, 100 * trailing.after
    if partial := policy.partial_take_profit:
        yield "partial_profit", 100 * partial.fraction, 100 * partial.at
    if profit := policy.take_profit:
        if profit.measure is Measure.ATR_MULTIPLE:
            yield "profit_atr", profit.value, candles
        else:
            yield "profit", 100 * profit.value
    if plans_exits(strategy):
        yield "model_target", 100 * NEAREST_TARGET
        if stop and not picks_stops(strategy):
            yield "model_nearer_stop", 100 * NEAREST_STOP


def _limits(policy: Policy) -> Iterator[Line]:
    if policy.largest_buy_pct is None:
        yield ("no_cap",)
    for name in (*_CAPS, *_BLOCKS):
        if value := getattr(policy, name):
            yield name, value
    if policy.one_position_per_coin:
        yield ("one_position_per_coin",)
    if policy.cooldown:
        yield "cooldown", format_duration(policy.cooldown)
    if multiple := policy.atr_spike_multiplier:
        yield "atr_spike", multiple, format_duration(policy.atr_timeframe)
