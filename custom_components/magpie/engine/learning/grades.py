"""Whether a trader's buys and sells turned out right, and how often they would have anyway."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.market import Pair
from ..core.orders import Side
from ..core.time import iso

BAND_EDGES = (0, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
NO_CONFIDENCE = -1
RECENT_CALLS = 30


class Call(NamedTuple):
    """A buy or a sell, and the coin's move over the sleeve's horizon, before fees."""

    id: int
    time: int
    sleeve: str
    side: Side
    pair: Pair
    confidence: float | None
    move: float

    @property
    def right(self) -> bool:
        """Whether the price went the way that was called. Standing still is not right."""
        return self.move > 0 if self.side is Side.BUY else self.move < 0


class Count(NamedTuple):
    """Calls of one kind. `base_rate` is how often the coin went their way over any horizon."""

    band: int
    calls: int
    hits: int
    base_rate: float | None


@dataclass(slots=True)
class Grades:
    """Running counts, as JSON.

    `counts` has calls and hits by sleeve, pair, side and band. `moves` has, by sleeve and pair,
    how many horizons were sampled and in how many of them a buy and a sell would have been right.
    """

    counts: dict[str, dict[Pair, dict[str, dict[str, list[int]]]]] = field(default_factory=dict)
    moves: dict[str, dict[Pair, dict[str, int]]] = field(default_factory=dict)
    forecasts: int = 0
    squared_error: float = 0
    overlapping: int = 0
    ungraded: int = 0
    recent: list[dict[str, Any]] = field(default_factory=list)

    @property
    def brier(self) -> float | None:
        """The mean squared gap between confidence and result."""
        return self.squared_error / self.forecasts if self.forecasts else None

    def sample(self, sleeve: str, moves: Mapping[Pair, float]) -> None:
        """Note what the coins did over one horizon, whatever the trader made of it."""
        for pair, move in moves.items():
            seen = self.moves.setdefault(sleeve, {}).setdefault(
                pair, {"all": 0, "buy": 0, "sell": 0}
            )
            seen["all"] += 1
            seen["buy"] += move > 0
            seen["sell"] += move < 0

    def add(self, call: Call, *, independent: bool) -> None:
        """Grade a call. Only an independent one counts."""
        self.recent = [_call_view(call, independent), *self.recent[: RECENT_CALLS - 1]]
        if not independent:
            self.overlapping += 1
            return
        band = NO_CONFIDENCE
        if call.confidence is not None:
            band = bisect_right(BAND_EDGES[1:-1], call.confidence)
            self.forecasts += 1
            self.squared_error += (call.confidence - call.right) ** 2
        sides = self.counts.setdefault(call.sleeve, {}).setdefault(call.pair, {})
        count = sides.setdefault(str(call.side), {}).setdefault(str(band), [0, 0])
        count[0] += 1
        count[1] += call.right

    def counted(self) -> Iterator[Count]:
        """Return the counts of each kind of call."""
        for sleeve, pairs in self.counts.items():
            for pair, sides in pairs.items():
                seen = self.moves.get(sleeve, {}).get(pair)
                for side, bands in sides.items():
                    rate = seen[side] / seen["all"] if seen else None
                    for band, (calls, hits) in bands.items():
                        yield Count(int(band), calls, hits, rate)


def _call_view(call: Call, counted: bool) -> dict[str, Any]:
    return {
        "id": call.id,
        "time": iso(call.time),
        "sleeve": call.sleeve,
        "action": str(call.side),
        "pair": call.pair,
        "confidence": call.confidence,
        "move_pct": round(100 * call.move, 4),
        "right": call.right,
        "counted": counted,
    }
