"""Runs one sleeve's slot: decide, check, execute, skim. Whatever happens, it leaves a row."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
import logging

from ..accounting.funding import Skimmer
from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder, Trader
from ..data.market import Market
from ..data.universe import Universe
from ..execution.engine import ExecutionEngine
from ..execution.exit_plans import ExitPlans
from ..model.decisions import Decision, DecisionContext, Proposal, blocked, failed
from ..model.errors import JournalError, VenueError
from ..model.jobs import side_by_side
from ..model.market import OrderBook, Pair, Snapshot
from ..model.money import ZERO
from ..model.orders import Side
from ..model.outcomes import Cause, Origin, Outcome
from ..model.ports import Prices
from ..model.records import DiaryRow
from ..model.state import StateStore
from ..model.status import SleeveStatus
from ..risk.checks import RiskResult, buy_limits, denied
from ..risk.engine import RiskEngine
from .diary import DiaryWriter, checked, evidence_of
from .schedule import SleeveSchedule, SlotRun

_LOGGER = logging.getLogger(__name__)

_NO_CANDLES = "There are no current candles for {}."
_UNSOLD = "A sale before it did not go through."
_REPEATED = denied(
    Outcome.REJECTED, Cause.REPEATED_PAIR, "The answer has an earlier order for this pair."
)
_ONLY_SALES = "Buying was paused, so it could only keep or sell its coins."
_NO_PRICE = "There is no current price for {}."


async def _with_books(
    context: DecisionContext, pairs: Sequence[Pair], prices: Prices
) -> DecisionContext:
    """Fetch order books for the one decider that reads them, so that no other waits for them."""
    books = {pair: await _book(prices, pair) for pair in pairs}
    return replace(context, snapshot=replace(context.snapshot, books=books))


async def _book(prices: Prices, pair: Pair) -> OrderBook | None:
    try:
        book = await prices.order_book(pair)
    except VenueError:
        return None
    return book if book.bids and book.asks else None


class _Trade:
    """A proposal and its row. Once it has been allowed, it has a parent order."""

    def __init__(self, proposal: Proposal, row: DiaryRow) -> None:
        self.proposal = proposal
        self.row = row
        self.parent: ParentOrder | None = None

    def take(self, trader: Trader, result: RiskResult) -> None:
        """Take in what the checks said, and reserve what they allow."""
        self.row = checked(self.row, result)
        if not result.outcome:
            side, pair, style = self.proposal.side, self.proposal.pair, trader.strategy.orders
            self.parent = ParentOrder(self.row, side, pair, style, result.funds, result.volume)
            trader.parent_orders.append(self.parent)

    def release(self, trader: Trader) -> None:
        """Give up the reservation of an order that has not been started."""
        if self.parent:
            trader.parent_orders.remove(self.parent)


def _is_sale(trade: _Trade) -> bool:
    return trade.parent is not None and trade.parent.side is Side.SELL


class DecisionRunner:
    """Runs slots. The same code serves live trading, paper, arms and backtests."""

    def __init__(
        self,
        risk: RiskEngine,
        execution: ExecutionEngine,
        plans: ExitPlans,
        skimmer: Skimmer,
        diary: DiaryWriter,
        journal: JournalWriter,
        state: StateStore,
        universe: Universe,
        market: Market,
        currency: str,
    ) -> None:
        self._risk = risk
        self._execution = execution
        self._plans = plans
        self._skimmer = skimmer
        self._diary = diary
        self._journal = journal
        self._state = state
        self._universe = universe
        self._market = market
        self._currency = currency

    async def run(
        self, trader: Trader, schedule: SleeveSchedule, run: SlotRun, snapshot: Snapshot
    ) -> list[DiaryRow]:
        """Run a slot."""
        if trader.config.stands_aside:
            return await self.skip(trader, schedule, run, blocked(Cause.STANDING_ASIDE))
        rows = await self._missed(trader, schedule, run)
        try:
            if trader.decider.writes_orders:
                return rows + await self._decide_in_turn(trader, schedule, run, snapshot)
            return rows + await self._decide(trader, schedule, run, snapshot)
        except JournalError:
            raise
        except Exception as error:
            # Without a row the slot would stay due, and its model be paid again every second.
            _LOGGER.exception("The slot of %s broke", trader.config.name)
            broke = failed(Cause.INTERNAL_ERROR, type(error).__name__)
            return [*rows, await self._diary.write_decision(trader, schedule, run, broke, None)]

    async def skip(
        self, trader: Trader, schedule: SleeveSchedule, run: SlotRun, why: Decision
    ) -> list[DiaryRow]:
        """Record why a slot's decider is not asked."""
        rows = await self._missed(trader, schedule, run)
        if trader.config.stands_aside:
            why = blocked(Cause.STANDING_ASIDE, trader.config.stands_aside)
        return [*rows, await self._diary.write_decision(trader, schedule, run, why, None)]

    async def _missed(
        self, trader: Trader, schedule: SleeveSchedule, run: SlotRun
    ) -> list[DiaryRow]:
        return (
            [await self._diary.write_missed(trader, schedule, run.skipped)] if run.skipped else []
        )

    async def _decide_in_turn(
        self, trader: Trader, schedule: SleeveSchedule, run: SlotRun, snapshot: Snapshot
    ) -> list[DiaryRow]:
        """Decide on current limits. Sleeves that share them take turns, each with what is left."""
        await self._recheck_account(trader)
        with ExitStack() as turn:
            if trader.strategy.risk.ties_sleeves:
                await trader.sizing.acquire()
                turn.callback(trader.sizing.release)
            if self._risk.halted:
                return [
                    await self._diary.write_decision(
                        trader, schedule, run, blocked(Cause.HALTED), None
                    )
                ]
            return await self._decide(trader, schedule, run, snapshot, turn.close)

    async def _decide(
        self,
        trader: Trader,
        schedule: SleeveSchedule,
        run: SlotRun,
        snapshot: Snapshot,
        reserved: Callable[[], object] = lambda: None,
    ) -> list[DiaryRow]:
        rows = []
        context = self.context(trader, schedule, snapshot, run.slot)
        if pairs := trader.decider.order_books(context):
            context = await _with_books(context, pairs, self._market.prices)
        decision = self._risk.check_sleeve(trader, context) or await trader.decider.decide(context)
        if (
            context.status
            and decision.outcome is Outcome.HELD
            and (closed := context.status.limits.closed)
        ):
            decision = decision._replace(message=f"It could not buy. {closed.message}")
        if snapshot.behind or len(snapshot.quotes) < len(self._market.pairs):
            decision = _with_gaps_named(decision, trader, context)
        if context.paused and not context.status and decision.outcome is Outcome.HELD:
            decision = decision._replace(message=f"{decision.message} {_ONLY_SALES}".strip())
        if decision.outcome:
            rows.append(await self._diary.write_decision(trader, schedule, run, decision, context))
        if decision.proposals:
            if first := rows[-1].id if decision.outcome else None:
                # A model that gave no answer is not credited with the trades.
                decision = decision._replace(attempts=[a for a in decision.attempts if not a.cause])
            rows += await self.carry_out(trader, run, decision, context, first, reserved)
        if trader.strategy.skim:
            await self._skimmer.skim(trader, schedule.sleeve.name)
        return rows

    def context(
        self, trader: Trader, schedule: SleeveSchedule, snapshot: Snapshot, slot: int | None = None
    ) -> DecisionContext:
        """Gather what a decider may know."""
        if snapshot.behind:
            # A coin without this trader's candles is not shown, but one in hand can be sold.
            hidden = _behind(trader, snapshot) - trader.books[schedule.sleeve.name].holdings.keys()
            quotes = {pair: quote for pair, quote in snapshot.quotes.items() if pair not in hidden}
            snapshot = replace(snapshot, quotes=quotes)
        context = DecisionContext(
            trader.id,
            snapshot.time if slot is None else slot,
            snapshot,
            schedule.sleeve,
            trader.books[schedule.sleeve.name],
            trader.books.sleeves,
            self._market.mids,
            self._universe.pairs_of(trader),
            self._currency,
            trader.strategy.orders,
            trader.strategy.feeds,
            schedule.recent,
            self._state.of(trader.id),
            trader.strategy.risk,
            paused=self._risk.paused,
            observing=trader.strategy.observe_only,
        )
        if trader.decider.writes_orders:
            return replace(context, status=self._status(trader, context))
        return context

    async def preview(
        self, trader: Trader, schedule: SleeveSchedule
    ) -> tuple[DecisionContext, Decision | None]:
        """Return what a sleeve would be shown now, and why it would not be asked, if it would not.

        Raises VenueError.
        """
        if trader.decider.writes_orders:
            await self._recheck_account(trader)
        context = self.context(trader, schedule, await self._market.snapshot(trader.feeds))
        if pairs := trader.decider.order_books(context):
            context = await _with_books(context, pairs, self._market.prices)
        if why := trader.config.stands_aside:
            return context, blocked(Cause.STANDING_ASIDE, why)
        if self._risk.halted:
            return context, blocked(Cause.HALTED)
        return context, self._risk.check_sleeve(trader, context)

    async def _recheck_account(self, trader: Trader) -> None:
        if not trader.strategy.observe_only:
            await self._execution.account_guard(trader).recheck()

    def _status(self, trader: Trader, context: DecisionContext) -> SleeveStatus:
        strategy, sleeve = trader.strategy, context.sleeve.name
        denials = {
            pair: (Cause.NO_PRICES, _NO_CANDLES.format(pair))
            for pair in _behind(trader, context.snapshot)
        }
        guard, unsellable = self._execution.account_guard(trader), {}
        if not strategy.observe_only:
            for pair in context.pairs:
                if denial := guard.expected_denial(Side.BUY, pair):
                    denials[pair] = denial
            for pair in context.book.holdings:
                if denial := guard.expected_denial(Side.SELL, pair):
                    unsellable[pair] = denial[1]
        # A halt or a restart keeps the sleeve from being asked, and is no limit to tell it of.
        if self._risk.may_trade and (denial := self._risk.denial(Side.BUY, Origin.DECISION)):
            denials = dict.fromkeys(context.pairs, denial)
        return SleeveStatus(
            buy_limits(trader, context, denials),
            self._plans.exits(trader, sleeve, context.mids),
            trader.books.trades.results(sleeve),
            ZERO if strategy.vault in (None, sleeve) else strategy.skim,
            unsellable,
            top.settings.sell_floor if (top := self._universe.top) else None,
        )

    async def carry_out(
        self,
        trader: Trader,
        run: SlotRun,
        decision: Decision,
        context: DecisionContext,
        first: int | None = None,
        reserved: Callable[[], object] = lambda: None,
    ) -> list[DiaryRow]:
        """Check a decision's proposals, and trade those that pass. `first` is a row before.

        `reserved` is called once all of them count against the trader's limits.
        """
        trades: list[_Trade] = []
        async with trader.trading[context.sleeve.name]:
            try:
                # Numbered in a transaction, or a fired stop's later row could be stored first.
                async with self._journal.transaction():
                    for proposal in decision.proposals:
                        opening = trades[0].row.decision if trades else first
                        row = self._diary.proposal_row(run, decision, context, proposal, opening)
                        trades.append(trade := _Trade(proposal, row))
                        if not trader.decider.writes_orders:
                            trade.take(trader, self._check(trader, run, proposal, context))
                        elif any(each.proposal.pair == proposal.pair for each in trades[:-1]):
                            trade.take(trader, _REPEATED)
                        elif proposal.side is Side.SELL or not any(map(_is_sale, trades)):
                            trade.take(trader, self._check(trader, run, proposal, context))
                # One write for all, so that no order can leave before the decision is on disk.
                evidence = () if first else evidence_of(trader, decision, trades[0].row.id)
                await self._journal.write(*[trade.row for trade in trades], *evidence)
            except BaseException:
                for trade in trades:
                    trade.release(trader)
                raise
            if waiting := [trade for trade in trades if not (trade.parent or trade.row.outcome)]:
                await self._swap(trader, run, context, trades, waiting)
            reserved()
            await self._execute(trader, waiting or trades)
        return [trade.parent.row if trade.parent else trade.row for trade in trades]

    async def _swap(
        self,
        trader: Trader,
        run: SlotRun,
        context: DecisionContext,
        trades: Sequence[_Trade],
        buys: Sequence[_Trade],
    ) -> None:
        """Execute the sales, and then check the buys that waited for their cash."""
        stored = [buy.row for buy in buys]
        sales = [trade.parent for trade in trades if trade.parent]
        try:
            await self._execute(trader, trades)
            async with self._journal.transaction():
                # Cash that a stop or the owner has brought meanwhile was not the answer's to spend.
                fills = [sale.row.fill for sale in sales if sale.row.fill]
                cash = sum((fill.cost - fill.fee for fill in fills), context.book.cash)
                book = trader.books[context.sleeve.name]
                book = book._replace(cash=min(cash, book.cash))
                context = replace(context, book=book, books=trader.books.sleeves)
                for buy in buys:
                    # Allowed with no funds, it ends as any order does that a halt overtakes.
                    overtaken = self._risk.denial(Side.BUY, run.origin)
                    result = (
                        RiskResult()
                        if overtaken
                        else self._check(trader, run, buy.proposal, context)
                    )
                    if result.outcome and not all(sale.row.fill for sale in sales):
                        result = result._replace(message=f"{result.message} {_UNSOLD}")
                    buy.take(trader, result)
            await self._journal.write(*(buy.row for buy in buys))
        except BaseException:
            # Their rows are on disk without an outcome. The next watch ends them, as after a crash.
            for buy, row in zip(buys, stored, strict=True):
                buy.release(trader)
                trader.parent_orders.append(
                    ParentOrder.interrupted(row, Side.BUY, buy.proposal.pair, None)
                )
            raise

    async def _execute(self, trader: Trader, trades: Sequence[_Trade]) -> None:
        for trade in trades:
            self._diary.announce(trade.row)
        await side_by_side(
            [self._execution.execute(trader, trade.parent) for trade in trades if trade.parent]
        )

    def _check(
        self, trader: Trader, run: SlotRun, proposal: Proposal, context: DecisionContext
    ) -> RiskResult:
        pair = proposal.pair
        if proposal.side is Side.BUY and pair in _behind(trader, context.snapshot):
            return denied(Outcome.FAILED, Cause.NO_PRICES, _NO_CANDLES.format(pair))
        result = self._risk.check(trader, proposal, context)
        if trader.strategy.observe_only and run.origin is Origin.DECISION:
            if result.cause is Cause.NOTHING_TO_SELL:
                # It never comes to hold a coin, so this is its only way to call a fall.
                return RiskResult(outcome=Outcome.OBSERVED)
            return result._replace(outcome=result.outcome or Outcome.OBSERVED)
        return result


def _behind(trader: Trader, snapshot: Snapshot) -> set[Pair]:
    """Return the pairs that lack candles of a size that the trader reads."""
    return {pair for pair, size in snapshot.behind if size in trader.timeframes}


def _with_gaps_named(decision: Decision, trader: Trader, context: DecisionContext) -> Decision:
    """Name the open pairs that the decider had no data for. If it holds one, it has failed."""
    snapshot, traded = context.snapshot, {proposal.pair for proposal in decision.proposals}
    behind, listings = _behind(trader, snapshot), snapshot.listings
    lacking = [*context.unpriced(), *filter(context.position, sorted(behind))]
    unseen = [p for p in lacking if p not in traded and p in listings and listings[p].trading]
    if not unseen or decision.cause not in (None, Cause.WARMING_UP):
        return decision
    message = " ".join(
        (_NO_CANDLES if pair in behind else _NO_PRICE).format(pair) for pair in unseen
    )
    if context.book.holdings.keys().isdisjoint(unseen):
        return decision._replace(message=f"{decision.message} {message}".strip())
    return decision._replace(outcome=Outcome.FAILED, cause=Cause.NO_PRICES, message=message)
