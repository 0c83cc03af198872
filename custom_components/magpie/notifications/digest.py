"""The digest: how the portfolio stands and what it did, in plain English. Bad news comes first."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from ..coordinator import PublishedState
from ..engine.analytics.diary import row_view
from ..engine.analytics.state import trader_names
from ..engine.analytics.views import CoinView, PortfolioState, TraderView
from ..engine.model.errors import JournalError
from ..engine.model.market import coin_of
from ..engine.model.money import plain
from ..engine.model.outcomes import Outcome
from ..engine.strategies.lessons import LESSONS
from ..runtime import Runtime
from .message import Message
from .news import cause_in_words, row_message
from .period import MAX_TRADES, DigestPeriod, OutcomeCounts, period_since
from .text import cash, counted, local, quoted, spoken

# Items in a list and characters in a quotation, from the full digest to the tightest.
_SIZES = ((MAX_TRADES, 500), (8, 160), (5, 120), (3, 90), (2, 60), (1, 40))
_TROUBLE = {
    Outcome.FAILED: ("Could not act", "time"),
    Outcome.MISSED: ("Missed", "slot"),
    Outcome.REJECTED: ("Rejected", "proposal"),
    Outcome.UNFILLED: ("Did not fill", "order"),
    Outcome.BLOCKED: ("Blocked", "time"),
}


async def async_digest(runtime: Runtime, start: float) -> Message:
    """Write the digest of the time since `start`."""
    portfolio = runtime.portfolio
    # A clock that was ahead has left rows of a time that has not come.
    end = int(portfolio.clock.now()) + 1
    try:
        period = await runtime.database.read(period_since, portfolio.brain.id, int(start), end)
    except JournalError:
        period = None
    runtime.coordinator.publish()
    digest = _Digest(runtime.coordinator.data, trader_names(portfolio.state), period, start)
    return Message("Digest", digest.brief(), ["\n".join(digest.lines(*size)) for size in _SIZES])


@dataclass(frozen=True, slots=True)
class _Digest:
    state: PublishedState
    names: dict[str, str]
    period: DigestPeriod | None
    start: float

    @property
    def portfolio(self) -> PortfolioState:
        return self.state.portfolio

    @property
    def brain(self) -> TraderView:
        return self.portfolio.brain

    def brief(self) -> str:
        period, gap = self.period, self.brain.vs_hodl_pct
        alerts = ["HALTED"] if self.portfolio.halted else []
        if problems := self.state.alarms:
            alerts.append(counted(len(problems), "problem"))
        if period is None:
            alerts.append("diary unreadable")
        else:
            lost = (Outcome.FAILED, Outcome.MISSED)
            alerts += [f"{number} {word}" for word in lost if (number := period.count(word))]
            alerts.append(counted(period.count(Outcome.TRADED), "trade"))
        stale = " (old prices)" if self.brain.stale else ""
        return (
            f"{', '.join(alerts)}. Equity {self._cash(self.brain.equity)}{stale},"
            f" today {self._cash(self.portfolio.profit_today, '+')},"
            f" vs hodl {'unknown' if gap is None else f'{gap:+z.2f} pts'}."
        )

    def lines(self, items: int, quote: int) -> Iterator[str]:
        yield self._standing()
        if self.portfolio.halted:
            yield "Trading is halted."
        yield from _section("Open problems", self._problems(), items)
        if (period := self.period) is None:
            yield "\nThe diary could not be read, so trades and failures are unknown."
        else:
            yield f"\n{self._activity(period)}"
            yield from (
                f"- {self._trouble(tally)}"
                for outcome in _TROUBLE
                for tally in period.tallies
                if tally.outcome is outcome
            )
            currency = self.portfolio.currency
            trades = [
                row_message(row_view(row, self.names), currency, quote).text
                for row in reversed(period.trades)
            ]
            yield from _section("Trades, newest first", trades, items, period.count(Outcome.TRADED))
        yield from _section("Positions", list(map(self._position, self.portfolio.holdings)), items)
        yield f"\nCash: {self._cash(self.brain.cash)}."
        if period:
            yield from _section("Learned or adjusted", self._learned(period, quote), items)

    def _cash(self, amount: Decimal | None, sign: str = "") -> str:
        return cash(amount, self.portfolio.currency, sign)

    def _standing(self) -> str:
        gap = self.brain.vs_hodl_pct
        if gap is None:
            race = "The gap to the hodler is unknown."
        elif round(gap, 2):
            side = "ahead of" if gap > 0 else "behind"
            race = f"It is {abs(gap):.2f} percentage points {side} the hodler."
        else:
            race = "It is level with the hodler."
        stale = ", at prices that are out of date" if self.brain.stale else ""
        return (
            f"Equity is {self._cash(self.brain.equity)}{stale}."
            f" Today's result is {self._cash(self.portfolio.profit_today, '+')}. {race}"
        )

    def _problems(self) -> list[str]:
        prefix = f"{self.state.name}: "
        titles = (problem.title.removeprefix(prefix) for problem in self.state.alarms)
        arms = (
            f"the arm {arm.name} cannot act ({spoken(arm.status_reason)})"
            for arm in self.portfolio.traders[1:]
            if arm.status.failing and arm.status_reason
        )
        return [f"{quoted(line[:1].upper() + line[1:], 120)}." for line in (*titles, *arms)]

    def _activity(self, period: DigestPeriod) -> str:
        since = f"Since {local(self.start)}"
        waiting = any(sleeve.working for sleeve in self.brain.sleeves)
        pending = " An order has not been settled yet." if waiting else ""
        if not period.tallies:
            return f"{since} no decision was completed.{pending}"
        done = [f"made {counted(period.count(Outcome.TRADED), 'trade')}"]
        for outcome, verb in ((Outcome.HELD, "chose to wait"), (Outcome.OBSERVED, "only observed")):
            if number := period.count(outcome):
                done.append(f"{verb} {counted(number, 'time')}")
        return f"{since} it {' and '.join(done)}.{pending}"

    def _trouble(self, tally: OutcomeCounts) -> str:
        verb, noun = _TROUBLE[tally.outcome]
        # A run of missed or halted slots is one row, which may reach back further.
        earlier = f", counted from {local(tally.first)}" if tally.first < int(self.start) else ""
        why = f": {cause_in_words(tally.cause)}" if tally.cause else ""
        return f"{verb} {counted(tally.number, noun)}{earlier}{why}."

    def _position(self, coin: CoinView) -> str:
        held = f"{plain(coin.volume)} {coin_of(coin.pair)}"
        if coin.value is None:
            return f"{held}, value unknown."
        gain = self._cash(coin.value - coin.cost, "+")
        stale = " at an old price" if coin.stale else ""
        return f"{held}, worth {self._cash(coin.value)}{stale} ({gain})."

    def _learned(self, period: DigestPeriod, quote: int) -> list[str]:
        lines = []
        for note in sorted(period.learned, key=lambda n: (n.subject != self.brain.id, -n.time)):
            who = "" if note.subject == self.brain.id else f"{self.names[note.subject]} (arm): "
            text = quoted(note.data["text"], quote)
            lines.append(f'{who}New lessons: "{text}"' if note.kind == LESSONS.name else who + text)
        return lines


def _section(title: str, lines: list[str], items: int, total: int = 0) -> Iterator[str]:
    if lines:
        yield f"\n{title}:"
        yield from (f"- {line}" for line in lines[:items])
        if (left := max(total, len(lines)) - items) > 0:
            yield f"- And {left} more."
