"""Hides from a model which coins and which days it is trading, since it may remember them."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
import re

import numpy as np

from ...data.feeds.headlines import COIN_NAMES
from ...model.llm import Question
from ...model.market import Pair, coin_of
from ...model.money import ONE, exact, round_down
from ...model.strategy import Strategy
from ...model.time import DAY
from ..table import Table
from .job import common_currency
from .plan import BacktestPlan
from .tape import ANY_LISTING, Recording

FIRST_PRICE = 100
_DATE = re.compile(r"\b(20\d\d)-(0[1-9]|1[0-2])-([0-3]\d)(T?)")


class NoMask:
    """Leaves everything as it is."""

    def __init__(self, plan: BacktestPlan) -> None:
        self.recordings = plan.recordings
        # By the name that the traders know: the real pair, and what its prices were multiplied by.
        self.real: Mapping[Pair, tuple[Pair, Decimal]] = {}

    def strategy(self, strategy: Strategy) -> Strategy:
        """Return a strategy that trades the pairs of `recordings`."""
        return strategy

    def question(self, question: Question) -> Question:
        """Return a question as a model may see it."""
        return question

    def real_pair(self, pair: Pair) -> Pair:
        """Return the pair behind a name."""
        return self.real.get(pair, (pair, ONE))[0]

    def real_volume(self, pair: Pair, volume: Decimal) -> Decimal:
        """Return how many real coins a volume stands for."""
        return round_down(volume * self.real[pair][1]) if pair in self.real else volume

    def real_price(self, pair: Pair, price: Decimal) -> float:
        """Return the real price that a price stands for."""
        return float(f"{price / self.real[pair][1] if pair in self.real else price:.10g}")


class Mask(NoMask):
    """The whole pipeline trades COIN1, COIN2 and so on, each priced at 100 at the start."""

    def __init__(self, plan: BacktestPlan) -> None:
        self._first_day = plan.start // DAY
        self._currency = common_currency(plan.recordings)
        self._aliases = {
            pair: f"COIN{number}/{self._currency}" for number, pair in enumerate(plan.recordings, 1)
        }
        self.recordings, self.real = {}, {}
        for pair, alias in self._aliases.items():
            self.recordings[alias], factor = _rebased(plan.recordings[pair], plan.start)
            self.real[alias] = pair, factor

    def strategy(self, strategy: Strategy) -> Strategy:
        """Rename the coins that a strategy is narrowed to."""
        named = strategy.pairs_in(self._currency)
        return replace(strategy, pairs=tuple(self._aliases.get(pair, pair) for pair in named))

    def question(self, question: Question) -> Question:
        """Count days from the start, and rename the coins in the strategy's own words."""
        return replace(question, system=self._text(question.system), user=self._text(question.user))

    def _text(self, text: str) -> str:
        for pair, alias in self._aliases.items():
            coin = coin_of(pair)
            name = re.escape(COIN_NAMES[coin]) if coin in COIN_NAMES else "(?!)"
            text = re.sub(rf"\b(?:{re.escape(coin)}|(?i:{name}))\b", coin_of(alias), text)
        return _DATE.sub(self._day, text)

    def _day(self, date: re.Match[str]) -> str:
        year, month, day = map(int, date.groups()[:3])
        number = int(datetime(year, month, 1, tzinfo=UTC).timestamp()) // DAY + day
        return f"day {number - self._first_day}{date[4] and ' '}"


def _rebased(recording: Recording, start: int) -> tuple[Recording, Decimal]:
    """Scale by what was known at the start, or the scale itself would tell of the future."""
    factor = FIRST_PRICE / recording.table.between(0, start).candle(-1).close
    # The same money is traded, because rules judge a market's depth by it.
    scale = np.array([[factor]] * 4 + [[1 / factor]])
    table, *older = (
        Table(table.interval, table.times, table.values * scale)
        for table in (recording.table, *recording.older)
    )
    least = recording.listing.min_volume / exact(factor)
    listing = ANY_LISTING._replace(min_volume=least, min_cost=recording.listing.min_cost)
    return Recording(table, listing, older), exact(factor)
