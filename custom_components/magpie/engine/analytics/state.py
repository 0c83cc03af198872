"""Builds the state of the portfolio and its traders, from what is in memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from math import inf

from ..accounting.journal import JournalWriter
from ..accounting.trader import PROFILE, Trader
from ..accounting.valuation import Valuer, drawdown
from ..adapters.llm.budget import Budget
from ..adapters.llm.pricing import PRICES_DATED
from ..data.feeds.monitor import FeedMonitor
from ..data.market import Market
from ..data.universe import Universe
from ..execution.exit_plans import home_of
from ..execution.reconciliation.guard import Findings
from ..execution.stops import StopManager
from ..model.json import percent
from ..model.market import Pair
from ..model.money import ZERO, round_down
from ..model.orders import Order, OrderStatus
from ..model.outcomes import Cause, Outcome
from ..model.records import PORTFOLIO, DiaryRow
from ..model.state import StateStore
from ..model.time import Clock
from ..risk.halt import Halt, Pause
from ..trading.schedule import Schedules, SleeveSchedule
from .leaderboard import Leaderboards
from .profit import DailyProfit, Profits
from .scorecard import Scorecards
from .skill import SkillViews
from .trader_status import TraderStatuses, decided, newest
from .views import (
    AiCost,
    BudgetView,
    CoinView,
    ForecastView,
    HoldingViews,
    MarketView,
    PairView,
    PortfolioState,
    RankingView,
    ReconciliationView,
    RetiredView,
    SleeveView,
    StopView,
    TraderStatus,
    TraderView,
    Wait,
)


class TraderViews:
    """Describes a trader: its money, its sleeves, and whether it can act."""

    def __init__(
        self,
        schedules: Schedules,
        statuses: TraderStatuses,
        scorecards: Scorecards,
        skill: SkillViews,
        profits: Profits,
        budget: Budget,
        valuer: Valuer,
        market: Market,
        journal: JournalWriter,
        state: StateStore,
        clock: Clock,
    ) -> None:
        self._schedules = schedules
        self._statuses = statuses
        self._scorecards = scorecards
        self._skill = skill
        self._profits = profits
        self._budget = budget
        self._valuer = valuer
        self._market = market
        self._journal = journal
        self._state = state
        self._clock = clock

    def of(self, trader: Trader) -> TraderView:
        """Describe one trader at the last known prices."""
        mids = self._market.mids
        standing = self._valuer.of(trader, mids)
        report = self._statuses.of(trader)
        made = self._profits.of(trader, standing, self._budget.total[trader.id])
        return TraderView(
            id=trader.id,
            name=trader.config.name,
            role=trader.config.role,
            model=report.model or trader.decider.label,
            strategy=trader.strategy.name,
            status=report.status,
            status_reason=report.reason,
            status_message=report.message,
            own_rules=trader.config.own_rules,
            joined=self._state.of(trader.id)[PROFILE].joined,
            equity=standing.equity if standing else None,
            put_in=made.put_in,
            profit=made.profit,
            profit_after_ai=made.after_ai,
            stale=not trader.books.volumes.keys().isdisjoint(self._market.stale),
            cash=trader.books.cash,
            funded=round_down(trader.books.funded),
            fees=trader.books.fees,
            trades=trader.books.buys + trader.books.sells,
            return_pct=percent(standing.growth - 1) if standing else None,
            drawdown_pct=percent(drawdown(standing.growth, standing.peak)) if standing else None,
            vs_hodl_pct=percent(self._valuer.gap_to_hodler(trader, mids)),
            sleeves=[
                self._sleeve_view(trader, schedule)
                for schedule in self._schedules[trader.id].sleeves.values()
            ],
            score=self._scorecards.score(trader.id),
            edge=self._skill.live(trader.id, trader),
            ai_cost=self._ai_cost(trader.id),
            of_decider=trader.decider.view(self._state.of(trader.id)),
        )

    def retired(self) -> list[RetiredView]:
        """Describe the traders that have been removed."""
        return [
            RetiredView(
                id=key,
                name=profile.name,
                role=profile.role,
                model=profile.model,
                status=TraderStatus.RETIRED,
                status_reason=retired.reason,
                own_rules=profile.own_rules,
                joined=profile.joined,
                equity=None if retired.equity is None else Decimal(retired.equity),
                put_in=made.put_in,
                profit=made.profit,
                profit_after_ai=made.after_ai,
                return_pct=None if retired.growth is None else percent(retired.growth - 1),
                score=self._scorecards.score(key),
                edge=self._skill.live(key),
                ai_cost=self._ai_cost(key),
                retired=retired.time,
            )
            for key, profile in self._state.every(PROFILE).items()
            if (retired := profile.retired)
            for made in [self._profits.of_retired(key, self._budget.total[key])]
        ]

    def last_decision(self, trader: Trader) -> DiaryRow | None:
        """Return a trader's latest decision."""
        # A vault is empty until the first skim, which must not hide what the others decided.
        return newest(
            row
            for sleeve in trader.strategy.sleeves
            for row in self._latest_rows(trader, sleeve.name)
            if sleeve.share or row.cause is not Cause.EMPTY_SLEEVE
        )

    def next_run(self, trader: Trader) -> float | None:
        """Return when a trader next decides, or None while nothing can be recorded."""
        sleeves = self._schedules[trader.id].sleeves.values()
        return None if self._journal.failing else min(sleeve.next_run for sleeve in sleeves)

    def _ai_cost(self, trader: str) -> AiCost:
        return AiCost(self._budget.month[trader], self._budget.total[trader])

    def _latest_rows(self, trader: Trader, sleeve: str) -> Iterator[DiaryRow]:
        """Yield the rows of a sleeve's last run, or one for a slot that could not be stored."""
        schedule = self._schedules[trader.id].sleeves[sleeve]
        if self._journal.failing and schedule.next_slot <= self._clock.now():
            slot = int(schedule.next_slot)
            yield DiaryRow(0, slot, trader.id, sleeve, slot, Outcome.MISSED, Cause.STORAGE)
            return
        # By the order of writing. A clock that was once ahead has left rows dated in the future.
        rows = decided(schedule.recent)
        yield from (row for row in rows if row.time == rows[-1].time)

    def _sleeve_view(self, trader: Trader, schedule: SleeveSchedule) -> SleeveView:
        name, mids = schedule.sleeve.name, self._market.mids
        book, last = trader.books[name], newest(self._latest_rows(trader, name))
        value = book.value(mids)
        return SleeveView(
            name=name,
            mandate=schedule.sleeve.mandate,
            vault=name == trader.strategy.vault,
            equity=None if value is None else round_down(value),
            cash=book.cash,
            mark=book.mark,
            skimmed=trader.books.skimmed.get(name, ZERO),
            next_slot=_unless_never(schedule.next_slot),
            brisk=bool(schedule.sleeve.cadence and schedule.sleeve.cadence.brisk),
            outcome=last.outcome if last else None,
            cause=last.cause if last else None,
            working=trader.working(name),
            waiting_for=_waiting_for(trader, schedule),
            holdings=HoldingViews(book.holdings, mids),
        )


class PortfolioView:
    """Describes the whole portfolio, from memory."""

    def __init__(
        self,
        traders: Sequence[Trader],
        currency: str,
        views: TraderViews,
        skill: SkillViews,
        profit_today: DailyProfit,
        leaderboards: Leaderboards,
        market: Market,
        universe: Universe,
        feeds: FeedMonitor,
        stops: StopManager,
        findings: Findings | None,
        budget: Budget,
        halt: Halt,
        pause: Pause,
        state: StateStore,
    ) -> None:
        self._traders = traders
        self._currency = currency
        self._views = views
        self._skill = skill
        self._profit_today = profit_today
        self._leaderboards = leaderboards
        self._market = market
        self._universe = universe
        self._feeds = feeds
        self._stops = stops
        self._findings = findings
        self._budget = budget
        self._halt = halt
        self._pause = pause
        self._state = state

    def read(self) -> PortfolioState:
        """Return the state, retired traders included."""
        market, brain, budget = self._market, self._traders[0], self._budget
        traders, retired = list(map(self._views.of, self._traders)), self._views.retired()
        buyers, forecasts = self._buyers(), self._forecasts()
        return PortfolioState(
            currency=self._currency,
            halted=self._halt.on,
            halt_reason=self._halt.reason,
            paused=self._pause.on,
            universe=[self._pair_view(pair, buyers[pair]) for pair in market.pairs],
            holdings=[self._coin_view(*held) for held in brain.books.volumes.items()],
            traders=traders,
            retired=retired,
            profit_today=self._profit_today.at(traders[0].equity),
            next_cycle=_unless_never(self._views.next_run(brain)),
            last_decision=self._views.last_decision(brain),
            ai_cost=BudgetView(
                budget.month[PORTFOLIO], budget.total[PORTFOLIO], budget.limit, PRICES_DATED
            ),
            stops=[
                _stop_view(trader, stop)
                for trader in self._traders
                for stop in self._stops.of(trader)
            ],
            stop_count=len(self._stops.of(brain)),
            reconciliation=reconciliation_view(self._findings) if self._findings else None,
            leaderboard=self._leaderboards.usual([*traders, *retired]),
            skill=self._skill.summary(brain),
            feeds=self._feeds.view(),
            ranking=self._ranking_view(),
            markets=[self._market_view(pair, forecasts[pair]) for pair in market.pairs],
        )

    def _ranking_view(self) -> RankingView | None:
        if (top := self._universe.top) is None:
            return None
        return RankingView(
            top=top.settings.top,
            sell_floor=top.settings.sell_floor,
            time=top.time,
            error=top.error,
        )

    def _buyers(self) -> defaultdict[Pair, list[str]]:
        buyers = defaultdict(list)
        for trader in self._traders:
            for pair in self._universe.pairs_of(trader):
                buyers[pair].append(trader.config.name)
        return buyers

    def _forecasts(self) -> defaultdict[Pair, list[ForecastView]]:
        forecasts = defaultdict(list)
        for trader in self._traders:
            memory = self._state.of(trader.id)
            for pair in {*self._universe.pairs_of(trader), *trader.books.volumes}:
                if forecast := trader.decider.forecast_view(memory, pair):
                    forecasts[pair].append(ForecastView(trader.config.name, trader.id, forecast))
        return forecasts

    def _market_view(self, pair: Pair, forecasts: list[ForecastView]) -> MarketView:
        return MarketView(pair, self._market.mids.get(pair), pair in self._market.stale, forecasts)

    def _pair_view(self, pair: Pair, buyers: list[str]) -> PairView:
        universe = self._universe
        return PairView(
            pair=pair,
            price=self._market.mids.get(pair),
            stale=pair in self._market.stale,
            why=universe.why(pair),
            rank=universe.top.rank_of(pair) if universe.top else None,
            buyable=bool(buyers),
            traders=[] if pair in universe.shared else buyers,
        )

    def _coin_view(self, pair: Pair, volume: Decimal) -> CoinView:
        books, price = self._traders[0].books, self._market.mids.get(pair)
        costs = (
            book.holdings[pair].cost for book in books.sleeves.values() if pair in book.holdings
        )
        return CoinView(
            pair=pair,
            volume=volume,
            cost=sum(costs, ZERO),
            price=price,
            value=None if price is None else round_down(volume * price),
            stale=pair in self._market.stale,
        )


def trader_names(state: StateStore) -> dict[str, str]:
    """Return the name of every trader there has ever been, by id."""
    return {key: profile.name for key, profile in state.every(PROFILE).items()}


def reconciliation_view(findings: Findings) -> ReconciliationView:
    """Describe the latest reading of the account."""
    audit = findings.audit
    return ReconciliationView(
        checked_at=findings.checked_at,
        agreed=findings.agreed if audit and not findings.error else None,
        drift=dict(audit.owner.drift) if audit else None,
    )


def _stop_view(trader: Trader, order: Order) -> StopView:
    return StopView(
        trader=trader.config.name,
        trader_id=trader.id,
        sleeve=home_of(trader, order.sleeve, order.pair).sleeve,
        pair=order.pair,
        volume=order.volume,
        level=order.price,
        since=order.placed_at,
        confirmed=order.status is OrderStatus.OPEN,
    )


def _waiting_for(trader: Trader, schedule: SleeveSchedule) -> Wait | None:
    if trader.working(schedule.sleeve.name):
        return Wait.ORDER
    if schedule.asking:
        return Wait.MODEL if trader.asks_model else None
    return Wait.PRICES if schedule.run else None


def _unless_never(time: float | None) -> float | None:
    return None if time == inf else time
