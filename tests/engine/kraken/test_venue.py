"""Orders at Kraken: what is sent, what is booked, and when an order counts as absent."""

import asyncio
from decimal import Decimal

import pytest

from custom_components.magpie.engine.model.errors import VenueError, VenueRefusalError
from custom_components.magpie.engine.model.market import Fees
from custom_components.magpie.engine.model.orders import Fill
from custom_components.magpie.engine.model.outcomes import Cause
from custom_components.magpie.engine.model.time import DAY, MINUTE
from tests.standins.kraken import Fault

from .support import eventually, order, placed, seen, traded

ACCEPTED_UNSEEN = [Fault.DROP_REPLY, Fault.ERROR_AFTER, Fault.BUSY_AFTER, Fault.GARBLED_REPLY]


@pytest.fixture
async def stop(venue, kraken, clock):
    kraken.account.deposit("ETH", 1)
    return await placed(venue, order(clock, "sell", "stop", price=2300))


async def test_a_limit_is_post_only_and_ends_by_itself(venue, kraken, clock):
    limit = await placed(venue, order(clock, kind="limit", expires_at=clock.now() + 120))

    (sent,) = kraken.calls("AddOrder")
    assert (sent["oflags"], sent["cl_ord_id"]) == ("fciq,post", limit.client_id)
    assert sent["deadline"] == "2027-01-05T07:00:20Z"
    await clock.sleep(121)
    assert (await seen(venue, limit)).remark == "Order expired"


@pytest.mark.parametrize("in_coin", [False, True])
@pytest.mark.parametrize("pair", ["BTC/EUR", "DOGE/EUR"])
async def test_a_fill_is_exactly_what_the_balances_moved_by(venue, kraken, clock, pair, in_coin):
    kraken.quirks.fees_in_coin, kraken.quirks.page_size = in_coin, 3
    kraken.markets[pair].level_cost = Decimal(33)
    coin = pair.partition("/")[0]

    bought = (await traded(venue, order(clock, pair=pair))).fill

    assert len(kraken.orders[0].trades) == 4
    assert bought.volume == kraken.account.balance(coin)
    assert bought.cost + bought.fee == 1000 - kraken.account.balance("EUR") <= 101
    assert bought.fee == pytest.approx(Decimal("0.8"), abs=Decimal("0.01"))

    sold = (await traded(venue, order(clock, "sell", volume=bought.volume, pair=pair))).fill

    assert kraken.account.balance(coin) == bought.volume - sold.volume < Decimal("1e-8")
    assert kraken.account.balance("EUR") == 1000 - bought.cost - bought.fee + sold.cost - sold.fee


async def test_a_sale_that_paid_its_fee_in_the_coin_is_booked_so(venue, kraken, clock, stop):
    kraken.orders[0].flags = ("fcib",)
    kraken.markets["ETH/EUR"].price = 2000

    assert (await seen(venue, stop)).fill == Fill(*map(Decimal, ("0.04032", "80.64", "0.64")))


@pytest.mark.parametrize("kind", ["market", "limit"])
async def test_a_buy_keeps_to_its_funds_when_the_fee_has_risen(connect, kraken, clock, kind):
    exchange = connect(fees=Fees(Decimal(0), Decimal(0)))
    kraken.account.maker_fee = kraken.account.taker_fee = Decimal(2)
    kraken.markets["ETH/EUR"].price = 4000

    await placed(exchange.brain, order(clock, kind=kind, funds=100))
    kraken.markets["ETH/EUR"].price = 2000

    assert 900 <= kraken.account.balance("EUR") < Decimal("900.02")
    assert exchange.prices.fees == (Decimal("0.02"), Decimal("0.02"))


@pytest.mark.parametrize("dashed", [False, True])
@pytest.mark.parametrize("fault", ACCEPTED_UNSEEN)
async def test_an_order_whose_reply_was_lost_is_found(venue, kraken, clock, fault, dashed):
    kraken.quirks.read_lag, kraken.quirks.dashed_client_ids = 25, dashed
    kraken.faults.add("AddOrder", fault)
    buy = order(clock)

    with pytest.raises(VenueError) as raised:
        await venue.place(buy)

    assert not isinstance(raised.value, VenueRefusalError)
    report = await eventually(venue, buy, clock)
    assert (report.closed, report.fill.volume) == (True, kraken.account.balance("ETH"))


@pytest.mark.parametrize(("delay", "lands"), [(12, True), (19, False), (200, False)])
@pytest.mark.parametrize("ahead", [0, -30])
async def test_a_late_request_is_waited_for_until_its_deadline(
    venue, kraken, clock, delay, lands, ahead
):
    kraken.quirks.clock_ahead, kraken.faults.delay = ahead, delay - ahead
    kraken.faults.add("AddOrder", Fault.LATE_REQUEST)
    buy = order(clock)
    with pytest.raises(VenueError):
        await venue.place(buy)

    report = await eventually(venue, buy, clock)

    await clock.sleep(DAY)
    assert bool(report) == bool(kraken.orders) == lands


async def test_an_order_from_a_clock_years_ahead_does_not_stay_in_doubt(venue, clock):
    assert await eventually(venue, order(clock, placed_at=clock.now() + 900 * DAY), clock) is None


async def test_an_order_that_kraken_accepted_is_never_called_absent(venue, kraken, clock):
    buy = await placed(venue, order(clock))
    kraken.quirks.read_lag = 2 * DAY
    for _ in range(3):
        await clock.sleep(10 * MINUTE)
        with pytest.raises(VenueError, match="does not list the order yet"):
            await venue.look_up(buy)


@pytest.mark.parametrize("in_cash", [False, True])
async def test_a_fill_waits_for_the_ledger_but_not_for_ever(venue, kraken, clock, in_cash):
    kraken.quirks.ledger_lag, kraken.quirks.executed_in_cash = DAY, in_cash
    buy = await placed(venue, order(clock))
    with pytest.raises(VenueError, match="ledger"):
        await venue.look_up(buy)

    stated = (await eventually(venue, buy, clock)).fill.volume
    assert stated == pytest.approx(kraken.account.balance("ETH"), rel=Decimal("1e-5"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("EOrder:Insufficient funds", Cause.VENUE_REFUSED),
        ("EGeneral:Invalid arguments:volume minimum not met", Cause.VENUE_REFUSED),
        ("EAccount:Invalid permissions:ETH trading restricted", Cause.VENUE_REFUSED),
        ("EService:Market in limit_only mode", Cause.VENUE_CLOSED),
        ("EOrder:Domain rate limit exceeded", Cause.VENUE_RATE_LIMITED),
        ("EService: Throttled: 1799132410", Cause.VENUE_RATE_LIMITED),
        ("EGeneral:Permission denied", Cause.VENUE_BAD_KEY),
        ("EService:Deadline elapsed", None),
        ("EService:Unavailable", None),
        ("EGeneral:Internal error:5", None),
        ("EAPI:Invalid nonce", None),
        ("EOrder:Something new", None),
    ],
)
async def test_only_a_known_refusal_counts_as_one(venue, kraken, clock, text, cause):
    kraken.faults.add("AddOrder", text)

    with pytest.raises(VenueError) as raised:
        await venue.place(order(clock))

    assert getattr(raised.value, "cause", None) == cause
    assert len(kraken.calls("AddOrder")) == 1


async def test_an_order_that_cannot_be_written_is_refused_unsent(venue, kraken, clock):
    kraken.public.down = True
    with pytest.raises(VenueRefusalError, match="502"):
        await venue.place(order(clock))
    kraken.public.down = False
    await clock.sleep(MINUTE)
    with pytest.raises(VenueRefusalError, match="does not list"):
        await venue.place(order(clock, pair="NONE/EUR"))
    assert not kraken.calls("AddOrder")


async def test_a_stop_can_be_placed_while_the_public_side_is_down(venue, kraken, clock, stop):
    await clock.sleep(DAY)
    kraken.public.down = True

    assert not (await traded(venue, order(clock, "sell", "stop", price=2200))).final


@pytest.mark.parametrize("error", ["EOrder:Unknown order", "EOrder:Invalid order"])
async def test_cancelling_twice_is_harmless(venue, kraken, stop, error):
    kraken.quirks.unknown_order_error = error
    await venue.cancel(stop._replace(venue_id=None))
    await venue.cancel(stop)

    assert (await seen(venue, stop)).final


async def test_a_refused_cancel_is_told(venue, kraken, stop):
    kraken.faults.add("CancelOrder", "EOrder:Rate limit exceeded")
    with pytest.raises(VenueRefusalError):
        await venue.cancel(stop)


@pytest.mark.parametrize("fault", [None, *ACCEPTED_UNSEEN])
async def test_moving_a_stop_can_be_repeated(venue, kraken, stop, fault):
    kraken.faults.add("AmendOrder", fault)
    for _ in range(2):
        await venue.amend(stop._replace(price=Decimal("2400.004")))

    assert [(resting.txid, resting.price) for resting in kraken.orders] == [(stop.venue_id, 2400)]


async def test_a_move_that_did_not_happen_is_an_error(venue, kraken, stop):
    higher = stop._replace(price=Decimal(2400))
    kraken.faults.add("AmendOrder", Fault.DROP_REQUEST, 2)
    kraken.faults.add("QueryOrders", Fault.DROP_REQUEST)
    for _ in range(2):
        with pytest.raises(VenueError):
            await venue.amend(higher)

    kraken.markets["ETH/EUR"].price = 2200
    with pytest.raises(VenueRefusalError):
        await venue.amend(higher)


async def test_many_resting_orders_share_one_query(venue, kraken, clock):
    limits = [await traded(venue, order(clock, kind="limit")) for _ in range(6)]
    await clock.sleep(5)
    kraken.fill(kraken.orders[3])
    before = len(kraken.calls("QueryOrders"))

    ended = [(await seen(venue, limit)).final for limit in limits]

    assert ended == [False, False, False, True, False, False]
    assert len(kraken.calls("QueryOrders")) == before + 1


async def test_an_order_does_not_queue_behind_reads(venue, account, kraken, clock, stop):
    reads = asyncio.gather(*(account.balances() for _ in range(30)))

    await venue.cancel(stop)

    assert len(kraken.calls("BalanceEx")) < 15
    await reads
