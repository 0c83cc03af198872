"""The stand-ins' prices and answers without the HTTP around them, so that years pass quickly."""

from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
import json
from typing import Any

from custom_components.magpie.engine.adapters.llm.wire import Completion
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.llm import Question
from custom_components.magpie.engine.model.market import (
    KRAKEN_ENTRY_FEES,
    Level,
    Listing,
    OrderBook,
    Pair,
    Quote,
    coin_of,
)
from custom_components.magpie.engine.model.money import exact
from custom_components.magpie.engine.model.time import DAY, HOUR, Clock
from tests.standins import lifelike
from tests.standins.models import chat_reply

CENT = Decimal("0.01")


# Each day's ranking reads the same months of candles again.
@lru_cache(maxsize=50_000)
def _candle(pair: Pair, time: int, timeframe: int) -> Candle:
    return Candle(*lifelike.candle(coin_of(pair), time, timeframe))


class Tape:
    """The prices that the Kraken stand-in serves."""

    fees = KRAKEN_ENTRY_FEES
    timeframes = (HOUR, 4 * HOUR, DAY)

    def __init__(self, pairs: Collection[Pair], clock: Clock) -> None:
        self._clock = clock
        self._listings = dict.fromkeys(
            pairs, Listing(CENT, Decimal("1e-8"), Decimal(0), 400 * CENT)
        )

    async def listings(self) -> Mapping[Pair, Listing]:
        """Return the pairs."""
        return self._listings

    async def quotes(self, pairs: Collection[Pair]) -> Mapping[Pair, Quote]:
        """Return the present prices."""
        prices = {pair: self.next_price(pair) for pair in pairs if pair in self._listings}
        return {pair: Quote(price, price + CENT, price) for pair, price in prices.items()}

    def next_price(self, pair: Pair) -> Decimal:
        """Return the present price."""
        return exact(lifelike.price(coin_of(pair), self._clock.now()))

    async def candles(self, pair: Pair, timeframe: int, since: int) -> Sequence[Candle]:
        """Return finished candles."""
        times = range(since, int(self._clock.now()) - timeframe + 1, timeframe)
        return [_candle(pair, time, timeframe) for time in times]

    async def order_book(self, pair: Pair) -> OrderBook:
        """Return a book with all of its depth at the touch."""
        price = self.next_price(pair)
        bids, asks = ((100_000 + price * factor % 900_000) / price for factor in (7919, 6007))
        return OrderBook([Level(price, bids)], [Level(price + CENT, asks)])

    async def close(self) -> None:
        """Do nothing, since nothing is open."""


class Voice:
    """A provider whose replies come in the wrapping of a chat completion."""

    def __init__(self, pundit: Any) -> None:
        self._pundit = pundit

    async def complete(self, model: str, question: Question) -> Completion:
        """Answer at once."""
        text, dice = self._pundit.reply(question.system, question.user), self._pundit.dice
        read, written = len(question.system + question.user) // 3, dice.randint(80, 600)
        raw = chat_reply(text, model, prompt_tokens=read, completion_tokens=written) | {
            "id": f"chatcmpl-{dice.randbytes(15).hex()}",
            "object": "chat.completion",
            "created": dice.randrange(10**10),
            "system_fingerprint": f"fp_{dice.randbytes(5).hex()}",
        }
        return Completion(json.dumps(raw, indent=2), text, model, None, "", read, written)
