"""Kraken's ledger. Only it shows exactly what a trade moved, and which asset paid the fee."""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import aclosing, suppress
from itertools import batched
from typing import Any

from ...model.account import Asset, Movement, MovementKind
from ...model.errors import VenueError, VenueRefusalError
from ...model.money import ZERO, round_down
from ...model.orders import Fill
from .private import PrivateApi
from .public import SymbolMap
from .wire import NO_SUCH_ORDER, number, reading, says

# How long after a trade Kraken's lists may still be without it.
LIST_LAG = 45
ORDERS_PER_QUERY = 50
# A search for trades also covers orders that were placed this much earlier.
SEARCH_MARGIN = 10
# Kraken's list of types is open: whatever else it comes up with is OTHER.
_KINDS = {
    **dict.fromkeys(("trade", "spend", "receive", "sale", "conversion"), MovementKind.TRADE),
    **dict.fromkeys(("staking", "reward", "dividend", "earn/reward"), MovementKind.REWARD),
    "deposit": MovementKind.DEPOSIT,
    "withdrawal": MovementKind.WITHDRAWAL,
}


def just_before(moment: float) -> str:
    """Return a `start` that takes in `moment`, since Kraken leaves out the start itself."""
    return str(max(0, int(moment) - 1))


def client_id_of(info: Any) -> str | None:
    """Return an order's client id, which Kraken may hand back as a UUID."""
    client_id = info.get("cl_ord_id") if isinstance(info, dict) else None
    return str(client_id or "").replace("-", "") or None


def settled(lines: Sequence[Movement], trades: set[str], currency: Asset) -> Fill | None:
    """Return what an order's trades did, if both sides of each are among the lines.

    A fee that was taken in the coin is given at the trade's price. The volume is then what the
    balance really moved by, and cost and fee still add up to the cash that moved.
    """
    own = [line for line in lines if line.ref in trades]
    cash = [line for line in own if line.asset == currency]
    coins = [line for line in own if line.asset != currency and line.amount]
    if not trades or any({line.ref for line in side} != trades for side in (cash, coins)):
        return None
    traded, cost = (sum((line.amount for line in side), ZERO) for side in (coins, cash))
    coin_fee, cash_fee = (sum((line.fee for line in side), ZERO) for side in (coins, cash))
    worth = round_down(coin_fee * abs(cost / traded))
    return Fill(abs(traded - coin_fee), abs(cost + worth), cash_fee + worth)


def _has_both_sides(lines: Iterable[Movement], trades: Collection[str]) -> bool:
    sides = Counter(line.ref for line in lines if line.amount)
    return all(sides[trade] >= 2 for trade in trades)


class Ledger:
    """Reads ledger lines, and finds the orders behind them."""

    def __init__(self, api: PrivateApi, symbols: SymbolMap) -> None:
        self._api = api
        self._symbols = symbols
        # By trade id, the venue's and the client's id of its order. Kept for the next reading.
        self._ties: dict[str, tuple[str, str | None]] = {}
        # The lines of the last search for trades, by id. They often hold other sleeves' too.
        self._recent: dict[str, Movement] = {}
        self._searches = 0
        self._searching = asyncio.Lock()

    def tie(self, trades: Iterable[str], txid: str, client_id: str | None) -> None:
        """Note an order's trades, which saves asking for them."""
        self._ties |= dict.fromkeys(trades, (txid, client_id))

    async def since(self, moment: float) -> list[Movement]:
        """Return the lines from `moment` on, oldest first."""
        await self._symbols.load()
        found = await self._api.everything("Ledgers", "ledger", {"start": just_before(moment)})
        lines = [line for line in self._read(reversed(found.items())) if line.time >= moment]
        lines.sort(key=lambda line: line.time)
        trades = {line.ref: line.time for line in lines if line.label.partition("/")[0] == "trade"}
        ties = {ref: self._ties[ref] for ref in trades if ref in self._ties}
        if untied := {ref: time for ref, time in trades.items() if ref not in ties}:
            ties |= await self._find_orders(untied)
        self._ties = ties
        return [
            line._replace(venue_id=tie[0], client_id=tie[1])
            if (tie := ties.get(line.ref))
            else line
            for line in lines
        ]

    async def of_trades(self, ids: Collection[str], start: float, end: float) -> list[Movement]:
        """Return the lines of some trades. Sleeves whose orders end together share one search."""
        searches = self._searches
        async with self._searching:
            # If a search has only just missed a new trade, the ledger is lagging.
            lagging = searches != self._searches and self._api.clock.now() < end + LIST_LAG / 2
            if not (lagging or _has_both_sides(self._recent.values(), ids)):
                self._recent = await self._search(ids, start - SEARCH_MARGIN, end + LIST_LAG)
                self._searches += 1
            return [line for line in self._recent.values() if line.ref in ids]

    async def _search(self, ids: Collection[str], start: float, end: float) -> dict[str, Movement]:
        """Read back no further than it takes to find some trades."""
        span = {"start": just_before(start), "end": str(int(end))}
        lines: dict[str, Movement] = {}
        async with aclosing(self._api.pages("Ledgers", "ledger", span, urgent=True)) as pages:
            async for page in pages:
                lines |= {line.id: line for line in self._read(page.items())}
                if _has_both_sides(lines.values(), ids):
                    break
        return lines

    async def _find_orders(self, times: dict[str, float]) -> dict[str, tuple[str, str | None]]:
        """Find the orders of trades. A trade of ours must never pass for the owner's."""
        span = {"start": just_before(min(times.values()) - LIST_LAG), "consolidate_taker": "false"}
        history = await self._api.everything("TradesHistory", "trades", span)
        txids: dict[str, str] = {}
        for ref in times:
            with suppress(LookupError, TypeError):
                txids[ref] = str(history[ref]["ordertxid"])
        orders: dict[str, Any] = {}
        for batch in batched(sorted(set(txids.values())), ORDERS_PER_QUERY, strict=False):
            orders |= await self._query(batch)
        ties = {ref: (o, client_id_of(orders[o])) for ref, o in txids.items() if o in orders}
        now = self._api.clock.now()
        if any(ref not in ties and now < time + LIST_LAG for ref, time in times.items()):
            raise VenueError("Kraken does not list its latest trades yet.")
        # Kraken lists every order of ours by now. It makes some trades with no order to show.
        return {ref: (txid, None) for ref, txid in txids.items()} | ties

    async def _query(self, txids: Sequence[str]) -> dict[str, Any]:
        """Return the orders that Kraken knows. One unknown id fails a whole request."""
        try:
            result = await self._api.ask("QueryOrders", {"txid": ",".join(txids)})
        except VenueRefusalError as refusal:
            if not says(refusal, (*NO_SUCH_ORDER, "EGeneral:Invalid arguments")):
                raise
            if not (half := len(txids) // 2):
                return {}
            return await self._query(txids[:half]) | await self._query(txids[half:])
        with reading("QueryOrders"):
            return dict(result)

    def _read(self, items: Iterable[tuple[str, Any]]) -> list[Movement]:
        """Leave out what cannot be read. If it moved Magpie's money, the balances show that."""
        lines = []
        for item in items:
            with suppress(VenueError), reading("Ledgers"):
                lines.append(self._movement(*item))
        return lines

    def _movement(self, line_id: str, info: Any) -> Movement:
        kind = str(info.get("type") or "")
        label = f"{kind}/{subtype}" if (subtype := info.get("subtype")) else kind
        asset, locked = self._symbols.asset(info["asset"])
        return Movement(
            id=line_id,
            time=float(number(info["time"])),
            kind=_KINDS.get(label) or _KINDS.get(kind, MovementKind.OTHER),
            asset=asset,
            amount=number(info["amount"]),
            fee=number(info.get("fee") or 0),
            ref=str(info.get("refid") or ""),
            label=label,
            locked=locked,
        )
