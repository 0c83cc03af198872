"""The portfolio's state as immutable values, whose JSON is the response of `magpie.get_state`.

To add a field, declare it here and give it its value in `state.py`. None is unknown.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum

from mashumaro import field_options, pass_through

from ..accounting.trader import Role
from ..adapters.llm.pricing import Cost
from ..model.json import Encoder, Json, Moment, flattened
from ..model.ledger import Holding
from ..model.market import Mids, Pair
from ..model.money import round_down
from ..model.outcomes import Cause, Outcome
from ..model.records import DiaryRow
from .diary import cost_view, row_view
from .evidence import Verdict
from .scorecard import EvidenceView, Score
from .skill import EdgeView, SkillView


class TraderStatus(StrEnum):
    """Whether a trader can act."""

    ACTIVE = "active"
    ON_FALLBACK = "on_fallback"
    HALTED = "halted"
    NOT_ANSWERING = "not_answering"
    FAILING = "failing"
    STANDING_ASIDE = "standing_aside"
    RETIRED = "retired"

    @property
    def failing(self) -> bool:
        """Whether a fault keeps it from acting."""
        return self in (TraderStatus.NOT_ANSWERING, TraderStatus.FAILING)


class Wait(StrEnum):
    """What a sleeve is waiting for."""

    PRICES = "prices"
    MODEL = "model"
    ORDER = "order"


@dataclass(frozen=True, slots=True)
class HoldingView:
    """A coin in one sleeve. `reason` is that of the latest buy."""

    pair: Pair
    volume: Decimal
    cost: Decimal
    value: Decimal | None
    gain: Decimal | None
    since: Moment
    reason: str


@dataclass(frozen=True, slots=True)
class HoldingViews:
    """A sleeve's coins, each valued only when it is read.

    A large race has thousands, the state is built after every event, and no entity shows them.
    """

    holdings: Mapping[Pair, Holding]
    mids: Mids

    def __iter__(self) -> Iterator[HoldingView]:
        for pair, (volume, cost, since, reason) in self.holdings.items():
            value = round_down(volume * self.mids[pair]) if pair in self.mids else None
            gain = None if value is None else value - cost
            yield HoldingView(pair, volume, cost, value, gain, since, reason)

    def as_json(self) -> list[Json]:
        """Write them as a list."""
        return list(map(_HOLDING_VIEW.encode, self))


_HOLDING_VIEW = Encoder(HoldingView)


@dataclass(frozen=True, slots=True)
class SleeveView:
    """A sleeve's money, and how its last run ended."""

    name: str
    mandate: str
    vault: bool
    equity: Decimal | None
    cash: Decimal
    mark: Decimal
    skimmed: Decimal
    next_slot: Moment | None
    brisk: bool
    outcome: Outcome | None
    cause: Cause | None
    working: bool
    waiting_for: Wait | None
    holdings: HoldingViews = field(metadata=field_options(serialize=HoldingViews.as_json))


@dataclass(frozen=True, slots=True)
class AiCost:
    """What model calls have cost."""

    month: Cost = field(metadata=field_options(serialize=cost_view))
    total: Cost = field(metadata=field_options(serialize=cost_view))


@dataclass(frozen=True, slots=True)
class BudgetView(AiCost):
    """What all of a portfolio's calls have cost, and its monthly limit."""

    budget_usd: Decimal
    prices_dated: str


@dataclass(frozen=True, slots=True)
class BaseTraderView:
    """What is shown of running and retired traders alike.

    `profit` is `equity` less `put_in`, so it is after fees. `return_pct` is time-weighted.
    """

    id: str
    name: str
    role: Role
    model: str
    status: TraderStatus
    status_reason: str | None
    own_rules: bool
    joined: Moment
    equity: Decimal | None
    put_in: Decimal | None
    profit: Decimal | None
    profit_after_ai: Decimal | None
    return_pct: float | None
    score: Score
    edge: EdgeView
    ai_cost: AiCost


@dataclass(frozen=True, slots=True)
class TraderView(BaseTraderView):
    """A running trader. `of_decider` holds the fields that its kind of decider adds."""

    strategy: str
    status_message: str | None
    stale: bool
    cash: Decimal
    funded: Decimal
    fees: Decimal
    trades: int
    drawdown_pct: float | None
    vs_hodl_pct: float | None
    sleeves: list[SleeveView]
    of_decider: Json

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "score", "of_decider")


@dataclass(frozen=True, slots=True)
class RetiredView(BaseTraderView):
    """A trader as it stood when it was removed."""

    retired: Moment

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "score") | {"cash": None, "sleeves": []}


@dataclass(frozen=True, slots=True)
class LeaderboardRow:
    """A trader's results since `since`. One that is provisional or not racing has no rank."""

    id: str
    name: str
    role: Role
    model: str
    status: TraderStatus
    status_reason: str | None
    verdict: Verdict
    rank: int | None
    provisional: bool
    since: Moment
    return_pct: float | None
    total_return_pct: float | None
    return_after_ai_pct: float | None
    ai_cost: Decimal | None
    ai_cost_estimated: bool
    vs_brain_pct: float | None
    vs_hodl_pct: float | None
    drawdown_pct: float | None
    trades: int | None
    fees: Decimal | None
    answered_pct: float | None


@dataclass(frozen=True, slots=True)
class Leaderboard:
    """The traders by rank. A tie has no leader."""

    since: Moment
    leader: str | None
    usd_rate: float | None
    rows: list[LeaderboardRow]


@dataclass(frozen=True, slots=True)
class PairView:
    """A pair in the universe. `traders` names who may buy it, unless all may."""

    pair: Pair
    price: Decimal | None
    stale: bool
    why: str
    rank: int | None
    buyable: bool
    traders: list[str]


@dataclass(frozen=True, slots=True)
class CoinView:
    """What the brain holds of a coin, in all sleeves."""

    pair: Pair
    volume: Decimal
    cost: Decimal
    price: Decimal | None
    value: Decimal | None
    stale: bool


@dataclass(frozen=True, slots=True)
class StopView:
    """A stop order that rests at a venue, or has been sent to it."""

    trader: str
    trader_id: str
    sleeve: str
    pair: Pair
    volume: Decimal
    level: Decimal
    since: Moment
    confirmed: bool


@dataclass(frozen=True, slots=True)
class ReconciliationView:
    """The latest reading of the account. `agreed` is None while it cannot be read."""

    checked_at: Moment | None
    agreed: bool | None
    drift: dict[str, Decimal] | None


@dataclass(frozen=True, slots=True)
class RankingView:
    """The settings of the ranking of coins, and how its last update went."""

    top: int
    sell_floor: int
    time: Moment | None
    error: str | None


@dataclass(frozen=True, slots=True)
class ForecastView:
    """A trader's forecast for a pair, in its decider's own fields."""

    trader: str
    trader_id: str
    forecast: Json

    def __post_serialize__(self, written: Json) -> Json:
        return flattened(written, "forecast")


@dataclass(frozen=True, slots=True)
class MarketView:
    """A pair, with the latest forecasts of every trader that makes any for it."""

    pair: Pair
    price: Decimal | None
    stale: bool
    analysts: list[ForecastView]


@dataclass(frozen=True, slots=True)
class PortfolioState:
    """The whole portfolio at one moment. Only a real account has a `reconciliation`."""

    currency: str
    halted: bool
    halt_reason: str | None
    paused: bool
    universe: list[PairView]
    holdings: list[CoinView]
    traders: list[TraderView]
    retired: list[RetiredView]
    profit_today: Decimal | None
    next_cycle: Moment | None
    last_decision: DiaryRow | None = field(metadata=field_options(serialize=pass_through))
    ai_cost: BudgetView
    stops: list[StopView]
    stop_count: int
    reconciliation: ReconciliationView | None
    leaderboard: Leaderboard
    skill: SkillView
    feeds: list[Json]
    ranking: RankingView | None
    markets: list[MarketView]

    @property
    def brain(self) -> TraderView:
        """The trader on the portfolio's own venue."""
        return self.traders[0]

    @property
    def everyone(self) -> list[BaseTraderView]:
        """The running traders, and then the retired ones."""
        return [*self.traders, *self.retired]

    def __post_serialize__(self, written: Json) -> Json:
        written["traders"] += written.pop("retired")
        if row := self.last_decision:
            written["last_decision"] = row_view(row, {self.brain.id: self.brain.name})
        if self.reconciliation is None:
            del written["reconciliation"]
        return written


LEADERBOARD = Encoder(Leaderboard)
RECONCILIATION_VIEW = Encoder(ReconciliationView)
STOP_VIEW = Encoder(StopView)
EVIDENCE_VIEW = Encoder(EvidenceView)
