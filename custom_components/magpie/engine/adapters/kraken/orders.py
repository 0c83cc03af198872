"""Writes orders as Kraken wants them, and reads the account's orders."""

import asyncio
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from ...model.account import VenueOrder
from ...model.errors import VenueError
from ...model.market import Fees, Listing
from ...model.money import CENT, plain, round_down
from ...model.orders import Fill, Order, OrderStatusReport, OrderType, Side
from ...model.time import iso, within
from .ledger import LIST_LAG, ORDERS_PER_QUERY, Ledger, client_id_of, just_before, settled
from .private import PrivateApi
from .public import SymbolMap
from .wire import reading

ORDER_TYPES = {OrderType.LIMIT: "limit", OrderType.MARKET: "market", OrderType.STOP: "stop-loss"}
# Sleeves that ask within this time share one reply, since each call counts against the key.
REPLY_LIFE = 1
# A query waits until no order has been placed for this long, so that it covers a whole burst.
BURST_GAP = 0.5
MAX_BURST_WAITS = 4
FILLS_KEPT = 500
_KINDS = {name: kind for kind, name in ORDER_TYPES.items()}
_ENDED = ("closed", "canceled", "expired")
# Unmerged, trades have the ids that the ledger refers to.
_WITH_TRADES = {"trades": "true", "consolidate_taker": "false"}

# Orders as Kraken describes them, by txid.
type Described = Mapping[str, Any]


class Orders:
    """Fetches orders, and gives the finished ones the fills that the ledger shows."""

    def __init__(self, api: PrivateApi, symbols: SymbolMap, ledger: Ledger) -> None:
        self._api = api
        self._symbols = symbols
        self._ledger = ledger
        self._working: list[str] = []
        self._unread: dict[str, Any] = {}
        self._asked_at = self._placed_at = 0.0
        self._querying = asyncio.Lock()
        # Final fills by txid, since the ledger is the dearest thing to ask for.
        self._fills: dict[str, Fill] = {}

    async def open(self) -> Described:
        """Return the orders that are working."""
        result = await self._api.ask("OpenOrders", {"trades": "true"})
        with reading("OpenOrders"):
            return dict(result["open"])

    async def closed(self, since: float) -> Described:
        """Return the orders that ended from about `since` on, however long ago they began."""
        span = {"start": just_before(since), "closetime": "close"}
        return await self._api.everything("ClosedOrders", "closed", span | _WITH_TRADES)

    async def one(self, txid: str) -> VenueOrder:
        """Return an order that Kraken has accepted. No reply is used for it twice."""
        async with self._querying:
            fresh = within(REPLY_LIFE, self._asked_at, self._api.clock.now())
            if not (fresh and txid in self._unread):
                await self._query(txid)
        if (info := self._unread.pop(txid, None)) is None:
            raise VenueError("Kraken does not list the order yet.")
        return (await self.read({txid: info}))[0]

    def placed(self, txid: str) -> None:
        """Have the next query cover a new order too."""
        self._working.insert(0, txid)
        self._placed_at = self._api.clock.now()

    def forget(self, txid: str | None) -> None:
        """Drop the last reply about an order that is being changed."""
        self._unread.pop(txid or "", None)

    async def read(self, described: Described) -> list[VenueOrder]:
        """Turn Kraken's descriptions into orders."""
        await self._symbols.load()
        with reading("a query for orders"):
            orders = [self._as_stated(txid, info) for txid, info in described.items()]
            trades = {txid: set(info.get("trades") or ()) for txid, info in described.items()}
        for order in orders:
            self._ledger.tie(trades[order.report.venue_id], order.report.venue_id, order.client_id)
        filled = [o for o in orders if o.pair and o.report.closed and o.report.fill.volume]
        fills = dict(self._fills)
        if new := [order for order in filled if order.report.venue_id not in fills]:
            fills |= await self._settle(new, trades)
            self._fills = dict(list((self._fills | fills).items())[-FILLS_KEPT:])
        return [_with_fill(order, fills.get(order.report.venue_id)) for order in orders]

    async def _settle(
        self, orders: Sequence[VenueOrder], trades: Mapping[str, set[str]]
    ) -> dict[str, Fill]:
        """Read fills from the ledger. If it never shows one, the stated figures stand."""
        reports = [order.report for order in orders]
        lines = await self._ledger.of_trades(
            {trade for report in reports for trade in trades[report.venue_id]},
            min(order.placed_at for order in orders),
            max(report.closed_at or 0 for report in reports),
        )
        fills = {}
        for report in reports:
            if fill := settled(lines, trades[report.venue_id], self._symbols.currency):
                fills[report.venue_id] = fill
            elif self._api.clock.now() < (report.closed_at or 0) + LIST_LAG:
                raise VenueError("Kraken's ledger does not show the fill yet.")
        return fills

    async def _query(self, txid: str) -> None:
        clock = self._api.clock
        for _ in range(MAX_BURST_WAITS):
            if within(BURST_GAP, self._placed_at, clock.now()):
                await clock.sleep(self._placed_at + BURST_GAP - clock.now())
        # Forgotten first, because one id that Kraken rejects would fail every later query.
        others, self._working = [other for other in self._working if other != txid], []
        txids = [txid, *others][:ORDERS_PER_QUERY]
        params = {"txid": ",".join(txids)} | _WITH_TRADES
        result = await self._api.ask("QueryOrders", params, patient=False, urgent=True)
        with reading("QueryOrders"):
            ended = {name for name, info in result.items() if info["status"] in _ENDED}
            self._working += [name for name in txids if name not in ended]
            self._unread, self._asked_at = dict.fromkeys(txids) | result, clock.now()

    def _as_stated(self, txid: str, info: Any) -> VenueOrder:
        """Read an order. Whatever its status, some of it may have been filled."""
        descr, ended = info["descr"], info["status"] in _ENDED
        fill = Fill(Decimal(info["vol_exec"]), Decimal(info["cost"]), Decimal(info["fee"]))
        closed_at = float(info["closetm"]) if ended else None
        # With this flag `vol` is an amount of cash, and `vol_exec` may be one too.
        if in_cash := "viqc" in info.get("oflags", ""):
            fill = _in_coins(fill, Decimal(info["price"]))
        return VenueOrder(
            client_id=client_id_of(info),
            pair=self._symbols.pair(descr["pair"]),
            side=Side(descr["type"]),
            kind=_KINDS.get(descr["ordertype"]),
            volume=fill.volume if in_cash else Decimal(info["vol"]),
            price=Decimal(descr["price"]),
            placed_at=float(info["opentm"]),
            report=OrderStatusReport(txid, ended, fill, _remark(info), closed_at),
        )


def _in_coins(fill: Fill, price: Decimal) -> Fill:
    is_cash = abs(fill.volume - fill.cost) < abs(fill.volume * price - fill.cost)
    return fill._replace(volume=round_down(fill.volume / price)) if is_cash and price else fill


def _with_fill(order: VenueOrder, fill: Fill | None) -> VenueOrder:
    return order._replace(report=order.report._replace(fill=fill)) if fill else order


def _remark(info: Any) -> str:
    """Return why Kraken ended an order, unless it was asked to."""
    reason = info.get("reason") or ""
    return "" if reason == "User requested" else reason


# Kraken refuses a request that arrives later than this, which bounds how long one stays in doubt.
DEADLINE = 20
# Kraken rounds the cost and the fee of each trade, and may round them up.
ROUNDING = CENT / 2


def deadline(start: float) -> str:
    """Return the last moment for a request that was made at `start`."""
    return iso(start + DEADLINE).replace("+00:00", "Z")


def price_on_tick(order: Order, listing: Listing) -> str:
    """Return the limit or the trigger, rounded last of all."""
    return plain(round_down(order.price, listing.tick))


def order_fields(order: Order, key: str, listing: Listing, fees: Fees) -> dict[str, str]:
    """Return the fields of AddOrder. It is always spot, and prefers its fee in cash."""
    volume, flags = round_down(order.volume, listing.lot), ["fciq"]
    funds = order.funds - ROUNDING
    if order.side is Side.BUY and order.kind is OrderType.MARKET:
        # Sized in cash, so that no jump in the price can make it cost more.
        volume = round_down(funds / (1 + fees.taker), CENT)
        flags.append("viqc")
    elif order.side is Side.BUY:
        volume = min(volume, round_down(funds / (1 + fees.maker) / order.price, listing.lot))
    fields = {
        "pair": key,
        "type": order.side.value,
        "ordertype": ORDER_TYPES[order.kind],
        "volume": plain(volume),
        "cl_ord_id": order.client_id,
        "deadline": deadline(order.placed_at),
    }
    if order.kind is not OrderType.MARKET:
        fields["price"] = price_on_tick(order, listing)
    if order.kind is OrderType.LIMIT:
        flags.append("post")
    if order.expires_at:
        fields |= {"timeinforce": "GTD", "expiretm": str(int(order.expires_at))}
    return fields | {"oflags": ",".join(flags)}
