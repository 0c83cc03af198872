"""Everything that happens to Magpie from outside: prices, faults, modes and the owner."""

import asyncio
from collections import Counter
from decimal import Decimal

from tests.standins.kraken import ORDER_TYPES, Fault, KrakenStandIn, Quirks

PAIRS = ("BTC/EUR", "ETH/EUR")
STAKE = Decimal(900)
# The owner's own money beside the stake. It is enough for all that the owner does in a run.
CASH = 5000
OWNED = {"BTC/EUR": Decimal("0.05"), "ETH/EUR": Decimal(1)}

_ON_THE_WIRE = [
    *(Fault.DROP_REQUEST, Fault.ERROR_BEFORE, Fault.DROP_REPLY, Fault.ERROR_AFTER),
    *(Fault.BUSY_AFTER, Fault.GARBLED_REPLY, Fault.NO_REPLY),
]
_REFUSALS = {"EOrder:Rate limit exceeded": "rate_limit", "EAPI:Invalid nonce": "bad_nonce"}
_FAULTS = {
    "AddOrder": [*_ON_THE_WIRE, *_REFUSALS, Fault.LATE_REQUEST, Fault.LATE_REQUEST],
    "AmendOrder": [*_ON_THE_WIRE, *_REFUSALS, Fault.LATE_REQUEST, Fault.FILL_FIRST],
    "CancelOrder": [*_ON_THE_WIRE, *_REFUSALS, Fault.LATE_REQUEST, *[Fault.FILL_FIRST] * 4],
}
_KEY_ERRORS = ("EAPI:Invalid key", "EAPI:Invalid signature", "EGeneral:Permission denied")
_NAMES = _REFUSALS | dict.fromkeys(_KEY_ERRORS, "key_error")
_FALSE_TICKERS = (
    *({"a": 2}, {"a": "Infinity"}, {"b": "NaN"}),
    *(dict.fromkeys("abc", factor) for factor in (100, "0.01", 0)),
)
_ODD_LINES = ({"refid": None}, {"refid": "Unknown"}, {"subtype": None}, {"type": "newfangled"})
MISHAPS = ("restore", "copy_instead", "copy_beside", "rebuild", "coins_taken")
KINDS = (
    *(fault.name.lower() for fault in Fault),
    *_REFUSALS.values(),
    *("partial_fill", "read_lag", "closed_market", "outage", "owner_trade", "transfer", "crash"),
    *("key_error", "nonce_ahead", "false_price", "owner_order", "halt", "pause"),
    *("early_resume", *MISHAPS),
)


def draw_quirks(dice):
    """Settle each open question about Kraken one way or the other."""
    switches = (
        *("post_only_errors", "stops_hold_coins", "passed_stops_fire", "fees_in_coin"),
        *("rewards_suffix", "dashed_client_ids", "executed_in_cash"),
        *("has_cursors", "counts_as_text", "balances_as_numbers"),
    )
    return Quirks(
        **{name: dice.random() < 0.5 for name in switches},
        unknown_order_error=dice.choice(("EOrder:Unknown order", "EOrder:Invalid order")),
        page_size=dice.choice((30, 50)),
        read_lag=dice.choice((0, 3, 20)),
        ledger_lag=dice.choice((0, 0, 5)),
        cancel_lag=dice.choice((0, 0, 4)),
        clock_ahead=dice.uniform(-3, 3),
    )


class World:
    def __init__(self, clock, dice):
        self.dice = dice
        self.kraken = kraken = KrakenStandIn(clock, CASH, draw_quirks(dice))
        self.seen = Counter(read_lag=int(kraken.quirks.read_lag > 0))
        self._fault_odds = dice.choice((0.1, 0.2, 0.35))
        # Three in a row would rest the key for longer than the calm lasts.
        self._key_errors = dice.choice((0, 0, 2))
        self._false_tickers = {}
        kraken.public.distort["Ticker"] = self._ticker
        self.prices = {pair: [kraken.markets[pair].price] for pair in PAIRS}
        for pair, volume in OWNED.items():
            kraken.account.deposit(pair.partition("/")[0], volume).time -= 86_400
            kraken.markets[pair].level_cost = Decimal(dice.choice((60, 20_000)))

    @property
    def faults(self):
        struck = self.kraken.faults.seen.items()
        return sum((Counter({_NAMES.get(f) or f.name.lower(): n}) for f, n in struck), self.seen)

    def before_start(self):
        """Now and then, have the life before this one turn out to have had a fast clock."""
        if self.kraken.api_key.nonce and not self.seen["nonce_ahead"] and self.dice.random() < 0.1:
            self.kraken.api_key.nonce += 2 * 3600 * 10**8
            self.seen["nonce_ahead"] += 1

    async def storm(self, seconds):
        """Keep things happening for a while, then leave the market open and still."""
        kraken, dice = self.kraken, self.dice
        kraken.faults.choose = self._fault
        while seconds > 0:
            await asyncio.sleep(pause := dice.uniform(5, 40))
            seconds -= pause
            kraken.private.catch_up()
            self._move_prices()
            self._fill_a_part()
            self._break_or_mend()
            if dice.random() < 0.04:
                self._be_the_owner()
            if dice.random() < 0.04:
                self._place_an_order()
            if dice.random() < 0.02:
                self._move_money()
        kraken.faults.choose = lambda name: None
        kraken.mode, kraken.private.down = "online", False
        self._false_tickers.clear()
        # While the owner bids at the touch, Kraken cancels every sale, and nothing can recover.
        for order in kraken.open_orders:
            if not order.key and order.kind == "limit":
                kraken.owner_cancels(order)

    def _fault(self, name):
        if self._key_errors and self.dice.random() < 0.01:
            self._key_errors -= 1
            return self.dice.choice(_KEY_ERRORS)
        odds = self._fault_odds if name in _FAULTS else self._fault_odds / 4
        if self.dice.random() >= odds:
            return None
        self.kraken.faults.delay = self.dice.uniform(1, 25)
        return self.dice.choice(_FAULTS.get(name, _ON_THE_WIRE))

    def _ticker(self, market, query, true):
        factors = self._false_tickers.get(market.key, {}).items()
        return true | {
            k: [f"{Decimal(true[k][0]) * Decimal(n):f}", *true[k][1:]] for k, n in factors
        }

    def _move_prices(self):
        for pair in PAIRS:
            market = self.kraken.markets[pair]
            size = self.dice.choices((0, 0.004, 0.04), (5, 4, 1))[0]
            move = Decimal(f"{1 + self.dice.gauss(0, size):.6f}")
            market.price = (market.price * move).quantize(market.tick)
            self.prices[pair].append(market.price)
            if (draw := self.dice.random()) < 0.01:
                self._false_tickers[market.key] = self.dice.choice(_FALSE_TICKERS)
                self.seen["false_price"] += 1
            elif draw > 0.8:
                self._false_tickers.pop(market.key, None)

    def _fill_a_part(self):
        for order in self.kraken.open_orders:
            trading = self.kraken.mode == "online"
            if order.kind == "limit" and order.key and trading and self.dice.random() < 0.2:
                part = Decimal(self.dice.choice(("0.001", "0.3", "0.5", "0.99")))
                self.kraken.fill(order, order.remaining * part)
                self.seen["partial_fill"] += 1

    def _break_or_mend(self):
        kraken, draw = self.kraken, self.dice.random()
        if draw < 0.015:
            kraken.mode = self.dice.choice(("maintenance", "cancel_only", "post_only"))
            self.seen["closed_market"] += 1
        elif draw < 0.025:
            kraken.private.down = True
            self.seen["outage"] += 1
        elif draw > 0.75:
            kraken.mode, kraken.private.down = "online", False

    def _be_the_owner(self):
        """Trade the same coins on the same account, with money that is not Magpie's."""
        kraken, pair = self.kraken, self.dice.choice(PAIRS)
        side, market = self.dice.choice(("buy", "sell")), kraken.markets[pair]
        if kraken.mode == "online":
            limit = self.dice.choice((None, None, market.bid if side == "buy" else market.ask))
            kraken.owner_trades(pair, side, OWNED[pair] / 25, limit)
            self.seen["owner_trade"] += 1

    def _place_an_order(self):
        """Use an order that Magpie never does, perhaps through a program with ids of its own."""
        kraken, dice, pair = self.kraken, self.dice, self.dice.choice(PAIRS)
        side, volume = dice.choice(("buy", "sell")), OWNED[pair] / 50
        label = dice.choice((*ORDER_TYPES, "margin", "settle-position", "liquidation"))
        if kraken.mode != "online":
            return
        if label in ORDER_TYPES:
            client_id = dice.choice((None, "grid-7", f"{dice.getrandbits(128):032x}"))
            order = kraken.owner_places(pair, side, volume, label, dice.choice((1, 50)), client_id)
            if order.status == "open" and dice.random() < 0.3:
                kraken.owner_cancels(order)
        elif label == "liquidation":
            kraken.owner_is_liquidated(pair, volume)
        else:
            kraken.owner_trades_on_margin(pair, side, volume, label.replace("margin", "market"))
        self.seen["owner_order"] += 1

    def _move_money(self):
        account = self.kraken.account
        moves = (
            lambda: account.deposit("EUR", 50),
            lambda: account.withdraw("EUR", 50, fee=1),
            lambda: account.reward("ETH", "0.0001234567"),
            lambda: account.stake("ETH", Decimal("0.01")),
            lambda: account.buy_by_card("BTC", "0.001", 61),
            lambda: account.post("rollover", "ZEUR", 0, "0.02"),
            lambda: account.post("transfer", "FLR", 7).oddities.update(
                self.dice.choice(_ODD_LINES)
            ),
        )
        self.dice.choice(moves)()
        self.seen["transfer"] += 1
