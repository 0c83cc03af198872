"""Years of candles from Binance or Bitfinex."""

from aiohttp import ClientSession, web
import pytest

from custom_components.magpie.engine.data.web import Web
from custom_components.magpie.engine.lab.candle_files.download import Download, pairs_named
from custom_components.magpie.engine.lab.candle_files.reader import read_candles
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.time import DAY, HOUR, ManualClock
from tests.standins.history import HistoryStandIn
from tests.standins.server import serve

from .support import FIRST, walk

CANDLES = walk(3_600)
# Half an hour into this candle.
OPEN = 3_500
FILE = "binance_BTC-USDT_1h.csv"


@pytest.fixture
async def source(monkeypatch, only_loopback):
    stand_in = HistoryStandIn(ManualClock(FIRST + OPEN * HOUR + 1_800))
    stand_in.candles["BTCUSDT", HOUR] = CANDLES
    async with serve(stand_in) as url:
        monkeypatch.setenv("MAGPIE_URL", url)
        yield stand_in


@pytest.fixture
async def download(source, tmp_path):
    async def run(*pairs, start=FIRST, size=HOUR, clock=source.clock, **more):
        pairs = pairs or ["BTC/EUR"]
        return await Download(Web(session), clock, tmp_path, pairs, size, start, **more).complete()

    async with ClientSession() as session:
        yield run


def stored(path):
    return list(read_candles(path).table.series())


def failures(count, status=503):
    return [web.Response(status=status) for _ in range(count)]


async def test_only_finished_candles_are_kept_whatever_the_clock_says(download, source, tmp_path):
    seen = []

    result = await download(clock=ManualClock(source.clock.now() + DAY), on_progress=seen.append)

    (file,) = result["files"]
    assert stored(tmp_path / FILE) == CANDLES[:OPEN]
    assert (file["file"], file["source"], file["candles"]) == (FILE, "Binance BTC/USDT", OPEN)
    assert file["notes"] == [
        "The prices are Binance's, not the venue's.",
        "They are in USDT, not EUR, so moves between the two are left out.",
    ]
    shares = [each["progress"] for each in seen]
    assert shares == sorted(shares)
    assert (shares[0], shares[-1], len(set(shares))) == (0, 1, 5)


async def test_a_file_is_topped_up_at_both_ends(download, source, tmp_path):
    await download(start=FIRST + 50 * DAY)
    source.clock.time += 10 * HOUR

    (later,), (earlier,), (same,) = [
        (await download(start=start))["files"] for start in (None, FIRST, None)
    ]

    assert [each["added"] for each in (later, earlier, same)] == [10, 1_200, 0]
    assert stored(tmp_path / FILE) == CANDLES[: OPEN + 10]


async def test_a_broken_download_goes_on_from_its_last_whole_line(download, source, tmp_path):
    source.faults["binance"] += [None] * 5 + failures(4)
    with pytest.raises(RefusalError, match=r"HTTP 503.*before 2024-05-26 are kept"):
        await download()
    (part,) = tmp_path.iterdir()
    part.write_bytes(part.read_bytes()[:-3])
    source.asked.clear()

    await download()

    pages = [int(query["startTime"]) for _, query in source.asked if query["limit"] != "1"]
    assert (pages[0], len(pages)) == (CANDLES[1_999].time * 1000, 2)
    assert stored(tmp_path / FILE) == CANDLES[:OPEN]
    assert [path.name for path in tmp_path.iterdir()] == [FILE]


async def test_a_rate_limit_is_waited_out_and_a_ban_is_not(download, source):
    seen, began = [], source.clock.now()
    source.faults["binance"].append(web.Response(status=429, headers={"Retry-After": "45"}))
    await download(on_progress=seen.append)
    assert 45 < source.clock.now() - began < 50
    assert "Binance is limiting requests from this address." in [each["waiting"] for each in seen]

    source.asked.clear()
    source.faults["binance"] += failures(1, 418)
    with pytest.raises(RefusalError, match="Binance is limiting"):
        await download()
    assert [name for name, _ in source.asked].count("binance") == 1


async def test_where_binance_is_barred_bitfinex_serves(download, source, tmp_path):
    source.barred = True
    source.candles["tDOGE:USD", HOUR] = CANDLES

    result = await download("NOPE/USD", "DOGE/USD", size=4 * HOUR)

    barred = "Binance bars this country or address (HTTP 451)."
    assert result["failed"] == [
        {"pair": "NOPE/USD", "message": f"{barred} There are no candles for Bitfinex NOPE/USD."}
    ]
    assert result["files"][0]["notes"] == [barred, "The prices are Bitfinex's, not the venue's."]
    assert stored(tmp_path / "bitfinex_DOGE-USD_1h.csv") == CANDLES[:OPEN]


@pytest.mark.parametrize(
    ("in_euros", "chosen"),
    [(CANDLES[48:], "BTC/EUR"), (CANDLES[2_000:], "BTC/USDT"), (CANDLES[:2_000], "BTC/USDT")],
)
async def test_the_own_currency_is_taken_if_it_covers_the_period(
    download, source, in_euros, chosen
):
    source.candles["BTCEUR", HOUR] = in_euros
    assert (await download())["files"][0]["source"] == f"Binance {chosen}"


async def test_unsound_candles_and_replies_are_left_out(download, source, tmp_path):
    odd = [CANDLES[5]._replace(time=CANDLES[5].time + 1_694), CANDLES[6]._replace(low=0)]
    source.candles["BTCUSDT", HOUR] = [*CANDLES[:5], *odd, *CANDLES[7:]]
    source.faults["binance"] += map(web.json_response, ({}, [[1]], [None]))

    await download()

    assert stored(tmp_path / FILE) == CANDLES[:5] + CANDLES[7:OPEN]


async def test_a_users_file_of_the_same_name_is_left_alone(download, tmp_path):
    (tmp_path / FILE).write_text(text := "1709510400,1,1,1,1,1\n1709514000,1,1,1,1,1\n")
    with pytest.raises(RefusalError, match="Rename it"):
        await download()
    assert (tmp_path / FILE).read_text() == text


@pytest.mark.parametrize("names", [[], ["../x"], ["BTC/EUR/X"], [f"C{n}" for n in range(51)]])
def test_what_is_no_list_of_pairs_is_refused(names):
    with pytest.raises(RefusalError, match="download_pairs"):
        pairs_named(names, "EUR")
