"""What trading would cost in fees, for the forms that say what models cost."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from homeassistant.config_entries import ConfigEntry, ConfigEntryState
from homeassistant.const import CONF_CURRENCY
from homeassistant.core import HomeAssistant

from ..const import CONF_STAKE
from ..engine.model.market import Fees
from ..engine.model.money import plain
from ..engine.model.orders import OrderStyle
from ..engine.model.strategy import Strategy
from ..factory import configured_fees
from ..helpers import async_texts
from ..risk_options import with_rules
from ..runtime import Runtime

WEEKS_A_YEAR = 52


async def async_fee_estimate(
    hass: HomeAssistant,
    strategy: Strategy,
    settings: Mapping[str, Any],
    entry: ConfigEntry | None = None,
    fees: Fees | None = None,
) -> dict[str, str]:
    """Return the placeholder that states the yearly fees of one round trip a week.

    `settings` are an entry's data and options, merged, and `fees` an account's own rates. A
    running `entry` knows those rates, and its equity takes the place of the stake.
    """
    texts, money = await async_texts(hass, "common"), Decimal(settings.get(CONF_STAKE, 0))
    if strategy.observe_only:
        return {"fees": texts["fees_none"]}
    if entry and entry.state is ConfigEntryState.LOADED:
        runtime: Runtime = entry.runtime_data
        fees = runtime.portfolio.market.prices.fees
        money = runtime.coordinator.data.portfolio.brain.equity or Decimal(0)
    fees, policy = fees or configured_fees(settings), with_rules(strategy, settings).risk
    buys = {
        OrderStyle.MAKER_ONLY: {fees.maker},
        OrderStyle.MAKER_THEN_MARKET: {fees.maker, fees.taker},
        OrderStyle.MARKET: {fees.taker},
    }[strategy.orders]
    # An exit sells at the market, whatever the style.
    sales = buys | {fees.taker} if policy.has_exits else buys
    yearly = [WEEKS_A_YEAR * (pick(buys) + pick(sales)) for pick in (min, max)]
    currency, cost = settings[CONF_CURRENCY], _span(*(f"{money * each:,.2f}" for each in yearly))
    sentences = [
        texts["fees_of_money" if money else "fees_of_share"].format(
            money=f"{money:,.2f} {currency}",
            cost=f"{cost} {currency}",
            share=_span(*(plain(round(100 * share, 1)) for share in yearly)),
            rate=_span(*(plain(100 * pick(sales)) for pick in (min, max))),
        )
    ]
    if budget := policy.max_monthly_fees_pct:
        sentences.append(texts["fees_budget"].format(budget=plain(budget)))
    return {"fees": " ".join(sentences)}


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low}\N{EN DASH}{high}"
