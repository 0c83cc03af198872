"""One sleeve's turn: decide, check, execute, skim. Whatever happens, it leaves a row."""

from dataclasses import replace
import logging

from ...books.trades import skim_entry
from ...core.decisions import Decision, Proposal, Situation, blocked, failed, without_prices
from ...core.errors import JournalError
from ...core.events import Activity
from ...core.market import Pair, Snapshot
from ...core.money import ZERO, plain
from ...core.outcomes import Cause, Origin, Outcome
from ...core.records import Row
from ...core.tasks import side_by_side
from ...market.market import Market
from ..execution.checks import cannot_act, rule_on
from ..execution.executor import Executor
from ..state.desk import Desk, Turn
from ..state.keeper import Keeper
from ..state.order_books import with_books
from ..state.ticket import Ticket
from ..state.trader import Trader
from .diarist import Diarist, evidence_of

_LOGGER = logging.getLogger(__name__)


class Slots:
    """Runs turns. The same code serves live trading, paper, arms and backtests."""

    def __init__(self, keeper: Keeper, executor: Executor, market: Market, currency: str) -> None:
        self._keeper = keeper
        self._executor = executor
        self._market = market
        self._currency = currency
        self._diarist = Diarist(keeper)

    async def take(
        self, trader: Trader, desk: Desk, turn: Turn, snapshot: Snapshot | Decision
    ) -> list[Row]:
        """Take a turn. In place of a snapshot may come the reason why there is none."""
        rows = [await self._diarist.missed(trader, desk, turn.skipped)] if turn.skipped else []
        if trader.entrant.stands_aside:
            snapshot = blocked(Cause.STANDING_ASIDE, trader.entrant.stands_aside)
        if isinstance(snapshot, Decision):
            return [*rows, await self._diarist.without_trade(trader, desk, turn, snapshot, None)]
        try:
            return rows + await self._play(trader, desk, turn, snapshot)
        except JournalError:
            raise
        except Exception as error:
            # Without a row the slot would stay due, and its model be paid again every second.
            _LOGGER.exception("The turn of %s broke", trader.entrant.name)
            broke = failed(Cause.INTERNAL_ERROR, type(error).__name__)
            return [*rows, await self._diarist.without_trade(trader, desk, turn, broke, None)]

    async def _play(self, trader: Trader, desk: Desk, turn: Turn, snapshot: Snapshot) -> list[Row]:
        rows = []
        situation = self.situation(trader, desk, snapshot, turn.slot)
        gaps = snapshot.behind or len(snapshot.quotes) < len(self._market.pairs)
        if trader.book_reader:
            situation = await with_books(situation, trader.book_reader, self._market.prices)
        decision = _prevented(trader, situation) or await trader.decider.decide(situation)
        if gaps:
            decision = _with_gaps_named(decision, trader, situation)
        if decision.outcome:
            rows.append(await self._diarist.without_trade(trader, desk, turn, decision, situation))
        if decision.proposals:
            if first := rows[-1].id if decision.outcome else None:
                # A model that gave no answer is not credited with the trades.
                decision = decision._replace(attempts=[a for a in decision.attempts if not a.cause])
            rows += await self.carry_out(trader, desk, turn, decision, situation, first)
        if trader.strategy.skim:
            await self.skim(trader, desk.sleeve.name)
        return rows

    def situation(
        self, trader: Trader, desk: Desk, snapshot: Snapshot, slot: int | None = None
    ) -> Situation:
        """Gather what a decider may know."""
        if snapshot.behind:
            # A coin without this trader's candles cannot be judged, but one in hand can be sold.
            hidden = _behind(trader, snapshot) - trader.books[desk.sleeve.name].holdings.keys()
            quotes = {pair: quote for pair, quote in snapshot.quotes.items() if pair not in hidden}
            snapshot = replace(snapshot, quotes=quotes)
        return Situation(
            trader.id,
            snapshot.time if slot is None else slot,
            snapshot,
            desk.sleeve,
            trader.books[desk.sleeve.name],
            trader.books.sleeves,
            self._market.mids,
            trader.pairs,
            self._currency,
            trader.strategy.orders,
            trader.strategy.feeds,
            desk.recent,
            self._keeper.state[trader.id],
            trader.strategy.risk,
        )

    async def carry_out(
        self,
        trader: Trader,
        desk: Desk,
        turn: Turn,
        decision: Decision,
        situation: Situation,
        first: int | None = None,
    ) -> list[Row]:
        """Check a decision's proposals, and trade those that pass. `first` is a row before."""
        diarist, proposals = self._diarist, decision.proposals
        async with trader.trading[desk.sleeve.name]:
            allowed: list[Ticket] = []
            try:
                # Numbered under the lock, or a fired stop's later row could be stored before them.
                async with self._keeper.lock:
                    rows = [
                        diarist.new_row(trader, desk, turn, decision, situation) for _ in proposals
                    ]
                    for proposal, row in zip(proposals, rows, strict=True):
                        row.decision = first or rows[0].id
                        if ticket := self._admit(trader, proposal, situation, row):
                            allowed.append(ticket)
                # One write for all, so that no order can leave before the decision is on disk.
                evidence = () if first else evidence_of(trader, decision, rows[0].id)
                await self._keeper.write(*rows, *evidence)
            except BaseException:
                trader.tickets = [ticket for ticket in trader.tickets if ticket not in allowed]
                raise
            for row in rows:
                diarist.announce(trader, row)
            await side_by_side([self._executor.run(trader, ticket) for ticket in allowed])
        return rows

    async def skim(self, trader: Trader, sleeve: str) -> None:
        """Move the vault's share of a sleeve's banked profit, unless an order is in flight."""
        vault, book = trader.strategy.vault, trader.books[sleeve]
        if vault is None or book.banked <= book.mark or book.holdings.keys() & self._market.stale:
            return
        async with self._keeper.lock:
            if trader.working(sleeve):
                return
            share, now = trader.strategy.skim, int(self._keeper.clock.now())
            if entry := skim_entry(trader.books, sleeve, vault, share, self._market.mids, now):
                await self._keeper.post((trader.books, entry))
                amount = plain(-entry.postings[0].cash)
                data = {"trader": trader.id, "sleeve": sleeve, "amount": amount}
                self._keeper.events.emit(Activity("skim", data))

    def _admit(
        self, trader: Trader, proposal: Proposal, situation: Situation, row: Row
    ) -> Ticket | None:
        """Fill in a proposal's row, and reserve what it may trade."""
        ruling = rule_on(trader, proposal, situation)
        row.detail = proposal.detail or row.detail
        row.side, row.pair, row.reason = proposal.side, proposal.pair, proposal.reason
        row.confidence, row.asked, row.allowed = proposal.confidence, ruling.asked, ruling.allowed
        row.outcome, row.cause, row.message = ruling.outcome, ruling.cause, ruling.message
        if ruling.detail:
            row.detail = {**(row.detail or {}), **ruling.detail}
        if quote := situation.snapshot.quotes.get(proposal.pair):
            row.price = quote.mid
        if trader.strategy.observe_only and not row.outcome and row.origin is Origin.DECISION:
            row.outcome = Outcome.OBSERVED
        if row.outcome:
            return None
        side, pair, style = proposal.side, proposal.pair, situation.style
        ticket = Ticket(row, side, pair, style, ruling.funds, ruling.volume)
        trader.tickets.append(ticket)
        return ticket


def _prevented(trader: Trader, situation: Situation) -> Decision | None:
    """Return why the decider is not asked, if it is not."""
    if (late := situation.snapshot.late) and any(s in late for s in trader.decider.timeframes):
        return failed(Cause.NO_PRICES, "The venue has not served the candle that has just closed.")
    priced, book = situation.snapshot.quotes.keys(), situation.book
    unpriced = priced.isdisjoint(situation.pairs) and priced.isdisjoint(book.holdings)
    if unpriced and (book.cash or book.holdings):
        return failed(Cause.NO_PRICES, "None of its pairs has fresh prices.")
    if obstacle := cannot_act(trader, situation):
        if obstacle[0] is Cause.EMPTY_SLEEVE and (awaited := _awaited(situation)):
            return without_prices(awaited)
        return blocked(*obstacle)
    return None


def _behind(trader: Trader, snapshot: Snapshot) -> set[Pair]:
    """Return the pairs that lack candles of a size that the trader reads."""
    return {pair for pair, size in snapshot.behind if size in trader.timeframes}


def _with_gaps_named(decision: Decision, trader: Trader, situation: Situation) -> Decision:
    """Name the open pairs that the decider could not judge. If it holds one, it has failed."""
    snapshot, traded = situation.snapshot, {proposal.pair for proposal in decision.proposals}
    behind, listings = _behind(trader, snapshot), snapshot.listings
    lacking = [*situation.unpriced(), *filter(situation.position, sorted(behind))]
    unjudged = [p for p in lacking if p not in traded and p in listings and listings[p].trading]
    if not unjudged or decision.cause not in (None, Cause.WARMING_UP):
        return decision
    message = " ".join(
        f"There {'are no current candles' if pair in behind else 'is no current price'} for {pair}."
        for pair in unjudged
    )
    if situation.book.holdings.keys().isdisjoint(unjudged):
        return decision._replace(message=f"{decision.message} {message}".strip())
    return decision._replace(outcome=Outcome.FAILED, cause=Cause.NO_PRICES, message=message)


def _awaited(situation: Situation) -> list[Pair]:
    """Return the pairs that a sleeve could trade if they had a price."""
    book, listings = situation.book, situation.snapshot.listings
    return [
        pair
        for pair in situation.unpriced()
        if pair in book.holdings
        or book.cash > listings[pair].smallest_cost(situation.mids.get(pair, ZERO))
    ]
