"""One account's money. Balances change only through lines in its ledger."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count

from .markets import altname, asset_id, decimals


@dataclass
class Line:
    id: str
    refid: str
    time: float
    type: str
    subtype: str
    asset: str
    amount: Decimal
    fee: Decimal
    balance: Decimal
    # Fields that replies show in place of the true ones.
    oddities: dict = field(default_factory=dict)


def rounded(amount, asset):
    return Decimal(str(amount)).quantize(Decimal(10) ** -decimals(asset))


class Account:
    """Its methods take everyday names, such as BTC. The fees are in percent."""

    def __init__(self, now, quirks):
        self.now, self.quirks = now, quirks
        self.iban = "AA00 TEST 0000 0001"
        self.maker_fee, self.taker_fee = Decimal("0.40"), Decimal("0.80")
        self.balances = defaultdict(Decimal)
        self.ledger = []
        self._numbers = count(1)

    def new_id(self, letter):
        digits = f"{next(self._numbers):016d}"
        return f"{letter}{digits[:5]}-{digits[5:10]}-{digits[10:]}"

    def balance(self, name):
        return self.balances.get(asset_id(name), Decimal(0))

    def post(self, kind, asset, amount, fee=0, refid=None, subtype=""):
        """Add a line. Here the asset goes by Kraken's id."""
        amount, fee = rounded(amount, asset), rounded(fee, asset)
        balance = self.balances[asset] + amount - fee
        assert balance >= 0, f"the account would be left with {balance} {asset}"
        self.balances[asset] = balance
        ids = self.new_id("L"), refid or self.new_id("R")
        self.ledger.append(Line(*ids, self.now(), kind, subtype, asset, amount, fee, balance))
        return self.ledger[-1]

    def deposit(self, name, amount, fee=0):
        return self.post("deposit", asset_id(name), amount, fee)

    def withdraw(self, name, amount, fee=0):
        return self.post("withdrawal", asset_id(name), -amount, fee)

    def reward(self, name, amount):
        return self.post("earn", asset_id(name), amount, subtype="reward")

    def stake(self, name, amount):
        """Move coins to a balance that cannot be traded."""
        asset = asset_id(name)
        line = self.post("earn", asset, -amount, subtype="allocation")
        self.post("earn", f"{altname(asset)}.S", amount, refid=line.refid, subtype="allocation")

    def buy_by_card(self, name, amount, cost):
        """Buy in Kraken's app, which makes no order."""
        cash = "EUR.HOLD" if self.quirks.card_purchases_hold else "ZEUR"
        self.post("deposit", cash, cost)
        line = self.post("spend", cash, -cost)
        self.post("receive", asset_id(name), amount, refid=line.refid)

    def shown_as(self, asset):
        """Return the name under which replies show an asset."""
        earning = self.quirks.rewards_suffix and decimals(asset) > 4 and "." not in asset
        return f"{altname(asset)}.F" if earning else asset
