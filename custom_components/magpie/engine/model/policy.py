"""A strategy's risk policy. Every rule is optional, and a name ending in `_pct` is out of 100."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from .time import DAY

DEFAULT_STOP = Decimal("0.08")
NEAREST_STOP = Decimal("0.02")
FARTHEST_STOP = Decimal("0.30")
# A nearer one would not pay for the round trip.
NEAREST_TARGET = Decimal("0.02")
FARTHEST_TARGET = Decimal(10)


class Measure(StrEnum):
    """How the distance to an exit is given."""

    FIXED_PCT = "fixed_pct"
    ATR_MULTIPLE = "atr_multiple"
    MODEL = "model"


class Distance(NamedTuple):
    """A fraction of the price, a multiple of its ATR, or the fraction if a model names none."""

    measure: Measure
    value: Decimal


MODEL_STOP = Distance(Measure.MODEL, DEFAULT_STOP)


class PartialTakeProfit(NamedTuple):
    """Sell `fraction` of a position, once, when it has gained `at`."""

    at: Decimal
    fraction: Decimal


class TrailingStop(NamedTuple):
    """Keep the stop `distance` under the highest price, once the position has gained `after`."""

    distance: Decimal
    after: Decimal


@dataclass(frozen=True)
class Policy:
    """Limits and gates, which block only buys, and exits. Durations are in seconds."""

    max_trade_pct: Decimal | None = None
    max_position_pct: Decimal | None = None
    max_exposure_pct: Decimal | None = None
    max_daily_spend_pct: Decimal | None = None
    max_monthly_fees_pct: Decimal | None = None
    max_open_positions: int | None = None
    one_position_per_coin: bool = False
    cooldown: int | None = None
    max_drawdown_pct: Decimal | None = None
    min_news_count: int = 0
    atr_spike_multiplier: Decimal | None = None
    atr_timeframe: int = DAY
    stop_loss: Distance | None = None
    take_profit: Distance | None = None
    partial_take_profit: PartialTakeProfit | None = None
    trailing_stop: TrailingStop | None = None

    @property
    def largest_buy_pct(self) -> Decimal | None:
        """The share of equity that its caps let one buy take at best, if it has any cap."""
        caps = (
            self.max_trade_pct,
            self.max_position_pct,
            self.max_exposure_pct,
            self.max_daily_spend_pct,
        )
        return min(filter(None, caps), default=None)

    @property
    def ties_sleeves(self) -> bool:
        """Whether one sleeve's trade can change what another may buy."""
        caps = self.max_position_pct, self.max_exposure_pct, self.max_daily_spend_pct
        bars = self.max_open_positions, self.one_position_per_coin, self.cooldown
        return any((*caps, *bars, self.max_monthly_fees_pct))

    @property
    def has_stops(self) -> bool:
        """Whether a position can have a stop."""
        return bool(self.stop_loss or self.trailing_stop)

    @cached_property
    def has_exits(self) -> bool:
        """Whether a position can be sold without a decision."""
        return bool(self.has_stops or self.take_profit or self.partial_take_profit)

    @property
    def exits_need_atr(self) -> bool:
        """Whether an exit is measured in ATRs."""
        exits = self.stop_loss, self.take_profit
        return any(rule and rule.measure is Measure.ATR_MULTIPLE for rule in exits)

    @property
    def asks_for_stop(self) -> bool:
        """Whether the decider picks the distance of each stop."""
        return self.stop_loss is not None and self.stop_loss.measure is Measure.MODEL

    @cached_property
    def timeframes(self) -> tuple[int, ...]:
        """The candle sizes that its rules read."""
        return (self.atr_timeframe,) if self.atr_spike_multiplier or self.exits_need_atr else ()


NO_POLICY = Policy()
