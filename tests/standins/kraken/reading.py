"""The private endpoints that only read."""

from decimal import ROUND_DOWN, Decimal
from uuid import UUID

from .markets import decimals, find
from .replies import Refused
from .trading import flag, invalid, undashed


def stated(amount, market):
    """Orders and trades give money cut to the pair's decimals. Only the ledger is exact."""
    return f"{Decimal(amount).quantize(market.tick, ROUND_DOWN):f}"


class Reading:
    """Each public method is the endpoint of that name."""

    def __init__(self, matching):
        self.matching, self.account = matching, matching.account
        self.now, self.quirks = matching.now, matching.quirks

    def get_api_key_info(self, params, key):
        info = {
            "api_key": key.key,
            "iban": self.account.iban,
            "permissions": list(key.permissions),
            "nonce": str(key.nonce),
            "valid_until": str(key.valid_until),
            "query_from": str(key.query_from),
            "query_to": "0",
        }
        if self.quirks.camel_case_key_info:
            return {name[0] + name.title().replace("_", "")[1:]: v for name, v in info.items()}
        return info

    def withdraw_methods(self, params, key):
        return [{"asset": "XXBT", "method": "Bitcoin", "minimum": "0.0004"}]

    def balance(self, params, key):
        return {name: row["balance"] for name, row in self.balance_ex(params, key).items()}

    def balance_ex(self, params, key):
        rows = {}
        for asset, total in self.account.balances.items():
            amount, held = (f"{n:.{decimals(asset)}f}" for n in (total, self.matching.held(asset)))
            rows[asset] = {"balance": amount, "hold_trade": held}
            if (shown := self.account.shown_as(asset)) != asset:
                rows[asset]["balance"] = "0"
                rows[shown] = {"balance": amount, "hold_trade": "0"}
        if self.quirks.balances_as_numbers:
            return {name: {k: float(v) for k, v in row.items()} for name, row in rows.items()}
        return rows

    def trade_volume(self, params, key):
        result = {"currency": "ZUSD", "volume": "0.0000"}
        if "pair" in params and self.quirks.states_fees:
            keys = [find(self.matching.public.markets, n).key for n in params["pair"].split(",")]
            rates = {"fees": self.account.taker_fee, "fees_maker": self.account.maker_fee}
            result |= {name: {k: {"fee": f"{r:.4f}"} for k in keys} for name, r in rates.items()}
        return result

    def open_orders(self, params, key):
        orders = [order for order in self._orders(params) if order.status == "open"]
        return {"open": {order.txid: self._order(order, params) for order in orders}}

    def closed_orders(self, params, key):
        def times(order):
            ends = {"open": [order.opened], "close": [order.closed]}
            return ends.get(params.get("closetime"), [order.opened, order.closed])

        orders = [order for order in self._orders(params) if order.status != "open"]
        orders.sort(key=lambda order: order.closed)
        rows = [(order.txid, times(order), order) for order in orders]
        return self._page("closed", rows, lambda order: self._order(order, params), params, key)

    def query_orders(self, params, key):
        txids = self._ids(params, 50, self.matching.orders, "EOrder:Invalid order")
        return {o.txid: self._order(o, params) for o in self._orders(params) if o.txid in txids}

    def trades_history(self, params, key):
        rows = [(trade.id, [trade.time], trade) for trade in self.matching.trades.values()]
        return self._page("trades", rows, self._trade, params, key)

    def query_trades(self, params, key):
        ids = self._ids(params, 20, self.matching.trades, "EOrder:Invalid order")
        return {name: self._trade(self.matching.trades[name]) for name in ids}

    def ledgers(self, params, key):
        latest = self.now() - self.quirks.ledger_lag
        rows = [(line.id, [line.time], line) for line in self.account.ledger if line.time <= latest]
        return self._page("ledger", rows, self._line, params, key)

    def _ids(self, params, most, known, error):
        ids = params.get("txid", "").split(",")
        if len(ids) > most:
            raise invalid("txid")
        if any(name not in known for name in ids):
            raise Refused(error)
        return ids

    def _orders(self, params):
        wanted, latest = undashed(params.get("cl_ord_id")), self.now() - self.quirks.read_lag
        orders = self.matching.orders.values()
        return [o for o in orders if o.opened <= latest and wanted in (None, o.client_id)]

    def _page(self, name, rows, describe, params, key):
        """Answer newest first. `start` is exclusive and `end` inclusive."""
        start = max(float(params.get("start", 0)), key.query_from)
        end = float(params.get("end", "inf"))
        rows = [row for row in reversed(rows) if all(start < time <= end for time in row[1])]
        ids, cursors = [row[0] for row in rows], self.quirks.has_cursors
        cursors = cursors and flag(params, "with_cursor")
        offset = int(params.get("ofs", 0)) if self.quirks.has_offsets else 0
        first = ids.index(params["cursor"]) if "cursor" in params else offset
        last = first + self.quirks.page_size
        result = {name: {row[0]: describe(row[2]) for row in rows[first:last]}, "count": len(rows)}
        if self.quirks.counts_as_text:
            result["count"] = str(len(rows))
        if cursors:
            result["count"] = None if name == "ledger" else 0
            result["cursor"] = {"next": ids[last] if last < len(ids) else None}
        return result

    def _order(self, order, params):
        market, filled = order.market, order.filled
        cost = sum(trade.cost for trade in order.trades)
        in_cash = self.quirks.executed_in_cash and "viqc" in order.flags
        marks = {"stopped": order.fired, "amended": order.amended}
        info = {
            "refid": None,
            "userref": None,
            "status": order.status,
            "opentm": order.opened,
            "starttm": 0,
            "expiretm": order.expires,
            "descr": {
                "pair": market.altname,
                "type": order.side,
                "ordertype": order.label or order.kind,
                "price": order.stated_price,
                "price2": "-0.5000%" if order.label == "trailing-stop-limit" else "0",
                "leverage": order.leverage,
                "order": order.description,
                "close": "",
            },
            "vol": f"{order.volume:.8f}",
            "vol_exec": f"{cost if in_cash else filled:.8f}",
            "cost": stated(cost, market),
            "fee": stated(sum(trade.fee for trade in order.trades), market),
            "price": stated(cost / filled if filled else 0, market),
            "stopprice": stated(order.price if order.fired else 0, market),
            "limitprice": "0",
            "misc": ",".join(name for name, marked in marks.items() if marked),
            "oflags": ",".join(order.flags),
        }
        if order.client_id:
            dashed = self.quirks.dashed_client_ids and len(order.client_id) == 32
            info["cl_ord_id"] = str(UUID(order.client_id)) if dashed else order.client_id
        if order.closed:
            info |= {"closetm": order.closed, "reason": order.reason}
        if order.trades and params.get("trades") in ("true", "True"):
            info["trades"] = [trade.id for trade in order.trades]
        return info | order.oddities

    def _trade(self, trade):
        order = trade.order
        return {
            "ordertxid": order.txid,
            "pair": order.market.key,
            "time": trade.time,
            "type": order.side,
            "ordertype": order.label or order.kind,
            "price": f"{trade.price:f}",
            "cost": stated(trade.cost, order.market),
            "fee": stated(trade.fee, order.market),
            "vol": f"{trade.volume:.8f}",
            "margin": "0",
            "misc": "",
            "maker": trade.maker,
        }

    def _line(self, line):
        return {
            **{name: getattr(line, name) for name in ("refid", "time", "type", "subtype")},
            **{name: f"{getattr(line, name):f}" for name in ("amount", "fee", "balance")},
            "aclass": "currency",
            "asset": self.account.shown_as(line.asset),
        } | line.oddities
