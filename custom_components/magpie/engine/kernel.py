"""The composition root: the only place where the engine's parts are built and joined.

`open_portfolio` builds the pipeline that live trading, paper and backtests share, from the bottom
layer up. `open_analytics` adds what only a portfolio that runs in real time needs.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, fields
from datetime import tzinfo
from decimal import Decimal
from functools import partial
from secrets import token_hex
from typing import Any, NamedTuple

from .accounting.books import saved_books
from .accounting.funding import Funding, Skimmer
from .accounting.journal import JournalWriter
from .accounting.trader import HODLER, Trader, TraderConfig
from .accounting.valuation import Valuer
from .adapters.exchange import Exchange
from .adapters.llm.budget import Budget
from .adapters.sqlite.database import Database
from .adapters.sqlite.marker_files import LatchFile
from .analytics.daily_ranking import RANKINGS, DailyRankings
from .analytics.leaderboard import Leaderboards
from .analytics.performance import PerformanceTracker
from .analytics.profit import DailyProfit, Profits
from .analytics.ranking_market import RankingMarket
from .analytics.review import Reviews
from .analytics.scorecard import LAST_REVIEW, Scorecards
from .analytics.skill import SkillViews
from .analytics.state import PortfolioView, TraderViews
from .analytics.trader_status import TraderStatuses
from .analytics.trades import ClosedTrades
from .data.candles import CandleCache, CandleHistory, CandleSource
from .data.feeds import Feeds, open_feeds
from .data.feeds.catalog import feed_named
from .data.feeds.monitor import FeedMonitor
from .data.market import Market
from .data.quote_check import QuoteCheck
from .data.ranking import TopCoins
from .data.universe import Additions, Universe
from .execution.algorithm import ExecutionAlgorithm
from .execution.booking import FillBooker
from .execution.engine import ExecutionEngine
from .execution.exit_plans import ExitPlans
from .execution.forced_sales import ForcedSales, Liquidation, ManualSales
from .execution.gateway import NoAccount, OrderGateway, Route
from .execution.monitor import Exits, PositionMonitor
from .execution.reconciliation.auditor import Auditor
from .execution.reconciliation.guard import AccountGuard, Findings
from .execution.reconciliation.reconciler import Reconciler
from .execution.reconciliation.replay_booker import ReplayBooker
from .execution.reconciliation.wallets import Wallets, check_paper_key
from .execution.stops import RestingStops, StopBook, StopManager
from .model.account import Account
from .model.events import (
    Event,
    EventBus,
    FeedRead,
    Halted,
    ListenerFailed,
    Problems,
    Resumed,
    Reviewed,
    Watched,
)
from .model.jobs import BackgroundJob, JobMonitor, Spawn, job_name
from .model.market import Pair
from .model.ports import Journal, Prices, Saved
from .model.records import DiaryRow, Transcript, Valuation
from .model.state import TAG, StateKey, StateStore
from .model.time import DAY, Clock
from .risk.breaker import Breakers
from .risk.engine import RiskEngine
from .risk.halt import Halt, Pause, RestoreCheck
from .strategies.catalog import BULKY_NOTES, DECIDERS, build_decider, needs_model
from .strategies.lessons import LESSONS
from .trading.diary import DiaryWriter
from .trading.failures import FailureMonitor, Failures, StandingFailures
from .trading.gate import DecisionGate
from .trading.health import ClockWatch, PriceWatch
from .trading.jobs import DeciderJobs, JobContext
from .trading.loop import Cycle, Watch, WatchStep
from .trading.promotions import Promoted, Promotions
from .trading.roster import Roster
from .trading.runner import DecisionRunner
from .trading.schedule import Schedules, TraderSchedule

# How long the bulk of an observed decision is kept: its prompt, and a decider's bulky notes.
BULK_LIFE = 30 * DAY
# What a trader takes along to other books, beside its track record.
LEARNED: Sequence[StateKey[Any]] = (
    LESSONS,
    LAST_REVIEW,
    RANKINGS,
    *(key for kind in DECIDERS.values() for key in kind.learned),
)


@dataclass(frozen=True, slots=True)
class Setup:
    """What a portfolio is made of. Traders are asked in order, so the brain comes first."""

    currency: str
    stake: Decimal
    pairs: Sequence[Pair]
    zone: tzinfo
    configs: Sequence[TraderConfig]
    exchange: Exchange
    feeds: Feeds
    journal: Journal
    clock: Clock
    additions: Additions = field(default_factory=Additions)
    # The host's own parts, such as its feeds and providers, emit on it too.
    events: EventBus = field(default_factory=EventBus)
    # Series that are known in advance. Otherwise they are fetched from the venue.
    candles: CandleSource | None = None
    # Identifies the installation and the place of the books. If it changes, they start halted.
    location: str | None = None
    # These keep the halt and the pause when the journal cannot.
    halt_file: LatchFile | None = None
    pause_file: LatchFile | None = None
    # Whether the account is Magpie's alone, so that a deposit is a top-up.
    sole_account: bool = False
    # Starts background jobs. Without it, as in a replay, each watch waits for them.
    spawn: Spawn | None = None
    # Books that will never be opened again, such as a backtest's, need none.
    checkpoints: bool = True
    # The arms that have changed places with the brain. `configs` already show that.
    promoted: Promoted = field(default_factory=Promoted)
    # Opens the daily ranking's feeds on a market. It reads other coins, which would replace what
    # `feeds` keeps for decisions.
    ranking_feeds: Callable[[Prices], Feeds] | None = None


@dataclass(frozen=True, slots=True)
class _Core:
    """The parts that hold state and prices. None of them can send an order."""

    setup: Setup
    problems: Problems
    job_monitor: JobMonitor
    state: StateStore
    journal: JournalWriter
    halt: Halt
    pause: Pause
    restore: RestoreCheck
    risk: RiskEngine
    traders: Sequence[Trader]
    schedules: Schedules
    failures: Failures
    diary: DiaryWriter
    valuer: Valuer
    market: Market
    universe: Universe

    @property
    def brain(self) -> Trader:
        """The trader on the portfolio's own venue."""
        return self.traders[0]

    @property
    def clock(self) -> Clock:
        """The portfolio's time."""
        return self.setup.clock

    @property
    def events(self) -> EventBus:
        """Where its news is emitted."""
        return self.setup.events


@dataclass(frozen=True, slots=True)
class Portfolio(_Core):
    """An open portfolio, for its host. No part of the pipeline is ever given it.

    The host calls `cycle` at `cycle.next_due()` or at any other time, and `watch` at the start
    and every WATCH_EVERY seconds. Only a venue with real money has a `reconciler`.
    """

    cycle: Cycle
    gate: DecisionGate
    watch: Watch
    runner: DecisionRunner
    execution: ExecutionEngine
    stops: StopManager
    monitor: PositionMonitor
    breakers: Breakers
    funding: Funding
    forced_sales: ForcedSales
    liquidation: Liquidation
    manual_sales: ManualSales
    jobs: DeciderJobs
    reconciler: Reconciler | None

    async def wind_down(self) -> None:
        """Send nothing more, and wait for the orders in flight to end."""
        self.risk.close()
        await self.execution.busy.wait_until_idle()


@dataclass(frozen=True, slots=True)
class Analytics:
    """How a portfolio's traders are doing."""

    performance: PerformanceTracker
    profit_today: DailyProfit
    profits: Profits
    trades: ClosedTrades
    scorecards: Scorecards
    leaderboards: Leaderboards
    reviews: Reviews
    rankings: DailyRankings
    skill: SkillViews
    statuses: TraderStatuses
    view: PortfolioView


class _Execution(NamedTuple):
    engine: ExecutionEngine
    plans: ExitPlans
    stops: StopManager
    monitor: PositionMonitor
    breakers: Breakers
    funding: Funding
    reconciler: Reconciler | None
    # What a watch does to keep the books true to the venue's account, if it has one.
    account_steps: Sequence[WatchStep]


async def open_portfolio(setup: Setup) -> Portfolio:
    """Load a portfolio from its journal, or start it. It makes no request to the venue."""
    saved = await setup.journal.load()
    core = _build_core(setup, saved)
    journal, state, traders, clock, events = (
        core.journal,
        core.state,
        core.traders,
        core.clock,
        core.events,
    )
    await core.restore.run(setup.location)
    if TAG not in state.of():
        await journal.write(TAG.record(token_hex(4)))
    promotions = Promotions(traders, LEARNED, core.valuer, journal, state, clock)
    await promotions.follow(setup.promoted, core.market.mids)
    roster = Roster(
        traders, core.schedules, core.failures, core.diary, journal, state, core.problems, clock
    )
    await roster.start(saved, setup.stake)
    core.universe.apply()
    await core.valuer.mark_starts({})

    execution = _build_execution(core, saved)
    engine, monitor = execution.engine, execution.monitor
    skimmer = Skimmer(core.market, journal, events, clock)
    runner = DecisionRunner(
        core.risk,
        engine,
        execution.plans,
        skimmer,
        core.diary,
        journal,
        state,
        core.universe,
        core.market,
        setup.currency,
    )
    forced_sales = ForcedSales(core.universe, traders, engine, core.market, clock, core.risk)
    prices = PriceWatch(core.market, core.valuer, core.problems, clock, setup.currency)
    jobs = await _open_jobs(core)
    steps: Sequence[WatchStep] = (
        journal.try_again,
        core.halt.save,
        core.pause.save,
        ClockWatch(core.schedules, core.problems, clock).check,
        roster.correct_dates,
        prices.refresh,
        partial(engine.recover, *traders),
        roster.regroup,
        monitor.refresh_stops,
        *execution.account_steps,
        execution.funding.collect_debts,
        monitor.apply_exits,
        core.universe.update,
        forced_sales.run,
        prices.value_hourly,
        jobs.run_due,
    )
    failures = FailureMonitor(traders, core.failures, core.problems)
    events.on(DiaryRow, failures.on_row)
    failures.report()
    execution.breakers.report()
    cycle = Cycle(
        traders,
        core.schedules,
        runner,
        monitor,
        core.risk,
        core.market,
        journal,
        core.job_monitor,
        events,
        clock,
    )
    return Portfolio(
        **{part.name: getattr(core, part.name) for part in fields(core)},
        cycle=cycle,
        gate=DecisionGate(cycle, traders, core.schedules, events),
        watch=Watch(steps, journal, core.job_monitor, core.problems, events),
        runner=runner,
        execution=engine,
        stops=execution.stops,
        monitor=monitor,
        breakers=execution.breakers,
        funding=execution.funding,
        forced_sales=forced_sales,
        liquidation=Liquidation(core.brain, core.halt, engine, execution.stops),
        manual_sales=ManualSales(core.brain, engine, core.risk, journal, state, clock),
        jobs=jobs,
        reconciler=execution.reconciler,
    )


async def open_analytics(portfolio: Portfolio, database: Database, budget: Budget) -> Analytics:
    """Load the traders' records, and keep them up to date in the background."""
    setup, traders, market, valuer = (
        portfolio.setup,
        portfolio.traders,
        portfolio.market,
        portfolio.valuer,
    )
    journal, state, events, clock = portfolio.journal, portfolio.state, setup.events, setup.clock
    performance = PerformanceTracker(
        traders,
        portfolio.schedules,
        valuer,
        market,
        database,
        journal,
        state,
        events,
        portfolio.problems,
        clock,
        setup.zone,
    )
    await performance.start()
    profit_today = DailyProfit(portfolio.brain, database, clock, setup.zone)
    await profit_today.refresh()
    profits = Profits(traders, valuer, market, database, state, clock)
    await profits.start()
    trades = ClosedTrades(traders, database)
    ranking_feeds = setup.ranking_feeds or partial(open_feeds, session=None, clock=clock)
    rankings = DailyRankings(
        traders,
        performance,
        portfolio.schedules,
        portfolio.gate,
        portfolio.risk,
        RankingMarket(setup.exchange.ranking_prices, ranking_feeds, portfolio.gate, clock),
        journal,
        state,
        events,
        clock,
    )
    await rankings.start()
    skill = SkillViews(rankings, portfolio.risk, state.of())
    scorecards = Scorecards(traders, performance, trades, database, state)
    statuses = TraderStatuses(portfolio.failures, portfolio.halt, portfolio.problems)
    views = TraderViews(
        portfolio.schedules,
        statuses,
        scorecards,
        skill,
        profits,
        budget,
        valuer,
        market,
        journal,
        state,
        clock,
    )
    reviews = Reviews(
        traders,
        performance,
        scorecards,
        views,
        portfolio.risk,
        database,
        journal,
        state,
        events,
        clock,
        setup.zone,
    )
    feeds = FeedMonitor(setup.feeds, traders, journal, state.of(), portfolio.problems, clock)
    findings = portfolio.reconciler.findings if portfolio.reconciler else None
    leaderboards = Leaderboards(performance, valuer, market, database, state, clock)
    view = PortfolioView(
        traders,
        setup.currency,
        views,
        skill,
        profit_today,
        leaderboards,
        market,
        portfolio.universe,
        feeds,
        portfolio.stops,
        findings,
        budget,
        portfolio.halt,
        portfolio.pause,
        state,
    )
    events.on(Transcript, budget.count)
    events.on(FeedRead, feeds.on_feed_read)
    _run_after(portfolio, performance.correct_dates, Watched)
    _run_after(portfolio, performance.value_at_start, Watched)
    _run_after(portfolio, performance.update, Watched, DiaryRow, Valuation, Reviewed)
    _run_after(portfolio, reviews.run_due, Watched)
    _run_after(portfolio, rankings.run_due, Watched)
    return Analytics(
        performance,
        profit_today,
        profits,
        trades,
        scorecards,
        leaderboards,
        reviews,
        rankings,
        skill,
        statuses,
        view,
    )


async def compact(database: Database, now: float) -> None:
    """Keep the database small, and quick to open. The host calls it each night."""
    await database.compact(BULKY_NOTES, now - BULK_LIFE, now)


def _build_core(setup: Setup, saved: Saved) -> _Core:
    clock, events, prices = setup.clock, setup.events, setup.exchange.prices
    problems = Problems(events)
    job_monitor = JobMonitor(problems, clock)
    events.on(ListenerFailed, job_monitor.on_listener_failed)
    state = StateStore(saved.state)
    journal = JournalWriter(
        setup.journal, state, events, problems, clock, checkpoints=setup.checkpoints
    )
    halt = Halt(journal, setup.halt_file, state.of(), events)
    pause = Pause(journal, setup.pause_file, state.of(), events)
    restore = RestoreCheck(halt, journal, state.of(), problems, clock)
    for change in (Halted, Resumed):
        events.on(change, lambda _: restore.report())

    traders = [_build_trader(config, saved) for config in (*setup.configs, HODLER)]
    schedules = {trader.id: TraderSchedule(trader, setup.zone, clock.now()) for trader in traders}
    failures = {trader.id: StandingFailures(trader, schedules[trader.id]) for trader in traders}
    diary = DiaryWriter(journal, state.of(), events, schedules, failures, clock, saved.last_row_id)
    valuer = Valuer(traders, journal, state, events, clock, saved.valuation)

    deciders = [trader.decider for trader in traders]
    history = CandleHistory(prices, setup.journal, journal.write, journal.write_later, deciders)
    check = None if setup.candles else QuoteCheck(prices, clock)
    mids = saved.valuation.mids if saved.valuation else {}
    market = Market(
        prices, setup.candles or CandleCache(history, clock), setup.feeds, clock, mids, check
    )
    dynamic, top = setup.additions.dynamic, None
    if dynamic:
        top = TopCoins(dynamic, prices, setup.currency, journal, state.of(), problems, clock)
    universe = Universe(
        traders,
        setup.currency,
        setup.pairs,
        setup.additions.pinned,
        top,
        market,
        journal,
        state,
        events,
        problems,
        clock,
    )
    risk = RiskEngine(halt, pause, journal)
    return _Core(
        setup,
        problems,
        job_monitor,
        state,
        journal,
        halt,
        pause,
        restore,
        risk,
        traders,
        schedules,
        failures,
        diary,
        valuer,
        market,
        universe,
    )


def _build_trader(config: TraderConfig, saved: Saved) -> Trader:
    strategy = config.strategy
    decider = config.fault or build_decider(strategy, config.models)
    # A rule reads no feed, but a gate may count its headlines.
    feeds = tuple(
        name for name in strategy.feeds if needs_model(strategy) or feed_named(name).headlines
    )
    asks_model = needs_model(strategy) and not config.fault
    return Trader(config, decider, feeds, saved_books(config.id, saved), asks_model=asks_model)


def _build_execution(core: _Core, saved: Saved) -> _Execution:
    setup, exchange, memory = core.setup, core.setup.exchange, core.state.of()
    journal, risk, market, diary, clock = (
        core.journal,
        core.risk,
        core.market,
        core.diary,
        core.clock,
    )
    plans = ExitPlans(core.state)
    book = StopBook(plans, saved.orders)
    guard = _build_guard(core, exchange.account, book, plans) if exchange.account else None
    routes = {trader.id: Route(exchange.paper, NoAccount()) for trader in core.traders}
    routes[core.brain.id] = Route(
        exchange.paper if core.brain.is_arm else exchange.brain, guard or NoAccount()
    )

    gateway = OrderGateway(routes, risk, journal, clock, memory[TAG])
    booker = FillBooker(diary, market, clock)
    resting = RestingStops(book, gateway, risk, booker, diary, journal, memory, clock)
    stops = StopManager(book, resting, plans, gateway, risk, journal, core.problems, market)
    algorithm = ExecutionAlgorithm(gateway, risk, booker, plans, diary, journal, market, clock)
    engine = ExecutionEngine(
        algorithm, stops, gateway, risk, diary, journal, core.problems, core.job_monitor, market
    )
    breakers = Breakers(journal, core.state, core.problems, market, core.valuer, core.traders)
    exits = Exits(engine, stops, plans, risk, market, clock)
    monitor = PositionMonitor(exits, stops, breakers, engine, risk, journal, market, core.traders)

    wallets = (
        Wallets(exchange.wallets, core.brain, stops, setup.currency, clock)
        if exchange.wallets
        else None
    )
    funding = Funding(
        core.traders,
        guard or wallets or NoAccount(),
        monitor.protect,
        market,
        journal,
        core.state,
        core.events,
        clock,
    )
    reconciler, steps = None, list[WatchStep]()
    if guard:
        replays = ReplayBooker(
            core.traders,
            setup.currency,
            funding,
            core.valuer,
            plans,
            book,
            diary,
            core.universe,
            market,
            journal,
            clock,
        )
        reconciler = Reconciler(
            guard,
            replays,
            funding,
            engine,
            stops,
            monitor,
            core.restore,
            core.brain,
            setup.currency,
            journal,
            core.events,
            sole=setup.sole_account,
        )
        steps.append(reconciler.watch)
    if wallets:
        steps.append(partial(wallets.book_missing, funding))
    if exchange.check_key:
        steps.append(partial(check_paper_key, exchange.check_key, core.problems))
    return _Execution(engine, plans, stops, monitor, breakers, funding, reconciler, steps)


def _build_guard(core: _Core, account: Account, book: StopBook, plans: ExitPlans) -> AccountGuard:
    brain, currency, memory, clock = core.brain, core.setup.currency, core.state.of(), core.clock
    auditor = Auditor(
        account,
        brain,
        currency,
        memory[TAG],
        book,
        plans,
        core.market,
        core.setup.journal,
        core.journal,
        core.state,
        core.events,
        clock,
    )
    findings = Findings(brain, currency, core.risk, core.restore, core.problems, clock)
    return AccountGuard(
        account, auditor, findings, brain, currency, core.risk, core.halt, core.market, clock
    )


async def _open_jobs(core: _Core) -> DeciderJobs:
    setup, jobs = core.setup, {}
    for trader in core.traders:
        context = JobContext(
            trader,
            core.schedules[trader.id],
            core.state.of(trader.id),
            core.journal,
            setup.journal,
            core.market,
            core.universe,
            core.events,
            core.problems,
            core.clock,
            setup.zone,
        )
        for kind in DECIDERS.values():
            if kind.forget:
                await kind.forget(context)
        if not (trader.config.fault or trader.config.stands_aside):
            jobs[trader.id] = DECIDERS[trader.strategy.decider].jobs(trader.decider, context)
    running = DeciderJobs(jobs, core.risk, core.job_monitor, setup.spawn)
    core.events.on(DiaryRow, running.on_row)
    return running


def _run_after(
    portfolio: Portfolio, run: Callable[[], Awaitable[None]], *kinds: type[Event]
) -> None:
    """Start a job in the background after each event of some kinds."""
    job, spawn = BackgroundJob(job_name(run), run, portfolio.job_monitor), portfolio.setup.spawn

    def start(_: Event) -> None:
        if spawn and not portfolio.risk.closing:
            spawn(job.run())

    for kind in kinds:
        portfolio.events.on(kind, start)
