"""Orders and live exchanges for tests, without a portfolio around them."""

from dataclasses import dataclass
from decimal import Decimal
from secrets import token_hex

from aiohttp import ClientSession

from custom_components.magpie.engine.adapters.exchange import Exchange, VenueSettings
from custom_components.magpie.engine.adapters.kraken import account as live
from custom_components.magpie.engine.execution.gateway import tag
from custom_components.magpie.engine.model.errors import VenueError
from custom_components.magpie.engine.model.market import KRAKEN_ENTRY_FEES
from custom_components.magpie.engine.model.orders import Order, OrderType, Side
from custom_components.magpie.engine.model.state import TAG
from tests.engine.workbench import ONE_SLEEVE, of
from tests.standins.models import answer


@dataclass(frozen=True)
class LiveExchange(Exchange):
    """Has its own HTTP session, so that closing it drops its connections as a restart would."""

    session: ClientSession | None = None

    async def close(self):
        await self.session.close()


def open_live(clock, key, secret, fees=KRAKEN_ENTRY_FEES):
    session = ClientSession()
    opened = live.KIND.open(VenueSettings("EUR", fees, clock, session, key=key, secret=secret))
    return LiveExchange(opened.prices, opened.paper, opened.brain, opened.account, session=session)


def order(clock, side="buy", kind="market", volume="0.04", price=2500, funds=101, **fields):
    """Return an order for ether, which the stand-in bids 2500 for."""
    funds = Decimal(funds if side == "buy" else 0)
    amounts = Decimal(volume), Decimal(price), clock.now(), funds
    usual = Order(token_hex(16), "brain", "all", "ETH/EUR", Side(side), OrderType(kind), *amounts)
    return usual._replace(**fields)


async def placed(venue, order):
    return order.reported(await venue.place(order))


async def seen(venue, order):
    """Return the order as the venue now describes it."""
    return order if order.final else order.reported(await venue.look_up(order))


async def traded(venue, order):
    return await seen(venue, await placed(venue, order))


async def eventually(venue, order, clock):
    """Return the first certain answer to a look-up."""
    for _ in range(100):
        try:
            return await venue.look_up(order)
        except VenueError:
            await clock.sleep(5)
    raise AssertionError("the venue never gave an answer")


class LiveBench:
    """A live portfolio of 300 with one sleeve, whose model does as it is told."""

    def __init__(self, workbench, kraken):
        self.workbench, self.kraken = workbench, kraken
        self.portfolio = None

    async def open(self, orders="maker_then_market", *, stops=False, sleeves=ONE_SLEEVE):
        risk = "risk: {stop_loss: {type: fixed_pct, value: 0.08}}\n" if stops else ""
        exchange = open_live(self.workbench.clock, self.kraken.key, self.kraken.secret)
        strategy = f"{sleeves}orders: {orders}\nfeeds: []\n{risk}"
        self.portfolio = await self.workbench.open(strategy, exchange=exchange)
        return self.portfolio

    async def trade(self, side, fraction=0.5, pair="ETH/EUR", sleeve=None):
        """Have the brain decide on a trade, and return its row."""
        self.workbench.stand_ins.models.reply = answer(side, pair, fraction)
        await self.workbench.clock.sleep(5)
        return of(await self.portfolio.cycle(force=True, sleeve=sleeve))[-1]

    def when(self, endpoint, action):
        """Do something once, just as the next call to a private endpoint arrives."""
        waiting = [action]
        self.kraken.faults.choose = lambda name: (
            waiting.pop()() if waiting and name == endpoint else None
        )

    @property
    def sent(self):
        """The type of each order that Kraken accepted from Magpie."""
        return [order.kind for order in self.kraken.orders if order.key]

    def assert_true_books(self, pair="ETH/EUR"):
        books, account = self.portfolio.brain.books, self.kraken.account
        assert books.cash == account.balance("EUR") - 700
        assert books.volumes.get(pair, 0) == account.balance(pair.partition("/")[0])


def own_client_id(portfolio, sleeve):
    """Return an id that marks an order as one of the portfolio's."""
    return portfolio.state.of()[TAG] + tag(sleeve) + "0" * 16
