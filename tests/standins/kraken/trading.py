"""The private endpoints that place, amend and cancel orders."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
import re

from .keys import Counter
from .markets import COST_MIN, LOT, find
from .matching import Order
from .replies import Refused

CLIENT_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[ -~]{1,18}")
FIELDS = {
    *("nonce", "pair", "type", "ordertype", "volume", "price", "oflags", "cl_ord_id"),
    *("validate", "deadline", "timeinforce", "expiretm", "trigger"),
}
# What a cancel or an amend adds to the pair's counter while the order is younger than each age.
CANCEL_COSTS = {5: 8, 10: 6, 15: 5, 45: 4, 90: 2, 300: 1}
AMEND_COSTS = {5: 3, 10: 2, 15: 1}


def invalid(detail):
    return Refused(f"EGeneral:Invalid arguments:{detail}")


def number(params, name):
    """Read a plain decimal. An exponent or a sign is refused."""
    if not re.fullmatch(r"\d+(\.\d+)?", params.get(name, "")):
        raise invalid(name)
    return Decimal(params[name])


def flag(params, name):
    if params.get(name, "false") not in ("true", "false"):
        raise invalid(name)
    return params.get(name) == "true"


def undashed(client_id):
    return client_id and client_id.replace("-", "")


class Trading:
    """Each public method is the endpoint of that name."""

    def __init__(self, matching):
        self.matching, self.now, self.quirks = matching, matching.now, matching.quirks
        self.counters = defaultdict(lambda: Counter(60, 1))

    def add_order(self, params, key):
        order = self._read(params, key)
        self._check_deadline(params)
        self._check_mode(order)
        self._check_size(order)
        checking = flag(params, "validate")
        if (self.quirks.validate_checks_funds or not checking) and not self.matching.affords(order):
            raise Refused("EOrder:Insufficient funds")
        described = {"descr": {"order": order.description}}
        if checking:
            return described
        self._count(order.market, 1)
        self._check_company(order)
        return {**described, "txid": [self.matching.accept(order).txid]}

    def amend_order(self, params, key):
        self._check_deadline(params)
        order = self.named(params)
        self._check_mode(order)
        self._count(order.market, 1 + self._cost_by_age(order, AMEND_COSTS))
        price_field = "limit_price" if order.kind == "limit" else "trigger_price"
        volume = number(params, "order_qty") if "order_qty" in params else order.volume
        price = number(params, price_field) if price_field in params else order.price
        if (volume, price) == (order.volume, order.price):
            raise invalid("nothing to amend")
        wanted = replace(order, volume=volume, price=price)
        self._check_size(wanted)
        self._check_price(wanted)
        asset, amount = self.matching.needs(wanted)
        if amount > self.matching.free(asset, order):
            raise Refused("EOrder:Insufficient funds")
        order.volume, order.price, order.amended = volume, price, True
        if order.remaining <= 0:
            self.matching.end(order, "canceled", "User requested")
        self.matching.catch_up()
        return {"amend_id": self.matching.account.new_id("A")}

    def cancel_order(self, params, key):
        if self.matching.public.mode == "maintenance":
            raise Refused("EService:Unavailable")
        order = self.named(params)
        self._count(order.market, self._cost_by_age(order, CANCEL_COSTS))
        order.cancel_at = order.cancel_at or self.now() + self.quirks.cancel_lag
        self.matching.catch_up()
        return {"count": 1, "pending": True} if self.quirks.cancel_lag else {"count": 1}

    def named(self, params):
        """Return the open order that a request names."""
        for order in self.matching.open:
            by_client = order.client_id and order.client_id == undashed(params.get("cl_ord_id"))
            if by_client or order.txid == params.get("txid"):
                return order
        raise Refused(self.quirks.unknown_order_error)

    def _read(self, params, key):
        if unknown := set(params) - FIELDS:
            raise invalid(min(unknown))
        side, kind = params.get("type"), params.get("ordertype")
        flags = tuple(filter(None, params.get("oflags", "").split(",")))
        if side not in ("buy", "sell") or kind not in ("market", "limit", "stop-loss"):
            raise invalid("type")
        allowed = {"fciq", "fcib", "nompp", "post" if kind == "limit" else ""}
        if set(flags) - allowed - ({"viqc"} if (side, kind) == ("buy", "market") else set()):
            raise invalid("oflags")
        if not CLIENT_ID.fullmatch(params.get("cl_ord_id", "none")):
            raise invalid("cl_ord_id")
        return Order(
            find(self.matching.public.markets, params.get("pair")),
            side,
            kind,
            number(params, "volume"),
            Decimal(0) if kind == "market" else number(params, "price"),
            flags,
            undashed(params.get("cl_ord_id")),
            self._expiry(params),
            key.key,
        )

    def _expiry(self, params):
        if params.get("timeinforce", "GTC") != "GTD":
            return 0
        text = params.get("expiretm", "")
        if not re.fullmatch(r"\+?\d+", text):
            raise invalid("expiretm")
        moment = int(text) + (self.now() if text.startswith("+") else 0)
        if not 5 <= moment - self.now() <= 31 * 86_400:
            raise invalid("expiretm")
        return moment

    def _check_deadline(self, params):
        if "deadline" in params:
            ahead = datetime.fromisoformat(params["deadline"]).timestamp() - self.now()
            if not 2 <= ahead <= 60:
                raise Refused("EService:Deadline elapsed") if ahead < 2 else invalid("deadline")

    def _check_mode(self, order):
        mode = self.matching.mode(order.market)
        if mode == "maintenance":
            raise Refused("EService:Unavailable")
        fits = {"post_only": "post" in order.flags, "limit_only": order.kind == "limit"}
        if not fits.get(mode, mode == "online"):
            raise Refused(f"EService:Market in {mode} mode")

    def _check_size(self, order):
        market, price = order.market, order.price or order.market.price
        volume = order.volume / price if "viqc" in order.flags else order.volume
        if order.volume % LOT:
            raise invalid("volume")
        if order.price % market.tick:
            raise Refused(f"EOrder:Invalid price:only {market.decimals} decimals are allowed")
        if volume < Decimal(market.ordermin):
            raise Refused(self.quirks.too_small_error)
        if volume * price < COST_MIN:
            raise Refused("EOrder:Cost minimum not met")

    def _check_price(self, order):
        if order.kind == "stop-loss" and order.triggered and not self.quirks.passed_stops_fire:
            raise Refused("EOrder:Invalid price")
        if "post" in order.flags and order.crosses and self.quirks.post_only_errors:
            raise Refused("EOrder:Post only order")

    def _check_company(self, order):
        self._check_price(order)
        others = self.matching.open
        if order.client_id and any(other.client_id == order.client_id for other in others):
            raise Refused(self.quirks.duplicate_id_error)
        if (
            sum(other.market is order.market for other in others)
            >= self.quirks.open_orders_per_pair
        ):
            raise Refused("EOrder:Orders limit exceeded")

    def _cost_by_age(self, order, costs):
        return next((cost for age, cost in costs.items() if self.now() - order.opened < age), 0)

    def _count(self, market, cost):
        if self.quirks.private_limits and not self.counters[market.key].allows(cost, self.now()):
            raise Refused("EOrder:Rate limit exceeded")
