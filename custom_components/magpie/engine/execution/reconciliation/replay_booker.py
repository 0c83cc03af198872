"""Books a replay's plan, with each cash flow valued at the prices of its time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Self

from ...accounting.entries import fill_entry
from ...accounting.funding import Funding, Moment
from ...accounting.journal import JournalWriter, Transaction
from ...accounting.trader import Role, Trader
from ...accounting.valuation import Valuer
from ...data.market import Market
from ...data.universe import Universe
from ...model.account import VenueOrder
from ...model.errors import RefusalError
from ...model.ledger import Entry
from ...model.market import Mids, Pair
from ...model.money import CENT, ZERO, exact, plain, round_down
from ...model.orders import Fill, Order, OrderType, Side
from ...model.time import Clock
from ...risk.exits import ExitPlan
from ..booking import as_funding
from ..events import REPLAYED, OrderDiary, OrderReplayed
from ..exit_plans import ExitPlans, Position, home_of
from ..stops import StopBook
from .replay import ReplayPlan, Step
from .statement import Amounts

# A venue serves only its latest candles. Kraken serves 720.
_CANDLES_SERVED = 700


class ReplayBooker:
    """Books a replay's plan."""

    def __init__(
        self,
        traders: Sequence[Trader],
        currency: str,
        funding: Funding,
        valuer: Valuer,
        plans: ExitPlans,
        stops: StopBook,
        diary: OrderDiary,
        universe: Universe,
        market: Market,
        journal: JournalWriter,
        clock: Clock,
    ) -> None:
        """Take the traders, the brain first."""
        self._traders = traders
        self._currency = currency
        self._funding = funding
        self._valuer = valuer
        self._plans = plans
        self._stops = stops
        self._diary = diary
        self._universe = universe
        self._market = market
        self._journal = journal
        self._clock = clock
        self._brain = traders[0]

    async def book(self, plan: ReplayPlan, confirmed: Amounts) -> None:
        """Book a plan. Cut short anywhere, it leaves books from which a new plan finishes it."""
        currency, journal, funding = self._currency, self._journal, self._funding
        for asset, amount in confirmed.items():
            if not 0 <= amount <= (most := plan.most(asset, currency)):
                raise RefusalError("more_than_possible", asset=asset, most=plain(most))
        past = PastPrices()
        if times := [*filter(None, [plan.start]), *(flow.time for flow in plan.flows)]:
            past = await PastPrices.read(
                self._market, (step.order for step in plan.steps), min(times), self._clock.now()
            )
        if plan.start:
            await self._invest_hodler(Moment(plan.start, past.at(plan.start)))
        booked = 0
        for flow in plan.flows:
            await self._book_steps(plan.steps[booked : flow.steps_before])
            booked, mids = flow.steps_before, past.at(flow.time)
            then = Moment(flow.time, mids, _gained_since(flow.time, plan.booked, mids))
            if flow.cash > 0:
                await funding.pay_in(flow.cash, [flow.owner.record], flow.shares, then)
                await self._invest_hodler(then)
            else:
                await funding.pay_out(-flow.cash, flow.coins, [flow.owner.record], then)
        await self._book_steps(plan.steps[booked:])
        if plan.start:
            await self._valuer.restart_arms(self._market.mids)
        await journal.write(plan.owner.record)
        await self._book_corrections(plan, confirmed)

    async def _book_corrections(self, plan: ReplayPlan, confirmed: Amounts) -> None:
        """Book the releases and top-ups of which only the owner knows."""
        currency, owner = self._currency, plan.owner
        changes = {
            asset: amount - plan.holdings.get(asset, 0) for asset, amount in confirmed.items()
        }
        if less := {asset: -change for asset, change in changes.items() if change < 0}:
            owner, cash = owner.moved(less.items()), less.pop(currency, ZERO)
            coins = {f"{coin}/{currency}": volume for coin, volume in less.items()}
            await self._funding.pay_out(cash, coins, [owner.record])
        if (more := changes.get(currency, ZERO)) > 0:
            await self._funding.pay_in(more, [owner.moved([(currency, -more)]).record])

    async def _invest_hodler(self, then: Moment) -> None:
        """Have the hodler spend its cash when it got it, or it would lag the brain unfairly."""
        fee = self._market.prices.fees.taker
        hodler = next(t for t in self._traders if t.config.role is Role.HODLER)
        books, (sleeve,) = hodler.books, hodler.strategy.shares
        pairs = [pair for pair in self._universe.pairs_of(hodler) if pair in then.mids]
        async with self._journal.transaction() as transaction:
            if hodler.parent_orders or books.cash < CENT or not pairs:
                return
            cost, first = round_down(books.cash / len(pairs) / (1 + fee)), not books.volumes
            for pair in pairs:
                price = then.mids[pair]
                fill = Fill(round_down(cost / price), cost, round_down(cost * fee))
                terms = (
                    hodler.id,
                    sleeve,
                    pair,
                    Side.BUY,
                    OrderType.MARKET,
                    fill.volume,
                    price,
                    then.time,
                )
                order = Order("", *terms, fill=fill)
                entry = fill_entry(books, order, then.time, REPLAYED)._replace(ref=None)
                row = self._diary.row_for(OrderReplayed(order, then.time, books.funded_at))
                entry = entry if first else as_funding(books, entry, then.mids)
                await transaction.post((books, entry), also=(row,))
                self._diary.note(row)

    async def _book_steps(self, steps: Sequence[Step]) -> None:
        async with self._journal.transaction() as transaction:
            for order, entries in steps:
                await self._book_step(transaction, order, entries)

    async def _book_step(
        self, transaction: Transaction, order: Order, entries: Sequence[Entry]
    ) -> None:
        journal, brain, plans = self._journal, self._brain, self._plans
        for cover in entries[:-1]:
            await transaction.post((brain.books, cover))
        changed = self._exits_after(order) if entries or not order.final else {}
        exits = plans.record(brain, changed)
        if entries:
            row = self._diary.row_for(OrderReplayed(order, entries[-1].time))
            booked = order._replace(row_id=row.id)
            await transaction.post((brain.books, entries[-1]), also=(booked, row, *exits))
            self._diary.note(row)
            self._universe.apply()
        else:
            await journal.write(order, *exits)
        plans.of(brain).update(changed)
        if not order.final:
            self._stops.adopt(brain, order)

    def _exits_after(self, order: Order) -> dict[Position, ExitPlan]:
        """Bring a position's exits along, or the backup's would sell what was bought since."""
        brain, plans = self._brain, self._plans
        position = home_of(brain, order.sleeve, order.pair)
        exits = plans.of(brain).get(position, ExitPlan())
        if not order.final:
            return {position: exits._replace(level=order.price, cancelled=False)}
        if order.side is Side.BUY:
            listing = self._market.listings.get(order.pair)
            return {Position(order.sleeve, order.pair): plans.carried_over(brain, order, listing)}
        # The venue does not know why it was sold. A gain may have been the partial take-profit.
        holding = brain.books[order.sleeve].holdings[order.pair]
        gained = order.fill.price * holding.volume > holding.cost
        return {position: exits._replace(profit_taken=True)} if gained else {}


class PastPrices:
    """Each pair's known prices, by time."""

    def __init__(self) -> None:
        self._known: defaultdict[Pair, dict[float, Decimal]] = defaultdict(dict)

    @classmethod
    async def read(cls, market: Market, orders: Iterable[Order], since: float, now: float) -> Self:
        """Gather the finest candles that reach back, the fills and the present prices.

        Raises VenueError.
        """
        self = cls()
        for order in orders:
            if order.fill.volume:
                self._known[order.pair][order.closed_at or order.placed_at] = order.fill.price
        for pair, mid in market.mids.items():
            self._known[pair][now] = mid
        sizes = market.prices.timeframes
        size = min((s for s in sizes if s * _CANDLES_SERVED > now - since), default=max(sizes))
        listings = await market.prices.listings()
        for pair in self._known.keys() & listings.keys():
            for candle in await market.prices.candles(pair, size, int(since) - size):
                if candle.open > 0:
                    self._known[pair].setdefault(candle.time, exact(candle.open))
        return self

    def at(self, time: float) -> Mids:
        """Return each pair's price that is nearest in time."""
        return {
            pair: known[min(known, key=lambda moment: abs(moment - time))]
            for pair, known in self._known.items()
        }


def _gained_since(time: int, orders: Sequence[VenueOrder], mids: Mids) -> Decimal:
    """Return what the fills after a time add to the equity, at the prices of that time."""
    gained = ZERO
    for order in orders:
        volume, cost, fee = order.report.fill
        if int(order.report.closed_at or 0) > time and (mid := mids.get(order.pair or "")):
            over = cost - volume * mid
            gained += (over if order.side is Side.SELL else -over) - fee
    return gained
