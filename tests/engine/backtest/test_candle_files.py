"""Candle files give the same candles however they were saved, or a message that says why not."""

from datetime import UTC, datetime, timedelta, timezone
import gzip
import json
import tracemalloc

import pytest

from custom_components.magpie.engine.lab.candle_files import reader
from custom_components.magpie.engine.lab.candle_files.faults import Hints
from custom_components.magpie.engine.lab.candle_files.reader import read_candles
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.time import DAY, HOUR

from .support import CASES, walk

CANDLES = walk(14, interval=DAY)
HEADER = "time,open,high,low,close,volume\n"
CLEAN = "{t},{o},{h},{l},{c},{v}"
TOKYO = timezone(timedelta(hours=9))


class Local(float):
    """`{o:de}` writes 40.000,5, `{o:fr}` 40 000,5 and `{o:ch}` 40'000.5."""

    def __format__(self, form):
        marks = {"de": ".,", "fr": "\u202f,", "ch": "'."}.get(form)
        if not marks:
            return super().__format__(form)
        return f"{float(self):,}".translate(str.maketrans(",.", marks))


def text(line, candles=CANDLES):
    lines = []
    for time, *values in candles:
        day = datetime.fromtimestamp(time, UTC)
        fields = dict(zip("ohlcv", map(Local, values), strict=True))
        fields |= {"money": values[3] * values[4], "thousands": values[4] / 1000}
        fields |= {"jst": day.astimezone(TOKYO).isoformat(), "serial": time // DAY + 25_569}
        lines.append(line.format(t=time, d=day, **fields) + "\n")
    return "".join(lines)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "PIECE_ROWS", 5)

    def saved_and_read(content, name="candles.csv", **hints):
        (path := tmp_path / name).write_bytes(content.encode() if type(content) is str else content)
        return read_candles(path, Hints(**hints))

    return saved_and_read


BACKWARDS = CANDLES[::-1]
FORMS = {
    "kraken": text(CLEAN + ",17"),
    "binance": "open_time,open,high,low,close,volume,close_time,quote_volume\n"
    + text("{t}000,{o},{h},{l},{c},{v},{t}999,{money}"),
    "binance, changing unit": text("{t}000,{o},{h},{l},{c},{v}", CANDLES[:3])
    + text("{t}000000,{o},{h},{l},{c},{v}", CANDLES[3:]),
    "cryptodatadownload": "A title\nUnix,Date,Symbol,Open,High,Low,Close,Volume USD,Volume BTC\n"
    + text("{t},{d:%F},BTCUSD,{o},{h},{l},{c},{money},{v}", BACKWARDS),
    "cryptodatadownload, resaved": "Unix,Date,Open,High,Low,Close,Volume BTC\n"
    + text("{t:.3E},{d:%m/%d/%y},{o},{h},{l},{c},{v}"),
    "yahoo": "Date,Open,High,Low,Close,Adj Close,Volume\n2024-03-03,null,null,null,null,null,null\n"
    + text("{d:%F},{o},{h},{l},{c},{c},{money}"),
    "yfinance": "Price,Close,High,Low,Open,Volume\nTicker"
    + ",1INCH-USD" * 5
    + "\nDate,,,,,\n"
    + text("{d},{c},{h},{l},{o},{money}"),
    "coinmarketcap": "\ufefftimeOpen;open;high;low;close;volume;marketCap;timestamp\n"
    + text('"{d:%FT%T}.000Z";{o};{h};{l};{c};{money};9;"{d:%F}T23:59:59.999Z"', BACKWARDS),
    "investing": '"Date","Price","Open","High","Low","Vol.","Change %"\n'
    + text('"{d:%m/%d/%Y}","{c:,}","{o:,}","{h:,}","{l:,}","{thousands}K","1%"', BACKWARDS),
    "investing, in French": '"Date","Dernier","Ouv."," Plus Haut","Plus Bas","Vol.","Variation %"\n'
    + text('"{d:%d/%m/%Y}","{c:de}","{o:de}","{h:de}","{l:de}","{v:de}","-1,5%"', BACKWARDS),
    "investing, in Japanese": "日付,終値,始値,高値,安値,出来高,変化率 %\n"
    + text('{d:%Y年%m月%d日},"{c:,}","{o:,}","{h:,}","{l:,}",{thousands}K,1%', BACKWARDS),
    "json": json.dumps([[time * 1000, *rest] for time, *rest in CANDLES]),
    "json, indented and quoted": json.dumps([list(map(str, row)) for row in CANDLES], indent=2),
    "no header, date and symbol": text("{t},{d:%F %T},BTCUSD,{o},{h},{l},{c},{v}"),
    "no header, date and time": text("{d:%Y.%m.%d},{d:%H:%M},{o},{h},{l},{c},{v}"),
    "tradingview": "time,open,high,low,close,Plot,Plot,线,Volume,Volume MA\n"
    + text("{jst},{o},{h},{l},{c},1,NaN,3,{v},5"),
    "german": "sep=;\r\n"
    + HEADER.replace(",", ";")
    + text("{d:%d.%m.%Y %H:%M};{o:de} €;{h:de};{l:de};{c:de};{v:de};;\r"),
    "french": HEADER.replace(",", "\t")
    + text("{d:%d/%m/%Y}\t{o:fr}\t{h:fr}\t{l:fr}\t{c:fr}\t{v:fr}"),
    "swiss": text("{t:,};{o:ch};{h:ch};{l:ch};{c:ch};{v}").replace(",", "'"),
    "month names": HEADER + text('"{d:%b %d, %Y}",${o},${h},${l},${c},{v}'),
    "date and time": "Date,Time,Open,High,Low,Close,Volume\n"
    + text("{d:%Y/%m/%d},{d:%I:%M %p},{o},{h},{l},{c},{v}"),
    "spreadsheet days": HEADER + text("{serial},{o},{h},{l},{c},{v}"),
    "compact days": HEADER + text("{d:%Y%m%d},{o},{h},{l},{c},{v}"),
    "joined downloads": HEADER
    + text(CLEAN, CANDLES[:9])
    + "\n" * 9
    + ",,,,,\n"
    + HEADER
    + text(CLEAN, CANDLES[7:])
    + "Total,9,9,9,9,700\n",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_clean_candles(read, content):
    table = read(content).table

    assert table.interval == DAY
    assert [candle[:5] for candle in table.series()] == [candle[:5] for candle in CANDLES]
    assert list(table.series().volumes) == pytest.approx([candle.volume for candle in CANDLES])


def test_gzip_and_gaps(read):
    hours = [candle for n, candle in enumerate(walk(12)) if n not in (2, 5, 6)]

    seen = read(gzip.compress(text("{t},{o},{h},{l},{c}", hours).encode()), "a.csv.gz").described()

    assert (seen["rows"], seen["interval"], seen["gaps"], seen["missing"]) == (9, "1h", 2, 3)
    assert seen["longest_gaps"][0] == {"time": "2024-03-04T05:00:00+00:00", "missing": 2}
    assert seen["last"]["close"] == hours[-1].close
    assert seen["notes"] == ["It has no volume."]


def with_line(line):
    return HEADER + text(CLEAN, CANDLES[:7]) + line + "\n" + text(CLEAN, CANDLES[8:])


EIGHTH = CANDLES[7].time
EITHER_WAY = HEADER + text("{d:%d/%m/%Y},{o},{h},{l},{c},{v}", CANDLES[:8])
EITHER_MARK = f"{EIGHTH};1,234;1,236;1,230;1,235\n{EIGHTH + DAY};1,234;1,236;1,230;1,235\n"
FAULTS = {
    "line 2: '04/03/2024' could have the day or the month first": EITHER_WAY,
    "'1,234' could be for decimals or for thousands": EITHER_MARK,
    "line 9, high: '1.2.3' is not a number": with_line(f"{EIGHTH},1,1.2.3,1,1,1"),
    "line 9, open: '1,5' is not a number": with_line(f'{EIGHTH},"1,5",2,1,1,1'),
    "line 9, low: a missing value is not a price": with_line(f"{EIGHTH},1,1"),
    "line 9, close: '0.0' is not a price": with_line(f"{EIGHTH},1,1,1,0,1"),
    "line 9, volume: '-1.0' is not a volume": with_line(f"{EIGHTH},1,1,1,1,-1"),
    "line 9, time: 'soon' is not a time": with_line("soon,1,1,1,1,1"),
    "line 9, time: a missing value is not a time": with_line(",1,1,1,1,1"),
    "'March 4' is not a time": HEADER + "March 4,1,1,1,1,1\n",
    "'01/13/2024' is not a time": HEADER + "13/01/2024,1,1,1,1,1\n01/13/2024,1,1,1,1,1\n",
    "names a time zone": HEADER + text("{d:%F %T} CET,{o},{h},{l},{c},{v}"),
    "rounded by a spreadsheet": text("{t:.5E},{o},{h},{l},{c},{v}"),
    "do not enclose": text("{t},{l},{h},{o},{c},{v}"),
    "two different candles open at 2024-03-10": with_line(f"{EIGHTH - DAY},1,1,1,1,1"),
    "2024-03-11T05:00:00+00:00 is out of step": with_line(f"{EIGHTH + 5 * HOUR},1,1,1,1,1"),
    "at least two candles": text(CLEAN, CANDLES[:1]),
    "no candles under its header": HEADER,
    "no column named low": HEADER.replace("low", "bottom") + text(CLEAN),
    "no column named time": HEADER.replace("time", "when") + text(CLEAN),
    "several columns are named close": "time,open,high,low,close,close\n" + text(CLEAN),
    "must name the columns": "Datum,Schluss,Erster,Hoch,Tief,Volumen\n" + text(CLEAN),
    "CSV in UTF-8": (HEADER + text(CLEAN)).encode("utf-16"),
    "breaks off": FORMS["json"][:-9],
    "Heikin-Ashi": (CASES / "heikin_ashi.csv").read_text(),
    "found neither a header": "",
}


@pytest.mark.parametrize(("words", "content"), FAULTS.items(), ids=FAULTS)
def test_a_file_that_cannot_be_trusted_names_the_cause(read, words, content):
    with pytest.raises(RefusalError) as refusal:
        read(content)

    assert words in refusal.value.placeholders["fault"]


def test_the_user_settles_what_a_file_leaves_open(read):
    assert list(read(EITHER_WAY, dates="day_first").table.series()) == CANDLES[:8]
    assert read(EITHER_MARK, decimal="comma").table.candle(0).open == 1.234
    assert read(EITHER_MARK, decimal="point").table.candle(0).open == 1234


def test_a_stray_close_is_kept_and_mentioned(read):
    first, *rest = walk(101)

    notes = read(text(CLEAN, [first._replace(close=first.high + 1), *rest])).notes

    assert notes == ["Candles that open or close just outside their high and low: 1."]


def test_a_download_that_broke_off_is_refused(read):
    with pytest.raises(RefusalError, match="ended before"):
        read(gzip.compress(text(CLEAN).encode())[:-30], "a.csv.gz")


def test_a_file_over_the_size_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(reader.MAX_BYTES + 1)

    with pytest.raises(RefusalError, match="over the limit of 6,000,000 rows"):
        read_candles(path)


@pytest.mark.parametrize("line", [CLEAN, "{t},1,1,1,1"], ids=["counted", "read"])
@pytest.mark.parametrize(("name", "pack"), [("a.csv", bytes), ("a.csv.gz", gzip.compress)])
def test_too_many_rows_are_refused(read, monkeypatch, line, name, pack):
    monkeypatch.setattr(reader, "MAX_ROWS", 13)
    monkeypatch.setattr(reader, "_SHORTEST_ROW", 30)

    with pytest.raises(RefusalError, match="over the limit"):
        read(pack(text(line).encode()), name)


@pytest.mark.parametrize(
    ("name", "interval", "first", "last"),
    [
        (
            "XBTUSD*",
            "4h",
            ("2024-01-01T00:00", 42241.1, 42332),
            ("2024-02-19T20:00", 51837, 51771.1),
        ),
        (
            "ETHUSDT*",
            "1h",
            ("2024-08-01T00:00", 3231.49, 3234.01),
            ("2024-08-13T11:00", 2632.25, 2642.95),
        ),
        (
            "SOLUSDT*",
            "1m",
            ("2025-07-13T00:00", 160.7, 160.64),
            ("2025-07-13T04:59", 161.98, 161.96),
        ),
        (
            "Binance_X*",
            "1d",
            ("2025-07-17T00:00", 3.038, 3.4814),
            ("2026-05-20T00:00", 1.3616, 1.3672),
        ),
        (
            "ETH-USD*",
            "1d",
            ("2020-01-01T00:00", 129.63, 130.802),
            ("2020-10-26T00:00", 406.218, 393.888),
        ),
        (
            "Ethereum*",
            "1d",
            ("2025-02-10T00:00", 2628.65, 2661.17),
            ("2025-12-06T00:00", 3024.49, 3040.21),
        ),
        (
            "Bitcoin*",
            "1d",
            ("2023-05-30T00:00", 27738.9, 27698.2),
            ("2024-03-24T00:00", 64036.5, 67211.9),
        ),
        (
            "BINANCE_B*",
            "1h",
            ("2024-01-21T14:00", 41859.52, 41787.5),
            ("2024-02-03T01:00", 43229.07, 43221.1),
        ),
    ],
)
def test_files_as_users_get_them(shared_data, name, interval, first, last):
    (path,) = (shared_data / "market" / "as-saved").glob(name)

    seen = read_candles(path).described()

    assert (seen["rows"], seen["interval"]) == (300, interval)
    for candle, (time, *prices) in ((seen["first"], first), (seen["last"], last)):
        assert candle["time"] == f"{time}:00+00:00"
        assert [candle["open"], candle["close"]] == pytest.approx(prices, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "interval", "first"),
    [
        ("freqtrade.json", HOUR, (1704067200, 100, 102, 99, 101, 5)),
        ("gemini_no_header.csv", HOUR, (1704067200, 100, 102, 99, 101, 5)),
        ("investing_es.csv", DAY, (1705104000, 1000.5, 1020, 990, 1010.5, 2700)),
    ],
)
def test_other_tools_files(name, interval, first):
    table = read_candles(CASES / name).table

    assert (len(table), table.interval, table.candle(0)) == (3, interval, first)


def test_heikin_ashi_is_known_when_it_is_rounded(read):
    smoothed, opening = [], 40_000
    for candle in walk(50):
        close = sum(candle[1:5]) / 4
        prices = opening, max(candle.high, opening), min(candle.low, opening), close
        smoothed.append((candle.time, *map(round, prices), 1))
        opening = (opening + close) / 2

    with pytest.raises(RefusalError, match="Heikin-Ashi"):
        read(text(CLEAN, smoothed))


@pytest.mark.parametrize("before", [text(CLEAN), "[[1704067200,1,1,1,1],["], ids=["csv", "json"])
def test_an_endless_line_is_refused_without_being_held(read, before):
    packed = gzip.compress(before.encode() + b"1" * 20_000_000, 1)

    tracemalloc.start()
    try:
        with pytest.raises(RefusalError, match="is longer than"):
            read(packed, "a.csv.gz")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 5_000_000
