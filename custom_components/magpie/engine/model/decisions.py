"""The port to deciders: what they are shown, and what they may say."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

from .candles import Formula
from .json import Json
from .ledger import SleeveBook
from .llm import Answer, Attempt, Fallback, Model, Models
from .market import Mids, Pair, Snapshot
from .money import ONE, ZERO
from .orders import OrderStyle, Side
from .outcomes import Cause, Outcome
from .policy import NO_POLICY, Policy
from .records import DiaryRow, Note, State
from .state import Memory
from .status import SleeveStatus
from .time import Cadence

# The key in a row's detail that says which fallback decided, and why.
FALLBACK = "fallback"


@dataclass(frozen=True, slots=True)
class Sleeve:
    """A sub-book's terms. With no cadence it is due once after each funding."""

    name: str
    share: Decimal
    cadence: Cadence | None
    horizon: int
    mandate: str = ""
    deep: bool = False

    def model_in(self, models: Models) -> Model:
        """Return the one of a trader's models that it asks."""
        return models.deep if self.deep else models.fast


@dataclass(slots=True)
class DecisionContext:
    """All that a decider may know. Never changed once made.

    `pairs` may be bought; whatever is held may be sold. `books` has all the trader's sleeves.
    `memory` is the trader's stored state, and `recent` the sleeve's last rows, oldest first.
    Only a decider that `writes_orders` gets a `status`, and not on an invented market.
    """

    trader: str
    slot: int
    snapshot: Snapshot
    sleeve: Sleeve
    book: SleeveBook
    books: Mapping[str, SleeveBook]
    mids: Mids
    pairs: Sequence[Pair]
    currency: str
    style: OrderStyle
    feeds: Sequence[str]
    recent: Sequence[DiaryRow]
    memory: Memory
    risk: Policy = NO_POLICY
    # Whether the owner has paused buying.
    paused: bool = False
    # Whether its orders are only recorded and graded.
    observing: bool = False
    status: SleeveStatus | None = None

    def position(self, pair: Pair) -> Decimal:
        """Return how much of a pair the sleeve could sell now. Dust counts as nothing."""
        if (holding := self.book.holdings.get(pair)) is None:
            return ZERO
        quote = self.snapshot.quotes.get(pair)
        if quote and self.snapshot.listings[pair].accepts(holding.volume, quote.bid):
            return holding.volume
        return ZERO

    def unpriced(self) -> list[Pair]:
        """Return the pairs without a price that it holds, or might buy once they have one."""
        quotes, listings = self.snapshot.quotes, self.snapshot.listings
        if quotes.keys() >= {*self.pairs, *self.book.holdings}:
            return []
        awaited = [
            pair
            for pair in self.pairs
            if pair not in quotes and pair in listings and listings[pair].status != "delisted"
        ]
        for pair, holding in self.book.holdings.items():
            if pair not in quotes and pair not in awaited:
                listing, mid = listings.get(pair), self.mids.get(pair)
                if not (listing and mid) or listing.accepts(holding.volume, mid):
                    awaited.append(pair)
        return awaited

    def priced_equity(self) -> Decimal:
        """Return the worth of all the trader's sleeves, leaving out coins that have no price."""
        books, mids = self.books.values(), self.mids
        coins = (held.volume * mids.get(p, 0) for b in books for p, held in b.holdings.items())
        return sum((*coins, *(book.cash for book in books)), ZERO)

    def smallest_buy(self, pair: Pair) -> Decimal:
        """Return what the smallest order in a pair that has a price costs, fee included."""
        snapshot = self.snapshot
        fee = self.style.worst_fee(snapshot.fees)
        return snapshot.listings[pair].smallest_cost(snapshot.quotes[pair].ask) * (1 + fee)

    def share_of_cash(self, funds: Decimal) -> Decimal:
        """Return the fraction with which a buy asks for an amount, or for all that there is."""
        return funds / self.book.cash if funds < self.book.cash else ONE


class Proposal(NamedTuple):
    """A trade that a decider wants: a fraction of the slot's opening cash, or of a holding.

    `stop` and `target` are the distances it would like them at, as fractions of the price, and
    `exit_plan` says in words when it means to sell. `vetoed` is the objection of a decider's own
    veto, which blocks a buy. `detail` replaces the decision's.
    """

    side: Side
    pair: Pair
    fraction: Decimal
    reason: str
    confidence: float | None = None
    stop: Decimal | None = None
    vetoed: str | None = None
    detail: Mapping[str, Any] | None = None
    target: Decimal | None = None
    exit_plan: str = ""


class Decision(NamedTuple):
    """A decider's word on one slot. Without proposals, `outcome` says why there are none.

    With both, the outcome gets a row ahead of the trades: a part of the decider failed or held.
    `detail` is JSON for the diary, and `records` are stored together with the first row.
    `model` is given where the model to name is not that of the last attempt.
    """

    outcome: Outcome | None
    proposals: Sequence[Proposal] = ()
    reason: str = ""
    confidence: float | None = None
    cause: Cause | None = None
    message: str = ""
    attempts: Sequence[Attempt] = ()
    retry_after: float | None = None
    detail: Mapping[str, Any] | None = None
    records: Sequence[State | Note] = ()
    model: str | None = None

    @property
    def decided_by(self) -> str | None:
        """The model that answered or failed, if one was asked."""
        return (self.model or self.attempts[-1].model) if self.attempts else None

    def by_fallback(self, fallback: Fallback | None) -> Decision:
        """Return it with the fallback that answered, if one did, in the detail of every row."""
        if fallback is None:
            return self
        noted = {FALLBACK: fallback._asdict()}
        proposals = [
            each._replace(detail={**each.detail, **noted}) if each.detail else each
            for each in self.proposals
        ]
        return self._replace(proposals=proposals, detail={**(self.detail or {}), **noted})


def is_right(call: Side | float, move: float) -> bool:
    """Say whether a price moved the way of a buy, a sale or an expected return.

    Fees do not count, and standing still is not right.
    """
    expected = (1 if call is Side.BUY else -1) if isinstance(call, Side) else call
    return expected * move > 0


def hold(reason: str, confidence: float | None = None) -> Decision:
    """Choose to wait."""
    return Decision(Outcome.HELD, (), reason, confidence)


def propose(*proposals: Proposal) -> Decision:
    """Ask for one or more trades."""
    return Decision(None, proposals)


def blocked(cause: Cause, message: str = "") -> Decision:
    """Be prevented from deciding."""
    return Decision(Outcome.BLOCKED, cause=cause, message=message)


def failed(cause: Cause, message: str = "") -> Decision:
    """Be unable to decide."""
    return Decision(Outcome.FAILED, cause=cause, message=message)


def without_prices(pairs: Iterable[Pair]) -> Decision:
    """Be unable to decide because some pairs have no price."""
    return failed(Cause.NO_PRICES, f"There is no current price for {', '.join(pairs)}.")


def answered(decision: Decision, answer: Answer) -> Decision:
    """Credit a decision to the answer that it was made from."""
    credited = decision._replace(attempts=answer.attempts, model=answer.model)
    return credited.by_fallback(answer.fallback)


def unanswered(answer: Answer) -> Decision:
    """Be unable to decide because the model gave no usable answer."""
    return failed(answer.cause or Cause.MALFORMED, answer.message)._replace(
        attempts=answer.attempts, retry_after=answer.retry_after, model=answer.model
    )


class Signal(NamedTuple):
    """A column over a pair's candles of one size."""

    timeframe: int
    formula: Formula


class Decider(ABC):
    """A model or a rule that is asked at each slot. It declares the data that it reads."""

    __slots__ = ()

    # Whether `order_books` names any, which a recording cannot give it.
    reads_order_books: ClassVar[bool] = False
    # Whether a rule with a `signal` stores what it has proposed, and so does not propose it again.
    remembers: ClassVar[bool] = False
    # Whether it sizes its orders and plans their exits from a prompt. It is told its limits, gets
    # one order for a pair, and its buys wait for its sales and take a fraction of the cash then.
    writes_orders: ClassVar[bool] = False

    @property
    @abstractmethod
    def label(self) -> str:
        """The model or rule, as the leaderboard names it."""

    @property
    def timeframes(self) -> Collection[int]:
        """The candle sizes, in seconds, that its snapshots must hold."""
        return ()

    @property
    def settled_after(self) -> int:
        """With this many candles, its `signal` is what it would be with all earlier ones."""
        return 0

    def order_books(self, context: DecisionContext) -> Sequence[Pair]:
        """Return the pairs whose order books its snapshot must hold."""
        return ()

    def signal(self, *, held: bool) -> Signal | None:
        """Return the one column that it reads of a pair, if it goes by nothing else but its books.

        It must decide the same for as long as both stay the same, and give one and the same hold
        whenever the column is False for every pair. A replay skips those slots.
        """
        return None

    @abstractmethod
    async def decide(self, context: DecisionContext) -> Decision:
        """Decide, changing nothing."""

    def view(self, memory: Memory) -> Json:
        """Return what it adds to its trader in the portfolio's state."""
        return {}

    def forecast_view(self, memory: Memory, pair: Pair) -> Json | None:
        """Return what it expects of a pair, if it makes forecasts."""
        return None


@dataclass(frozen=True, slots=True)
class Fault(Decider):
    """Fails every slot and says why, while the other traders and the stops carry on."""

    name: str
    cause: Cause
    message: str

    @property
    def label(self) -> str:
        """The model or rule that could not be set up."""
        return self.name

    async def decide(self, context: DecisionContext) -> Decision:
        """Fail."""
        return failed(self.cause, self.message)
