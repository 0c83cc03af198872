"""One sleeve's turn: decide, check, execute, skim. Whatever happens, it leaves a row."""

from collections.abc import Sequence
from dataclasses import replace
import logging
from typing import Protocol, runtime_checkable

from ..accounting.entries import skim_entry
from ..accounting.journal import JournalWriter
from ..accounting.trader import ParentOrder, Trader
from ..data.market import Market
from ..execution.engine import ExecutionEngine
from ..model.decisions import Decision, DecisionContext, Proposal, blocked, failed, without_prices
from ..model.errors import JournalError, VenueError
from ..model.events import Activity
from ..model.market import OrderBook, Pair, Snapshot
from ..model.money import ZERO, plain
from ..model.outcomes import Cause, Origin, Outcome
from ..model.ports import Prices
from ..model.records import DiaryRow
from ..model.tasks import side_by_side
from ..risk.checks import cannot_act, check_proposal
from .diary import DiaryWriter, evidence_of
from .schedule import SleeveSchedule, SlotRun

_LOGGER = logging.getLogger(__name__)


@runtime_checkable
class BookReader(Protocol):
    """A decider whose snapshots hold order books."""

    def watched(self, context: DecisionContext) -> Sequence[Pair]:
        """Return the pairs whose books it reads."""


async def with_books(
    context: DecisionContext, reader: BookReader, prices: Prices
) -> DecisionContext:
    """Return the context with the books that a decider reads."""
    books = {pair: await _book(prices, pair) for pair in reader.watched(context)}
    return replace(context, snapshot=replace(context.snapshot, books=books))


async def _book(prices: Prices, pair: Pair) -> OrderBook | None:
    try:
        book = await prices.order_book(pair)
    except VenueError:
        return None
    return book if book.bids and book.asks else None


class DecisionRunner:
    """Runs turns. The same code serves live trading, paper, arms and backtests."""

    def __init__(
        self, journal: JournalWriter, execution: ExecutionEngine, market: Market, currency: str
    ) -> None:
        self._journal = journal
        self._execution = execution
        self._market = market
        self._currency = currency
        self._diary = DiaryWriter(journal)

    async def take(
        self, trader: Trader, schedule: SleeveSchedule, turn: SlotRun, snapshot: Snapshot | Decision
    ) -> list[DiaryRow]:
        """Take a turn. In place of a snapshot may come the reason why there is none."""
        rows = [await self._diary.missed(trader, schedule, turn.skipped)] if turn.skipped else []
        if trader.config.stands_aside:
            snapshot = blocked(Cause.STANDING_ASIDE, trader.config.stands_aside)
        if isinstance(snapshot, Decision):
            return [*rows, await self._diary.without_trade(trader, schedule, turn, snapshot, None)]
        try:
            return rows + await self._play(trader, schedule, turn, snapshot)
        except JournalError:
            raise
        except Exception as error:
            # Without a row the slot would stay due, and its model be paid again every second.
            _LOGGER.exception("The turn of %s broke", trader.config.name)
            broke = failed(Cause.INTERNAL_ERROR, type(error).__name__)
            return [*rows, await self._diary.without_trade(trader, schedule, turn, broke, None)]

    async def _play(
        self, trader: Trader, schedule: SleeveSchedule, turn: SlotRun, snapshot: Snapshot
    ) -> list[DiaryRow]:
        rows = []
        context = self.context(trader, schedule, snapshot, turn.slot)
        gaps = snapshot.behind or len(snapshot.quotes) < len(self._market.pairs)
        if trader.book_reader:
            context = await with_books(context, trader.book_reader, self._market.prices)
        decision = _prevented(trader, context) or await trader.decider.decide(context)
        if gaps:
            decision = _with_gaps_named(decision, trader, context)
        if decision.outcome:
            rows.append(await self._diary.without_trade(trader, schedule, turn, decision, context))
        if decision.proposals:
            if first := rows[-1].id if decision.outcome else None:
                # A model that gave no answer is not credited with the trades.
                decision = decision._replace(attempts=[a for a in decision.attempts if not a.cause])
            rows += await self.carry_out(trader, schedule, turn, decision, context, first)
        if trader.strategy.skim:
            await self.skim(trader, schedule.sleeve.name)
        return rows

    def context(
        self, trader: Trader, schedule: SleeveSchedule, snapshot: Snapshot, slot: int | None = None
    ) -> DecisionContext:
        """Gather what a decider may know."""
        if snapshot.behind:
            # A coin without this trader's candles cannot be judged, but one in hand can be sold.
            hidden = _behind(trader, snapshot) - trader.books[schedule.sleeve.name].holdings.keys()
            quotes = {pair: quote for pair, quote in snapshot.quotes.items() if pair not in hidden}
            snapshot = replace(snapshot, quotes=quotes)
        return DecisionContext(
            trader.id,
            snapshot.time if slot is None else slot,
            snapshot,
            schedule.sleeve,
            trader.books[schedule.sleeve.name],
            trader.books.sleeves,
            self._market.mids,
            trader.pairs,
            self._currency,
            trader.strategy.orders,
            trader.strategy.feeds,
            schedule.recent,
            self._journal.state[trader.id],
            trader.strategy.risk,
        )

    async def carry_out(
        self,
        trader: Trader,
        schedule: SleeveSchedule,
        turn: SlotRun,
        decision: Decision,
        context: DecisionContext,
        first: int | None = None,
    ) -> list[DiaryRow]:
        """Check a decision's proposals, and trade those that pass. `first` is a row before."""
        diary, proposals = self._diary, decision.proposals
        async with trader.trading[schedule.sleeve.name]:
            allowed: list[ParentOrder] = []
            try:
                # Numbered under the lock, or a fired stop's later row could be stored before them.
                async with self._journal.lock:
                    rows = [
                        diary.new_row(trader, schedule, turn, decision, context) for _ in proposals
                    ]
                    for proposal, row in zip(proposals, rows, strict=True):
                        row.decision = first or rows[0].id
                        if parent := self._admit(trader, proposal, context, row):
                            allowed.append(parent)
                # One write for all, so that no order can leave before the decision is on disk.
                evidence = () if first else evidence_of(trader, decision, rows[0].id)
                await self._journal.write(*rows, *evidence)
            except BaseException:
                trader.parent_orders = [
                    parent for parent in trader.parent_orders if parent not in allowed
                ]
                raise
            for row in rows:
                diary.announce(trader, row)
            await side_by_side([self._execution.run(trader, parent) for parent in allowed])
        return rows

    async def skim(self, trader: Trader, sleeve: str) -> None:
        """Move the vault's share of a sleeve's banked profit, unless an order is in flight."""
        vault, book = trader.strategy.vault, trader.books[sleeve]
        if vault is None or book.banked <= book.mark or book.holdings.keys() & self._market.stale:
            return
        async with self._journal.lock:
            if trader.working(sleeve):
                return
            share, now = trader.strategy.skim, int(self._journal.clock.now())
            if entry := skim_entry(trader.books, sleeve, vault, share, self._market.mids, now):
                await self._journal.post((trader.books, entry))
                amount = plain(-entry.postings[0].cash)
                data = {"trader": trader.id, "sleeve": sleeve, "amount": amount}
                self._journal.events.emit(Activity("skim", data))

    def _admit(
        self, trader: Trader, proposal: Proposal, context: DecisionContext, row: DiaryRow
    ) -> ParentOrder | None:
        """Fill in a proposal's row, and reserve what it may trade."""
        risk_result = check_proposal(trader, proposal, context)
        row.detail = proposal.detail or row.detail
        row.side, row.pair, row.reason = proposal.side, proposal.pair, proposal.reason
        row.confidence, row.asked, row.allowed = (
            proposal.confidence,
            risk_result.asked,
            risk_result.allowed,
        )
        row.outcome, row.cause, row.message = (
            risk_result.outcome,
            risk_result.cause,
            risk_result.message,
        )
        if risk_result.detail:
            row.detail = {**(row.detail or {}), **risk_result.detail}
        if quote := context.snapshot.quotes.get(proposal.pair):
            row.price = quote.mid
        if trader.strategy.observe_only and not row.outcome and row.origin is Origin.DECISION:
            row.outcome = Outcome.OBSERVED
        if row.outcome:
            return None
        side, pair, style = proposal.side, proposal.pair, context.style
        parent = ParentOrder(row, side, pair, style, risk_result.funds, risk_result.volume)
        trader.parent_orders.append(parent)
        return parent


def _prevented(trader: Trader, context: DecisionContext) -> Decision | None:
    """Return why the decider is not asked, if it is not."""
    if (late := context.snapshot.late) and any(s in late for s in trader.decider.timeframes):
        return failed(Cause.NO_PRICES, "The venue has not served the candle that has just closed.")
    priced, book = context.snapshot.quotes.keys(), context.book
    unpriced = priced.isdisjoint(context.pairs) and priced.isdisjoint(book.holdings)
    if unpriced and (book.cash or book.holdings):
        return failed(Cause.NO_PRICES, "None of its pairs has fresh prices.")
    if denial := cannot_act(trader, context):
        if denial[0] is Cause.EMPTY_SLEEVE and (awaited := _awaited(context)):
            return without_prices(awaited)
        return blocked(*denial)
    return None


def _behind(trader: Trader, snapshot: Snapshot) -> set[Pair]:
    """Return the pairs that lack candles of a size that the trader reads."""
    return {pair for pair, size in snapshot.behind if size in trader.timeframes}


def _with_gaps_named(decision: Decision, trader: Trader, context: DecisionContext) -> Decision:
    """Name the open pairs that the decider could not judge. If it holds one, it has failed."""
    snapshot, traded = context.snapshot, {proposal.pair for proposal in decision.proposals}
    behind, listings = _behind(trader, snapshot), snapshot.listings
    lacking = [*context.unpriced(), *filter(context.position, sorted(behind))]
    unjudged = [p for p in lacking if p not in traded and p in listings and listings[p].trading]
    if not unjudged or decision.cause not in (None, Cause.WARMING_UP):
        return decision
    message = " ".join(
        f"There {'are no current candles' if pair in behind else 'is no current price'} for {pair}."
        for pair in unjudged
    )
    if context.book.holdings.keys().isdisjoint(unjudged):
        return decision._replace(message=f"{decision.message} {message}".strip())
    return decision._replace(outcome=Outcome.FAILED, cause=Cause.NO_PRICES, message=message)


def _awaited(context: DecisionContext) -> list[Pair]:
    """Return the pairs that a sleeve could trade if they had a price."""
    book, listings = context.book, context.snapshot.listings
    return [
        pair
        for pair in context.unpriced()
        if pair in book.holdings
        or book.cash > listings[pair].smallest_cost(context.mids.get(pair, ZERO))
    ]
