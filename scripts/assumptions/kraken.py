"""What Magpie assumes of Kraken. No check states an amount, an id or a key."""

from base64 import b64encode
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial
from secrets import token_bytes, token_hex
from typing import Any, NoReturn

from aiohttp import ClientSession

from custom_components.magpie.engine.adapters.exchange import Exchange, VenueSettings
from custom_components.magpie.engine.adapters.kraken.account import NEEDED, KrakenAccount
from custom_components.magpie.engine.adapters.kraken.private import PrivateApi
from custom_components.magpie.engine.adapters.kraken.public import PACE, KrakenPrices
from custom_components.magpie.engine.adapters.kraken.wire import (
    DENIED,
    NO_SUCH_ORDER,
    NO_SUCH_PAIR,
    KrakenClient,
    says,
)
from custom_components.magpie.engine.execution.reconciliation.preflight import CLOCK_SLACK
from custom_components.magpie.engine.lab.connections import (
    CheckError,
    CheckKind,
    CheckStatus,
    ConnectionCheck,
    Lane,
    account_checks,
    price_checks,
)
from custom_components.magpie.engine.model.errors import VenueError, VenueRefusalError
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.model.orders import Order, OrderType, Side
from custom_components.magpie.engine.model.time import DAY, HOUR, MINUTE, Clock

PAIRS = ("BTC/EUR", "ETH/EUR")
PAGE = 50
LABELS = {
    *NEEDED,
    *("withdraw-funds", "add-funds", "earn-funds", "export-data", "create-ws-token"),
    *("add-withdraw-address", "update-withdraw-address"),
}
# Each list's section, and the fields that are read from its entries. The first is their time.
LISTS = {
    "Ledgers": ("ledger", ("time", "refid", "type", "asset", "amount", "fee")),
    "ClosedOrders": (
        "closed",
        ("closetm", "opentm", "status", "descr", "vol", "vol_exec", "cost", "fee"),
    ),
    "TradesHistory": ("trades", ("time", "ordertxid")),
}
_NO_FUNDS = "EOrder:Insufficient funds"


def expect(holds: object, otherwise: str) -> None:
    """Fail the check that is running, unless something holds."""
    if not holds:
        raise CheckError(otherwise)


async def _refusal(call: Awaitable[object]) -> VenueError:
    try:
        await call
    except VenueError as error:
        return error
    raise CheckError("Kraken accepted it.")


async def _refused_with(call: Awaitable[object], *strings: str) -> str:
    error = await _refusal(call)
    expect(says(error, strings), f"Expected {' or '.join(strings)}, and got: {error}")
    return str(error)


class KrakenAssumptions:
    """Uses the product's own clients, and reads raw replies where those would forgive a change."""

    def __init__(self, session: ClientSession, key: str, secret: str, clock: Clock) -> None:
        self.prices = KrakenPrices(session, "EUR", KRAKEN_ENTRY_FEES, clock)
        settings = VenueSettings("EUR", KRAKEN_ENTRY_FEES, clock, session, key=key, secret=secret)
        self._account = KrakenAccount(settings, self.prices)
        self._api = PrivateApi(session, key, secret, clock)
        self._forger = PrivateApi(session, key, b64encode(token_bytes(64)).decode(), clock)
        self._public = KrakenClient(session)
        self._clock = clock
        self._has_key = bool(key or secret)

    def lanes(self) -> list[Lane]:
        """Return the checks of the public side, and those of the account."""
        lanes = [self._public_lane(), self._private_lane()]
        return [[replace(each, name=f"Kraken: {each.name}") for each in lane] for lane in lanes]

    def _public_lane(self) -> Lane:
        check = partial(ConnectionCheck, CheckKind.PRICES)
        return [
            *price_checks(self.prices, PAIRS, self._clock),
            check("A pair states its tick, minimums and status", self._listing),
            check("The last candle is the open one", self._open_candle),
            check("Time is in unixtime", self._time),
            check("The error string for an unknown pair", self._unknown_pair),
        ]

    def _private_lane(self) -> Lane:
        check, venue = partial(ConnectionCheck, CheckKind.ACCOUNT), self._account.venue
        if not self._has_key:
            return [check("The account", self._no_key)]
        limit, market, stop = (
            partial(self._validate, side, kind)
            for side, kind in (
                (Side.BUY, OrderType.LIMIT),
                (Side.BUY, OrderType.MARKET),
                (Side.SELL, OrderType.STOP),
            )
        )
        return [
            # It comes first and is essential, so that a bad key is sent once.
            check("Permission labels", self._labels, essential=True),
            *account_checks(Exchange(self.prices, venue, venue, self._account), self._clock),
            check("The error string for a wrong signature", self._wrong_signature),
            check("A key without withdraw-funds is denied withdrawals", self._denied),
            check("Balances state what orders hold", self._held),
            check("TradeVolume states the fees in percent", self._fees),
            *(check(f"{name} pages by cursor", partial(self._pages, name)) for name in LISTS),
            check("The error string for an unknown order", self._unknown_order),
            # Far from the market and soon to expire, it shows that `validate` is honoured.
            check("A post-only limit is validated, not placed", limit, essential=True),
            check("A market buy sized in cash is validated", market),
            check("A stop is validated", stop),
            check("The error string for too small an order", self._too_small),
        ]

    async def _ask(self, name: str, **params: str) -> Any:
        await self._clock.sleep(PACE)
        return await self._public.call(name, params)

    async def _listing(self) -> str:
        key = self.prices.names[PAIRS[0]].key
        info = (await self._ask("AssetPairs", pair=key))[key]
        missing = {"tick_size", "lot_decimals", "ordermin", "costmin", "status"} - info.keys()
        expect(not missing, f"It lacks {', '.join(sorted(missing))}.")
        return "All are there."

    async def _open_candle(self) -> str:
        key, before = self.prices.names[PAIRS[0]].key, self._clock.now()
        rows = await self._ask("OHLC", pair=key, interval="1440", since=str(int(before) - 3 * DAY))
        expect(rows[key][-1][0] + DAY > before, "The last daily candle had already ended.")
        return "The last daily candle is today's."

    async def _time(self) -> str:
        off = abs(await self.prices.time() - self._clock.now())
        expect(off < HOUR, f"It is {off:.0f} seconds off this machine's clock.")
        if off > CLOCK_SLACK:
            raise CheckError(f"This clock is {off:.0f} seconds off.", status=CheckStatus.WARNING)
        return "The clocks agree."

    async def _unknown_pair(self) -> str:
        return await _refused_with(self._ask("Ticker", pair="NOSUCHCOINEUR"), *NO_SUCH_PAIR)

    async def _no_key(self) -> NoReturn:
        raise CheckError("There is no MAGPIE_KEY_KRAKEN.", status=CheckStatus.UNUSED)

    async def _labels(self) -> str:
        info = await self._api.ask("GetApiKeyInfo", {})
        named = {name.replace("_", "").lower() for name in info}
        missing = {"permissions", "iban", "validuntil", "queryfrom", "queryto"} - named
        expect(not missing, f"GetApiKeyInfo lacks {', '.join(sorted(missing))}.")
        unknown = sorted(set(info["permissions"]) - LABELS)
        expect(not unknown, f"Magpie does not know these labels: {', '.join(unknown)}.")
        return f"The key has {', '.join(info['permissions'])}."

    async def _wrong_signature(self) -> str:
        error = await _refusal(self._forger.send("Balance", {}))
        expect(error.bad_key, f"Magpie would not take this for a refused key: {error}")
        return str(error)

    async def _denied(self) -> str:
        return await _refused_with(self._api.send("WithdrawMethods", {}, probing=True), DENIED)

    async def _held(self) -> str:
        if not (rows := await self._api.ask("BalanceEx", {})):
            raise CheckError("The account is empty.", status=CheckStatus.SKIPPED)
        expect(any("hold_trade" in row for row in rows.values()), "No row has hold_trade.")
        return "They have hold_trade."

    async def _fees(self) -> str:
        maker, taker = await self._account.fees(PAIRS)
        expect(0 <= maker <= taker <= Decimal("0.02"), "They are not what a fee could be.")
        return "A maker pays no more than a taker, and a taker under 2%."

    async def _page(self, name: str, **params: str) -> tuple[Mapping[str, Any], str | None, int]:
        section, fields = LISTS[name]
        reply = await self._api.ask(name, {"with_cursor": "true", **params})
        page = dict(reply[section])
        missing = {field for entry in page.values() for field in fields if field not in entry}
        expect(not missing, f"An entry lacks {', '.join(sorted(missing))}.")
        return page, (reply.get("cursor") or {}).get("next"), int(reply.get("count") or 0)

    async def _pages(self, name: str) -> str:
        first, cursor, count = await self._page(name)
        if not cursor:
            more = count > len(first) or len(first) >= PAGE
            expect(not more, "A full page came without cursor.next.")
            why = "The account has too few entries to turn a page."
            raise CheckError(why, status=CheckStatus.SKIPPED)
        second, _, _ = await self._page(name, cursor=cursor)
        expect(second.keys() - first.keys(), "The cursor led to no new entry.")
        newest = [max(float(e[LISTS[name][1][0]]) for e in p.values()) for p in (first, second)]
        expect(newest[0] >= newest[1], "The second page is newer than the first.")
        return "The cursor led to older entries, with the fields that Magpie reads."

    async def _unknown_order(self) -> str:
        call = self._api.ask("QueryOrders", {"txid": "OAAAAA-AAAAA-AAAAAA"})
        return await _refused_with(call, *NO_SUCH_ORDER, "EGeneral:Invalid arguments")

    async def _fields(self, side: Side, kind: OrderType) -> dict[str, str]:
        """Return a small order as the venue would write it. A price is a fifth under the bid."""
        pair, now = PAIRS[0], self._clock.now()
        listing, bid = (
            (await self.prices.listings())[pair],
            (await self.prices.quotes([pair]))[pair].bid,
        )
        price = bid if kind is OrderType.MARKET else bid * Decimal("0.8")
        volume = max(listing.min_volume, listing.min_cost / price) * Decimal("1.2")
        funds = volume * price * Decimal("1.05") + Decimal("0.05")
        order = Order(token_hex(16), "", "", pair, side, kind, volume, price, now, funds)
        if kind is OrderType.LIMIT:
            order = order._replace(expires_at=now + MINUTE)
        return await self._account.venue.fields(order) | {"validate": "true"}

    async def _validate(self, side: Side, kind: OrderType) -> str:
        try:
            reply = await self._api.ask("AddOrder", await self._fields(side, kind), patient=False)
        except VenueRefusalError as refusal:
            if not says(refusal, _NO_FUNDS):
                raise
            why = "Kraken checks the funds too, and the account lacks them for this order."
            raise CheckError(why, status=CheckStatus.SKIPPED) from None
        expect(not reply.get("txid"), "Kraken gave it an id. Look at the account's open orders.")
        return "Kraken accepts its fields, and gives it no id."

    async def _too_small(self) -> str:
        lot = (await self.prices.listings())[PAIRS[0]].lot
        fields = await self._fields(Side.BUY, OrderType.LIMIT) | {"volume": f"{lot:f}"}
        error = await _refusal(self._api.ask("AddOrder", fields, patient=False))
        known = isinstance(error, VenueRefusalError) and "minimum" in str(error)
        expect(known, f"Magpie would not take this for an order under the minimum: {error}")
        return str(error)
