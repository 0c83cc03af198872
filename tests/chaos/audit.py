"""Compares the database with what the stand-in knows to have happened."""

from collections import Counter, defaultdict
from decimal import Decimal
from math import inf

from custom_components.magpie.engine.books.books import Books
from custom_components.magpie.engine.core.orders import Kind
from custom_components.magpie.engine.core.outcomes import Origin
from custom_components.magpie.engine.store import codec, reads
from custom_components.magpie.engine.store.diary import DiaryFilter, diary_rows
from tests.engine.workbench import START

from .host import STAKE
from .world import PAIRS


def stored_orders(connection):
    found = connection.execute("SELECT * FROM orders WHERE trader = 'brain'")
    return {order.client_id: order for order in map(codec.order_from, found)}


class Audit:
    """`sent` are Magpie's orders as the stand-in has them, and `orders` as the database does."""

    def __init__(self, host, orders, entries, rows):
        self.kraken, self.portfolio = host.kraken, host.portfolio
        self.reconciled, self.alarms = host.reconciler.findings, host.alarms
        self.orders, self.rows = orders, {row.id: row for row in rows}
        self.books = Books("brain", entries)
        self.booked = {entry.ref: entry for entry in entries if entry.ref}
        self.sent = [order for order in self.kraken.orders if order.key]
        self.filled = [order for order in self.sent if order.trades]

    @classmethod
    async def of(cls, host):
        read = host.database.read
        rows = await read(diary_rows, DiaryFilter(trader="brain", limit=10_000))
        return cls(host, await read(stored_orders), await read(reads.entries, "brain"), rows)

    @property
    def activity(self):
        return Counter(
            orders=len(self.sent),
            fills=len(self.filled),
            fired_stops=sum(order.fired for order in self.filled),
            moved_stops=sum(order.amended for order in self.sent),
            take_profits=sum(
                row.origin is Origin.TAKE_PROFIT for row in self.rows.values() if row.fill
            ),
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
                self._false_alarms,
            ],
            "orphaned_stops": [self._orphans],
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
            elif order.kind is Kind.STOP:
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
                if order.side == "buy" and -true[0] > self.orders[order.client_id].funds:
                    yield f"{order.txid} took {-true[0]}, which is more than its funds"

    def _wrong_totals(self):
        """Books cannot go below zero, so if they are true no coin of the owner's was sold."""
        moved = self._moved(*self.filled)
        if self.books.cash != STAKE + moved["ZEUR"]:
            yield f"the books hold {self.books.cash} in cash, not {STAKE + moved['ZEUR']}"
        for pair in PAIRS:
            held, true = self.books.volumes.get(pair, 0), moved[self.kraken.markets[pair].base]
            if held != true:
                yield f"the books hold {held} {pair}, not {true}"
        if self.portfolio.brain.books.sleeves != self.books.sleeves:
            yield "the books in memory differ from those on disk"

    def _wrong_diary(self):
        told = Counter()
        for row in self.rows.values():
            if bool(row.fill) != (row.outcome == "traded") or row.cause == "order_unknown":
                yield f"row {row.id} ended as {row.outcome} ({row.cause}) with {row.fill}"
            if row.fill:
                told[row.pair] += row.fill.volume * (1 if row.side == "buy" else -1)
        if +told != self.books.volumes:
            yield f"the diary adds up to {dict(told)}, and the books to {self.books.volumes}"

    def _false_alarms(self):
        """The owner never touches Magpie's money, so reconciliation has nothing to object to."""
        yield from (f"reconciliation raised {alarm}" for alarm in self.alarms)
        if not self.reconciled.agreed:
            yield f"the account was not agreed: {self.reconciled.error}"

    def _orphans(self):
        """Each position has exactly one stop, which both sides agree on and which fits it."""
        resting = {
            o.client_id: o for o in self.sent if o.status == "open" and o.kind == "stop-loss"
        }
        believed = {k: o for k, o in self.orders.items() if o.kind is Kind.STOP and not o.final}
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
            if order.kind is not Kind.STOP and not order.final:
                yield f"order {order.client_id} is still {order.status}"
        for order in self.kraken.orders:
            if not order.key and order.cancel_at:
                yield f"the owner's order {order.txid} was cancelled"
        for problem in self.portfolio.problems.current:
            # A failed slot stands until the next one, and in the calm there is none.
            if problem.kind != "slot_failed":
                yield f"the problem {problem.key} still stands: {dict(problem.placeholders)}"
        if self.portfolio.halt.on:
            yield f"the portfolio halted itself ({self.portfolio.halt.reason})"
