"""What Magpie assumes of feeds, the sources of history and model providers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise

from aiohttp import ClientSession

from custom_components.magpie.engine.adapters.llm.answers import try_model
from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS, Access
from custom_components.magpie.engine.adapters.llm.registry import ProviderRegistry, Transports
from custom_components.magpie.engine.data.feeds import open_feeds
from custom_components.magpie.engine.data.feeds.catalog import FEEDS
from custom_components.magpie.engine.data.feeds.feed import Ask, Values
from custom_components.magpie.engine.data.feeds.markets import (
    FED_FUNDS,
    FUNDING,
    KRAKEN_ENDS,
    MACRO_SERIES,
    RATE_DAYS,
)
from custom_components.magpie.engine.data.feeds.metrics import ONCHAIN_METRICS
from custom_components.magpie.engine.data.ranking import CATEGORIES, CoinGecko
from custom_components.magpie.engine.data.web import StatusError, Web
from custom_components.magpie.engine.lab.candle_files.markets import SOURCES, Source
from custom_components.magpie.engine.lab.connections import (
    FEED_SECONDS,
    CheckError,
    CheckKind,
    CheckStatus,
    ConnectionCheck,
    Lane,
    feed_check,
    model_check,
    ranking_check,
    read_feed,
)
from custom_components.magpie.engine.model.candles import Candle
from custom_components.magpie.engine.model.llm import Attempt, Model
from custom_components.magpie.engine.model.outcomes import Cause
from custom_components.magpie.engine.model.ports import Prices
from custom_components.magpie.engine.model.time import DAY, HOUR, Clock

from .kraken import PAIRS, expect

WRONG_KEY = "sk-magpie-check-not-a-real-key"
HISTORY = 2 * 365 * DAY
# Without a key, CoinGecko allows only a few calls a minute.
COINGECKO_PACE = 15
_check = partial(ConnectionCheck, CheckKind.FEED)


def feed_lanes(
    session: ClientSession, prices: Prices, keys: Mapping[str, str], clock: Clock
) -> Iterator[Lane]:
    """Yield each feed's checks. One that carries on without a part is asked for every part."""
    feeds, web = partial(open_feeds, prices, session, clock, keys), Web(session)
    read: dict[str, Values] = {}

    async def values(name: str) -> Values:
        if name not in read:
            read[name] = (await read_feed(feeds, name, PAIRS)).data
        return read[name]

    async def has(name: str, wanted: Mapping[str, str], coin: str = "") -> str:
        found = (await values(name)).get(coin, {}) if coin else await values(name)
        missing = [key for key in wanted if key not in found]
        expect(not missing, f"No fresh figure could be read for {', '.join(missing)}.")
        return f"It has {', '.join(wanted)}."

    async def rates() -> str:
        await has("macro", {FED_FUNDS: ""})
        _, rate, *changes = (await values("macro"))[FED_FUNDS]
        expect(len(changes) == len(RATE_DAYS), f"Its rows do not reach {max(RATE_DAYS)} days back.")
        return f"The rate is {rate}%."

    async def funding(source: str, now: float) -> str:
        found = await FUNDING.fetch(Ask(PAIRS, int(now), 2 * FEED_SECONDS, web, prices))
        expect(found.get("source") == source, "No funding rate could be read from it.")
        rate, _ = found["coins"]["BTC"]
        expect(abs(rate) < 1_000, f"{rate}% a year cannot be bitcoin's rate: the unit has changed.")
        return f"Bitcoin's rate is {rate}% a year."

    gecko = CoinGecko(web, keys.get("coingecko", ""))

    async def category(name: str) -> str:
        await clock.sleep(0 if "coingecko" in keys else COINGECKO_PACE)
        expect(await gecko.members(name), "It lists no coin.")
        return "It lists coins."

    own = {
        "macro": [
            _check("FRED: each series is a CSV file", partial(has, "macro", MACRO_SERIES)),
            _check("New York Fed: refRates has effectiveDate and percentRate", rates),
        ],
        "onchain": [
            _check("Coin Metrics: every metric", partial(has, "onchain", ONCHAIN_METRICS, "BTC"))
        ],
        # The feed turns to its second source alone once the first has ended.
        "funding": [
            _check(f"{source}: fields and units of funding", partial(funding, source, now))
            for source, now in (("Kraken", clock.now()), ("Hyperliquid", KRAKEN_ENDS))
            if source != "Kraken" or now < KRAKEN_ENDS
        ],
    }
    for name in FEEDS:
        usual = replace(feed_check(feeds, name, PAIRS), name=f"Feed {name}: its fields")
        yield own.get(name, [usual])
    yield [
        replace(ranking_check(gecko, "EUR", clock), name="CoinGecko: the largest coins"),
        *(_check(f"CoinGecko: category {name}", partial(category, name)) for name in CATEGORIES),
    ]


def history_lanes(session: ClientSession, clock: Clock) -> Iterator[Lane]:
    """Yield the checks of each source of past candles."""

    async def page(source: Source, coin: str, since: int | None, limit: int) -> list[Candle]:
        await clock.sleep(source.pace)
        rows = await Web(session).json(*source.ask(f"{coin}/{source.dollar}", HOUR, since, limit))
        return list(map(source.candle, rows))

    async def old(source: Source) -> str:
        since = int(clock.now() - HISTORY) // DAY * DAY
        candles = await page(source, "BTC", since, source.page)
        expect(len(candles) == source.page, f"A page has {len(candles)} rows, not {source.page}.")
        expect(since <= candles[0].time < since + DAY, "The page does not begin at the start.")
        expect(all(a.time < b.time for a, b in pairwise(candles)), "It is not oldest first.")
        bounded = all(
            c.low <= min(c.open, c.close) <= max(c.open, c.close) <= c.high for c in candles
        )
        expect(bounded, "Prices lie outside the low and the high: its columns have moved.")
        expect(not any(c.time % HOUR for c in candles), "Its times are not those of the open.")
        return f"A page has {source.page} candles from two years ago, oldest first."

    async def newest(source: Source) -> str:
        candles = await page(source, "BTC", None, 1)
        expect(candles and abs(clock.now() - candles[0].time) < DAY, "It is not today's.")
        return "It is today's."

    async def unlisted(source: Source) -> str:
        try:
            expect(not await page(source, "ZZQ", None, 1), "It has candles.")
        except StatusError as error:
            if error.reply[0] != 400:
                raise
        return "It gives HTTP 400 or an empty list."

    named = {
        "pages of old candles": old,
        "the newest candle comes without a start": newest,
        "the reply for an unlisted pair": unlisted,
    }
    for source in SOURCES:
        yield [
            ConnectionCheck(
                CheckKind.PRICES, f"{source.name} history: {name}", partial(run, source)
            )
            for name, run in named.items()
        ]


def provider_lanes(transports: Transports, keys: Mapping[str, str], clock: Clock) -> Iterator[Lane]:
    """Yield the checks of each hosted provider that has a key."""
    for name, provider in PROVIDERS.items():
        if provider.base_url and name in keys:
            yield _provider_lane(name, keys[name], transports, clock)


def _provider_lane(name: str, key: str, transports: Transports, clock: Clock) -> Lane:
    provider, calls = PROVIDERS[name], list[Attempt]()

    def model(key: str, label: str) -> Model:
        return ProviderRegistry([Access(name, key)], transports, clock).model(label, name)

    async def usage() -> str:
        if not (answered := [call for call in calls if not call.cause]):
            raise CheckError("No model answered.", status=CheckStatus.SKIPPED)
        counted = all(call.input_tokens and call.output_tokens is not None for call in answered)
        expect(counted, "A reply has no token counts that Magpie can read.")
        return "Each reply counts its tokens."

    async def wrong_key() -> str:
        answer = await try_model(model(WRONG_KEY, provider.fast))
        taken = answer.cause or "an answer"
        expect(answer.cause is Cause.BAD_KEY, f"Magpie takes it for {taken}. {answer.message}")
        return answer.message

    answers = (model_check(model(key, m), calls.extend) for m in (provider.fast, provider.deep))
    return [
        *(replace(check, name=f"{check.name}: it answers in JSON") for check in answers),
        ConnectionCheck(CheckKind.MODEL, f"{name}: replies state their usage", usage),
        ConnectionCheck(CheckKind.MODEL, f"{name}: the reply to a wrong key", wrong_key),
    ]
