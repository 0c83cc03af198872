"""Compares the database with what the stand-in knows to have happened."""

from collections import Counter, defaultdict
from decimal import Decimal
from itertools import product
from math import inf

from tests.engine.workbench import START

from .shares import CASH
from .world import PAIRS

# How long a request that has left can take to reach the stand-in.
IN_FLIGHT = 0.05


class Audit:
    """`sent` are Magpie's orders as the stand-in has them, and `orders` as the database does."""

    def __init__(self, records, world, owner):
        self.records, self.world, self.owner, self.kraken = records, world, owner, world.kraken
        self.orders, self.rows, self.books = records.orders, records.rows, records.books
        self.shares = owner.shares
        self.booked = {entry.ref: entry for entry in records.entries if entry.ref}
        self.sent = [order for order in self.kraken.orders if order.key]
        self.filled = [order for order in self.sent if order.trades]

    @property
    def activity(self):
        return Counter(
            orders=len(self.sent),
            fills=len(self.filled),
            fired_stops=sum(order.fired for order in self.filled),
            moved_stops=sum(order.amended for order in self.sent),
            manual_sales=sum(row.origin == "manual" for row in self.rows.values() if row.fill),
            paused_buys=sum(row.cause == "paused" for row in self.rows.values() if row.side),
            swaps=sum(bool(buy.fill and sale.fill) for sale, buy in self._swaps()),
            take_profits=sum(row.origin == "take_profit" for row in self.rows.values() if row.fill),
        )

    def timeline(self):
        """Return both sides of the run as lines of text, in the order of time."""
        events = [
            (c.time, f"call  {c.name} {c.params.get('txid', '')}")
            for c in self.kraken.private.calls
        ]
        for o in self.kraken.orders:
            sleeve = self.orders[o.client_id].sleeve if o.client_id in self.orders else "owner"
            events.append((o.opened, f"open  {o.txid} {o.description} ({sleeve})"))
            if o.closed:
                events.append(
                    (o.closed, f"end   {o.txid} {o.status} {o.filled:f} {o.reason or ''}")
                )
        events += [(time, f"alarm {kind} {text}") for time, kind, text in self.records.alarms]
        for start, end in self.owner.halts:
            events += [(start, "owner counts on the halt"), (end, "owner resumes")]
        for start, end in self.owner.pauses:
            events += [(start, "owner counts on the pause"), (end, "owner unpauses")]
        if self.owner.mishap:
            events.append((self.owner.alarms_from, f"owner {self.owner.mishap}"))
        for r in self.rows.values():
            text = f"{r.sleeve} {r.origin} {r.side} {r.pair}: {r.outcome} {r.cause} {r.message}"
            events.append((r.time, f"diary {text}"))
        return [f"{time - START:7.1f} {text}" for time, text in sorted(events)]

    def findings(self):
        checks = {
            "duplicate_orders": [self._duplicates, self._doubled_stops],
            "lost_fills": [self._lost_fills],
            "book_mismatches": [
                self._wrong_fills,
                self._wrong_totals,
                self._wrong_diary,
                self._early_buys,
                self._false_alarms,
            ],
            "orphaned_stops": [self._orphans],
            "owners_coins_sold": [self._owners_coins],
            "owners_cash_spent": [self._owners_cash],
            "sent_while_halted": [self._sent_while_halted],
            "bought_while_paused": [self._bought_while_paused],
            "false_prices": [self._false_prices],
            "errors": [self._loose_ends],
        }
        return [(kind, text) for kind in checks for check in checks[kind] for text in check()]

    def _moved(self, *orders):
        """Return how far orders moved each asset, by the stand-in's ledger."""
        trades = {trade.id for order in orders for trade in order.trades}
        moved = defaultdict(Decimal)
        for line in self.kraken.account.ledger:
            if line.refid in trades:
                moved[line.asset] += line.amount - line.fee
        return moved

    def _duplicates(self):
        """One slot is one decision, and each of its trades has one limit and one market order."""
        purposes = Counter()
        for sent in self.sent:
            order = self.orders.get(sent.client_id)
            if order is None:
                yield f"{sent.txid} was sent before it was on disk"
            elif order.kind == "stop" or order.row_id is None:
                purposes[order.client_id] += 1
            else:
                row = self.rows[order.row_id]
                purposes[row.sleeve, row.slot or row.id, row.pair, order.kind] += 1
        yield from (f"{n} orders for {purpose}" for purpose, n in purposes.items() if n > 1)

    def _doubled_stops(self):
        """At no moment does a position have two."""
        latest = {}
        for stop in self.sent:
            if stop.kind == "stop-loss" and (order := self.orders.get(stop.client_id)):
                before = latest.get((order.sleeve, order.pair))
                if before and (before.closed or inf) > stop.opened:
                    yield f"{stop.txid} was placed while {before.txid} rested"
                latest[order.sleeve, order.pair] = stop

    def _lost_fills(self):
        for order in self.filled:
            if order.client_id not in self.booked:
                yield f"{order.txid} ({order.description}) is not in the books"

    def _wrong_fills(self):
        for order in self.filled:
            if entry := self.booked.get(order.client_id):
                moved = self._moved(order)
                true = moved["ZEUR"], moved[order.market.base]
                booked = tuple(
                    map(sum, zip(*((p.cash, p.volume) for p in entry.postings), strict=True))
                )
                if booked != true:
                    yield f"{order.txid} moved {true} and is booked as {booked}"
                sized = order.side == "buy" and order.client_id not in self.records.replayed
                if sized and -true[0] > self.orders[order.client_id].funds:
                    yield f"{order.txid} took {-true[0]}, which is more than its funds"

    def _wrong_totals(self):
        magpies = self.shares.magpies
        if self.books.cash != magpies[CASH]:
            yield f"the books hold {self.books.cash} in cash, not {magpies[CASH]}"
        for pair in PAIRS:
            held, true = self.books.volumes.get(pair, 0), magpies[self.kraken.markets[pair].base]
            if held != true:
                yield f"the books hold {held} {pair}, not {true}"
        if self.records.sleeves_in_memory != self.books.sleeves:
            yield "the books in memory differ from those on disk"

    def _wrong_diary(self):
        told = Counter()
        for row in self.rows.values():
            if bool(row.fill) != (row.outcome == "traded") or row.cause == "order_unknown":
                yield f"row {row.id} ended as {row.outcome} ({row.cause}) with {row.fill}"
            if row.fill:
                told[row.pair] += row.fill.volume * (1 if row.side == "buy" else -1)
        told.subtract({pair: self.shares.taken[self.kraken.markets[pair].base] for pair in PAIRS})
        if +told != self.books.volumes:
            yield f"the diary adds up to {dict(told)}, and the books to {self.books.volumes}"

    def _swaps(self):
        """Yield the sale and the buy of each answer in a model's shape that has both."""
        rows = [row for row in self.rows.values() if row.decision and row.confidence]
        for sale in rows:
            for buy in rows:
                if sale.decision == buy.decision and (sale.side, buy.side) == ("sell", "buy"):
                    yield sale, buy

    def _early_buys(self):
        """A buy leaves only once the sale of the same answer has ended."""
        sent = defaultdict(list)
        for each in self.sent:
            if order := self.orders.get(each.client_id):
                sent[order.row_id].append(each)
        for sale, buy in self._swaps():
            for first, then in product(sent[sale.id], sent[buy.id]):
                if (first.closed or inf) > then.opened:
                    yield f"{then.txid} was placed while the sale {first.txid} worked"

    def _false_alarms(self):
        """Before a mishap the owner never touches Magpie's money or its books."""
        for time, kind, text in self.records.alarms:
            if kind == "exchange_bad_key":
                due = self.world.faults["key_error"]
            elif kind == "books_differ":
                due = self.owner.mishap == "coins_taken" and time >= self.owner.alarms_from
            else:
                due = self.owner.mishap != "coins_taken" and time >= self.owner.alarms_from
            if not due:
                yield f"a false alarm at {time - START:.0f}: {kind}, {text}"
        if self.records.disagreement:
            yield f"the account was not agreed: {self.records.disagreement}"

    def _owners_coins(self):
        for asset, order, amount in self.shares.overdrawn:
            if asset != CASH:
                yield f"{order.txid} sold {amount} {asset} of the owner's"

    def _owners_cash(self):
        for asset, order, amount in self.shares.overdrawn:
            if asset == CASH:
                yield f"{order.txid} spent {amount} of the owner's cash"

    def _sent_while_halted(self):
        """Halted books send stops alone, unconfirmed ones no buy, and a second copy nothing."""
        for call in self.kraken.private.calls:
            time = call.time - self.kraken.quirks.clock_ahead
            halted = any(start + IN_FLIGHT < time < end for start, end in self.owner.halts)
            if halted and call.name == "AddOrder" and call.params["ordertype"] != "stop-loss":
                yield f"an order was sent at {call.time - START:.1f}, during a halt"
            start, end = self.owner.unconfirmed
            if start < time < end and call.name == "AddOrder" and call.params["type"] == "buy":
                yield f"a buy was sent at {call.time - START:.1f}, from unconfirmed books"
        for order in self.sent:
            if order.key != self.kraken.key:
                yield f"the copy sent {order.txid} ({order.description})"

    def _bought_while_paused(self):
        for call in self.kraken.private.calls:
            time = call.time - self.kraken.quirks.clock_ahead
            paused = any(start + IN_FLIGHT < time < end for start, end in self.owner.pauses)
            if paused and call.name == "AddOrder" and call.params["type"] == "buy":
                yield f"a buy was sent at {call.time - START:.1f}, during a pause"

    def _false_prices(self):
        """No valuation, limit or stop is far from every price that the market really had."""
        used = [item for mids in self.records.valuations for item in mids.items()]
        used += [(order.pair, order.price) for order in self.orders.values() if order.price]
        for pair, price in used:
            true = self.world.prices[pair]
            if not min(true) * Decimal("0.8") < Decimal(price) < max(true) * Decimal("1.2"):
                yield f"{pair} was taken to be at {price}"

    def _orphans(self):
        """Each position has exactly one stop, which both sides agree on and which fits it."""
        resting = {
            o.client_id: o for o in self.sent if o.status == "open" and o.kind == "stop-loss"
        }
        believed = {k: o for k, o in self.orders.items() if o.kind == "stop" and not o.final}
        for client_id in resting.keys() ^ believed.keys():
            where = "at Kraken" if client_id in resting else "on disk"
            yield f"stop {client_id} rests {where} only"
        covered = Counter()
        for client_id in resting.keys() & believed.keys():
            stop, order = resting[client_id], believed[client_id]
            covered[order.sleeve, order.pair] += stop.volume
            if stop.price != order.price:
                yield f"{stop.txid} rests at {stop.price}, and is believed to be at {order.price}"
        for sleeve in self.books.sleeves:
            for pair in PAIRS:
                held = self.books[sleeve].volume(pair)
                bare = held - covered[sleeve, pair]
                if bare < 0 or bare >= Decimal(self.kraken.markets[pair].ordermin):
                    yield f"{sleeve} holds {held} {pair}, and stops cover {covered[sleeve, pair]}"

    def _loose_ends(self):
        for order in self.orders.values():
            if order.kind != "stop" and not order.final:
                yield f"order {order.client_id} is still {order.status}"
        yield from (f"row {row.id} has no outcome" for row in self.rows.values() if not row.outcome)
        for order in self.kraken.orders:
            if not order.key and order.cancel_at:
                yield f"the owner's order {order.txid} was cancelled"
        for problem in self.records.problems:
            # A failed slot stands until the next one, and in the calm there is none.
            if problem.kind != "slot_failed":
                yield f"the problem {problem.key} still stands: {dict(problem.placeholders)}"
        if self.records.halt:
            yield f"the portfolio is still halted ({self.records.halt})"
