"""Tries the venue, models and feeds, and says of each what works or what to do.

The checks only read. The `check_connections` action and `scripts/check-services` both run them.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
import logging
import re
from typing import NoReturn

from ..accounting.trader import Trader
from ..adapters.exchange import Exchange
from ..adapters.llm.answers import try_model
from ..adapters.llm.fallback import Chain
from ..adapters.llm.providers import Choice
from ..adapters.llm.registry import ProviderRegistry
from ..data.feeds import Feeds
from ..data.feeds.catalog import feed_named
from ..data.ranking import CoinGecko
from ..data.web import SourceError, explain
from ..execution.reconciliation.preflight import PreflightError, check_key, expiry_problems
from ..kernel import Portfolio
from ..model.account import Account
from ..model.errors import RefusalError, VenueError, VenueRefusalError
from ..model.events import EventBus, FeedRead
from ..model.jobs import side_by_side
from ..model.json import Encoder, Moment
from ..model.llm import Attempt, Model
from ..model.market import Pair, Reading
from ..model.outcomes import Cause
from ..model.ports import Prices
from ..model.records import PORTFOLIO, Transcript
from ..model.text import shortened
from ..model.time import DAY, HOUR, MINUTE, Clock, within
from ..model.web import without_keys
from ..strategies.catalog import models_asked

_LOGGER = logging.getLogger(__name__)

DEADLINE = 90
# The least time that a feed has before a slot.
FEED_SECONDS = 15
# Asked again within this time, a portfolio repeats its report and spares the venue's call counter.
REPORT_LIFE = 15
GATE_SECONDS = 2 * MINUTE
MAX_DETAIL = 400
# Providers quote a wrong key with its middle starred out.
_STARRED_KEY = re.compile(r"[\w-]*\*{3,}[\w-]*")


class CheckKind(StrEnum):
    """What a check tries."""

    PRICES = "prices"
    ACCOUNT = "account"
    MODEL = "model"
    FEED = "feed"


class CheckStatus(StrEnum):
    """How a check ended. SKIPPED could not be tried, and UNUSED has nothing to try."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNUSED = "unused"


class CheckError(Exception):
    """A check did not end well."""

    def __init__(
        self, detail: str, advice: str = "", status: CheckStatus = CheckStatus.FAILED
    ) -> None:
        super().__init__(detail)
        self.advice = advice
        self.status = status


@dataclass(frozen=True, slots=True)
class ConnectionCheck:
    """`run` says what works, or raises. After an `essential` one fails, its lane is skipped."""

    kind: CheckKind
    name: str
    run: Callable[[], Awaitable[str]]
    essential: bool = False
    seconds: float | None = DEADLINE


@dataclass(frozen=True, slots=True)
class CheckResult:
    """What a check found, and what to do about it."""

    kind: CheckKind
    name: str
    status: CheckStatus
    detail: str
    advice: str = ""


# Checks of one service, which run in turn.
type Lane = Sequence[ConnectionCheck]


async def run_checks(lanes: Iterable[Lane], keys: Collection[str]) -> list[CheckResult]:
    """Run the lanes side by side. No result holds any of the keys."""
    ended = await side_by_side([_run_lane(lane) for lane in lanes])
    return [replace(r, detail=_safe(r.detail, keys)) for results in ended for r in results]


def _safe(text: str, keys: Collection[str]) -> str:
    hidden = without_keys(text, *keys)[: 10 * MAX_DETAIL]
    return shortened(_STARRED_KEY.sub("[key]", hidden), MAX_DETAIL)


async def _run_lane(lane: Lane) -> list[CheckResult]:
    results, stopped = [], False
    for check in lane:
        if stopped:
            why = "Not tried, because an earlier check did not pass."
            results.append(CheckResult(check.kind, check.name, CheckStatus.SKIPPED, why))
        else:
            results.append(result := await _run(check))
            stopped = check.essential and result.status not in (CheckStatus.OK, CheckStatus.WARNING)
    return results


async def _run(check: ConnectionCheck) -> CheckResult:
    result = partial(CheckResult, check.kind, check.name)
    try:
        async with asyncio.timeout(check.seconds):
            return result(CheckStatus.OK, await check.run())
    except CheckError as error:
        return result(error.status, str(error), error.advice)
    except VenueError as error:
        return result(CheckStatus.FAILED, str(error), _venue_advice(error))
    except Exception as error:  # noqa: BLE001 - whatever one service sends, the others are reported
        _LOGGER.debug("The check of %s failed (%s)", check.name, type(error).__name__)
        return result(CheckStatus.FAILED, explain(error), _OUTAGE)


_OUTAGE = "Check this machine's connection and the service's status page, then try again."
_NEW_KEY = (
    "Check that the key has not been deleted or limited to another address, or enter a new one "
    "with Reconfigure. A refused key is sent again only after a rest, to avoid a lockout."
)
# For each of the preflight's faults: what is wrong, and what to do.
_KEY_FAULTS = {
    "can_withdraw": ("The key can withdraw funds.", "Turn off its Withdraw permission."),
    "may_withdraw": ("It is not known whether the key can withdraw.", "Try again in a minute."),
    "lacks_permission": ("The key lacks: {}.", "Give it these permissions at the exchange."),
    "limited_history": (
        "The key sees only part of the history.",
        "Remove its query start and end dates.",
    ),
    "clock_wrong": (
        "This machine's clock is {} seconds off the exchange's.",
        "Set the clock right, or orders may be refused.",
    ),
}


def _venue_advice(error: VenueError) -> str:
    if error.bad_key:
        return _NEW_KEY
    if isinstance(error, VenueRefusalError) and error.cause is Cause.VENUE_RATE_LIMITED:
        return "Wait, and stop other programs that use the exchange from this address."
    return _OUTAGE


def price_checks(prices: Prices, pairs: Sequence[Pair], clock: Clock) -> Lane:
    """Return the checks of a venue's public side. Candles and a book are read for one pair."""
    quoted: list[Pair] = []

    async def quotes() -> str:
        listings, found = await prices.listings(), await prices.quotes(pairs)
        quoted.extend(pair for pair in pairs if pair in listings and pair in found)
        if missing := [pair for pair in pairs if pair not in quoted]:
            raise CheckError(
                f"There is no price for {', '.join(missing)}.",
                "If the exchange has stopped trading a coin for good, take it out of the coins.",
                CheckStatus.WARNING if quoted else CheckStatus.FAILED,
            )
        return f"Every pair is listed and has a price ({len(quoted)})."

    async def candles() -> str:
        now = clock.now()
        found = await prices.candles(quoted[0], HOUR, int(now - DAY))
        if not found or not now - 6 * HOUR <= found[-1].time <= now:
            advice = "Check this machine's clock. If it is right, try again later."
            raise CheckError(f"{quoted[0]} has no recent hourly candle.", advice)
        return f"{quoted[0]} has {len(found)} hourly candles for the past day."

    async def book() -> str:
        bids, asks = await prices.order_book(quoted[0])
        if not (bids and asks):
            raise CheckError(f"The book of {quoted[0]} has an empty side.", "Try again later.")
        return f"The book of {quoted[0]} has bids and asks."

    return [
        ConnectionCheck(CheckKind.PRICES, "Quotes", quotes, essential=True),
        ConnectionCheck(CheckKind.PRICES, "Candles", candles),
        ConnectionCheck(CheckKind.PRICES, "Order book", book),
    ]


def account_checks(exchange: Exchange, clock: Clock) -> Lane:
    """Return the checks of a venue's key, if it has one. They state no balance."""
    account, confirm = exchange.account, exchange.check_key
    read = account.balances if account else exchange.wallets
    if read is None:
        return []

    async def balances() -> str:
        await read()
        return "The balances can be read."

    async def key() -> str:
        if account:
            return await _real_key(account, clock)
        if confirm:
            await confirm()
        # A key is confirmed only once, so only a reading shows that it still works.
        await read()
        return "It is the key of a paper account, and can read its wallets."

    check = partial(ConnectionCheck, CheckKind.ACCOUNT)
    return [check("Key", key, essential=True), *([check("Balances", balances)] if account else [])]


async def _real_key(account: Account, clock: Clock) -> str:
    try:
        key = await check_key(account, clock)
    except PreflightError as error:
        if isinstance(error.__cause__, VenueError):
            raise error.__cause__ from None
        found = [_KEY_FAULTS[name][0].format(detail) for name, detail in error.faults.items()]
        advice = [_KEY_FAULTS[name][1] for name in error.faults]
        raise CheckError(" ".join(found), " ".join(advice)) from None
    if expiring := expiry_problems(key, clock.now()):
        raise CheckError(
            f"The key works, but expires on {expiring[0].placeholders['date']}.",
            "Make a new key, and enter it with Reconfigure.",
            CheckStatus.WARNING,
        )
    return "The key is accepted, lacks no permission and cannot withdraw. The clocks agree."


_OTHER_MODEL = "If this keeps happening, choose another model."
_MODEL_ADVICE = {
    Cause.BAD_KEY: "Enter a new key for this provider on the integration's page.",
    Cause.NO_CREDIT: "Add credit with the provider.",
    Cause.RATE_LIMITED: "Try again later. If it lasts, check your limits with the provider.",
    Cause.MODEL_RETIRED: "The provider does not serve this model. Choose another.",
    Cause.UNAVAILABLE: "Check the provider's address, and that it is running.",
    Cause.REQUEST_REJECTED: "Check the model's name, and that it is served in your region.",
    Cause.BUDGET: "Raise the budget in the options, or wait for next month.",
}


type NoteCalls = Callable[[Sequence[Attempt]], None]


def model_check(model: Model, note: NoteCalls) -> ConnectionCheck:
    """Return a check that makes one small call, and hands its requests to `note`."""

    async def run() -> str:
        answer = await try_model(model)
        note(answer.attempts)
        if answer.cause:
            status = CheckStatus.SKIPPED if answer.cause is Cause.BUDGET else CheckStatus.FAILED
            detail = answer.message or f"No usable answer ({answer.cause})."
            raise CheckError(detail, _MODEL_ADVICE.get(answer.cause, _OTHER_MODEL), status)
        return f"It answered in {answer.attempts[-1].seconds:.1f} s."

    # A provider has a deadline of its own.
    return ConnectionCheck(CheckKind.MODEL, str(Choice.of(model)), run, seconds=None)


# Opens feeds that have read nothing yet, and that report to these listeners alone.
type OpenFeeds = Callable[[EventBus], Feeds]

_UNUSED = {
    "offline": ("A simulation reads no feed from outside.", ""),
    "no_key": ("It has no key, so it is left out.", "To use it, enter its key in the options."),
}
_WITHOUT_FEED = "Trading goes on without it."


async def read_feed(open_feeds: OpenFeeds, name: str, pairs: Sequence[Pair]) -> Reading:
    """Fetch a feed afresh, leaving alone what decisions will see. Raises CheckError."""
    events, heard, feed = EventBus(), list[FeedRead](), feed_named(name)
    events.on(FeedRead, heard.append)
    feeds = open_feeds(events)
    if why := feeds.why_unused(name):
        raise CheckError(*_UNUSED[why], CheckStatus.UNUSED)
    # The venue's books come one a second, and a decision may want its turn.
    await feeds.read([name], pairs if feed.outside else pairs[:1], FEED_SECONDS)
    if isinstance(result := heard[0].result, Reading):
        return result
    what = "its key and your plan" if feed.needs_key else "its source"
    raise CheckError(result, f"{_WITHOUT_FEED} Check {what}, or take it out of the strategy.")


def feed_check(open_feeds: OpenFeeds, name: str, pairs: Sequence[Pair]) -> ConnectionCheck:
    """Return the check of a feed."""

    async def run() -> str:
        data = (await read_feed(open_feeds, name, pairs)).data
        if silent := [label for key, label in feed_named(name).sources.items() if key not in data]:
            detail = f"It works, but lacks: {', '.join(silent)}."
            raise CheckError(
                detail, "The models see the rest. Try again later.", CheckStatus.WARNING
            )
        return "It gave a fresh reading."

    return ConnectionCheck(CheckKind.FEED, str(name), run)


def ranking_check(source: CoinGecko, currency: str, clock: Clock) -> ConnectionCheck:
    """Return the check of the source that ranks coins by size."""

    async def run() -> str:
        try:
            return f"It ranks {len(await source.largest(currency, clock.now()))} coins."
        except SourceError as error:
            advice = "The coins stay as they are. Try again later, or enter a CoinGecko key."
            raise CheckError(str(error), advice) from None

    return ConnectionCheck(CheckKind.FEED, "coingecko", run)


@dataclass(frozen=True, slots=True)
class ConnectionReport:
    """`ok` says that everything in use was tried, and works."""

    time: Moment
    ok: bool
    checks: list[CheckResult]


CONNECTION_REPORT = Encoder(ConnectionReport)


class ConnectionChecker:
    """Checks a running portfolio through its own clients, whose pacing and key rests thus hold."""

    def __init__(
        self,
        portfolio: Portfolio,
        registry: ProviderRegistry,
        open_feeds: OpenFeeds,
        keys: Collection[str],
    ) -> None:
        self._portfolio = portfolio
        self._registry = registry
        self._open_feeds = open_feeds
        self._keys = keys
        self._running = asyncio.Lock()
        self._last: ConnectionReport | None = None

    async def check(self) -> ConnectionReport:
        """Try everything, once no sleeve is deciding. Callers at about one time share a report."""
        clock = self._portfolio.clock
        async with self._running:
            if self._last is None or not within(REPORT_LIFE, self._last.time, clock.now()):
                try:
                    await asyncio.wait_for(self._portfolio.gate.async_wait(), GATE_SECONDS)
                except TimeoutError:
                    raise RefusalError("check_busy") from None
                self._last = await self._report()
            return self._last

    async def _report(self) -> ConnectionReport:
        calls: list[Attempt] = []
        results = await run_checks(self._lanes(calls.extend), self._keys)
        if calls:
            await self._portfolio.journal.write(Transcript(PORTFOLIO, calls, purpose="check"))
        ok = not any(r.status in (CheckStatus.FAILED, CheckStatus.SKIPPED) for r in results)
        return ConnectionReport(self._portfolio.clock.now(), ok, results)

    def _lanes(self, note: NoteCalls) -> Iterator[Lane]:
        setup, pairs = self._portfolio.setup, self._portfolio.market.pairs
        traders = [each for each in self._portfolio.traders if not each.config.stands_aside]
        yield price_checks(setup.exchange.prices, pairs, setup.clock)
        yield account_checks(setup.exchange, setup.clock)
        for choice in dict.fromkeys(
            Choice.of(model) for each in traders for model in _models(each)
        ):
            # Without the brain's rights, it gives way to trading and leaves the brain's budget.
            yield [model_check(self._registry.model(str(choice), choice.provider), note)]
        for trader in traders:
            if (fault := trader.config.fault) and fault.cause is Cause.NO_PROVIDER:
                run = partial(_lacks_provider, fault.message)
                yield [ConnectionCheck(CheckKind.MODEL, trader.config.name, run)]
        for name in dict.fromkeys(name for trader in traders for name in trader.feeds):
            yield [feed_check(self._open_feeds, name, pairs)]
        if dynamic := setup.additions.dynamic:
            yield [ranking_check(dynamic.source, setup.currency, setup.clock)]


def _models(trader: Trader) -> Iterator[Model]:
    """Yield each model that a trader may ask, its fallbacks too."""
    if trader.asks_model and (models := trader.config.models):
        for model in models_asked(trader.strategy, models):
            yield from model.models if isinstance(model, Chain) else [model]


async def _lacks_provider(message: str) -> NoReturn:
    raise CheckError(message, "Add the provider on the integration's page, or choose another.")
