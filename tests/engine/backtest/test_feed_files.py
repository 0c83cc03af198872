"""A feed's past from dated files: how they are read, and that nothing is shown early."""

from random import Random

import pytest

from custom_components.magpie.engine.data.feeds.stored import RecordedFeeds
from custom_components.magpie.engine.data.web import Web
from custom_components.magpie.engine.lab.backtest.job import is_recorded
from custom_components.magpie.engine.lab.feed_files import read_feed
from custom_components.magpie.engine.lab.feed_history import FeedFolder
from custom_components.magpie.engine.model.errors import RefusalError
from custom_components.magpie.engine.model.time import DAY, HOUR, ManualClock, iso

from .support import FIRST


@pytest.fixture
def read(tmp_path):
    def notes(feed, text, name="feed.csv"):
        (path := tmp_path / name).write_bytes(text.encode())
        return read_feed(feed, [path], ["BTC", "ETH"])

    return notes


async def shown(notes, feed, time):
    reading = (await RecordedFeeds(notes, ManualClock(time)).read([feed], [])).get(feed)
    return reading and reading.data


@pytest.mark.parametrize(
    "text",
    [
        "date,value,classification\n2024-03-13,30,Fear\n2024-03-14,15,Extreme Fear\n",
        "\ufeffMy index\r\n\r\nValue;Date\r\n15,0;14.03.2024\r\n;\r\n30,0;13.03.2024\r\n",
        "timestamp\tvalue\n\tpoints\n1710288000\t30\n1710374400\t15\n1710374400\t15\n",
    ],
)
def test_a_file_is_read_as_spreadsheets_save_it(read, text):
    notes = read("fear_greed", text)

    assert [(iso(note.time)[:16], note.data["values"]) for note in notes] == [
        ("2024-03-13T01:00", [30]),
        ("2024-03-14T01:00", [15, 30]),
    ]


@pytest.mark.parametrize(
    ("feed", "text", "fault"),
    [
        ("fear_greed", "date,value\n03/04/2024,30\n", "day or the month first"),
        ("fear_greed", "date,value\n2024-03-04,130\n", "line 2, value: '130' is out of range"),
        ("fear_greed", "date,value\nsoon,30\n", "line 2, time: 'soon' is not a time"),
        ("fear_greed", "date,value\n2024-03-04,3\n2024-03-04,4\n", "line 3 gives another"),
        ("fear_greed", "date,value\n", "no readings"),
        ("fear_greed", "date,published,value\n2024-03-04,2024-03-01,3\n", "is before"),
        ("coindesk", "date,title\n2024-03-04,Up, then down\n", "more cells than the header"),
        ("onchain", "time,TxCnt\n2024-03-04,5\n", "names no coin"),
        ("onchain", "time,coin,TxCnt\n2024-03-04,,5\n", "line 2, coin: '' is not a coin"),
        ("macro", "date,SP500\n2024-01-01,4\n2024-02-01,5\n2024-03-01,6\n", "a week or more apart"),
        ("macro", "date,SP500\nsoon,4\n", "'soon' is not a time"),
        ("macro", "date,close\n2024-03-04,5\n", "SP500 or VIXCLS"),
    ],
)
def test_what_cannot_be_known_is_refused_with_its_cause(read, feed, text, fault):
    with pytest.raises(RefusalError, match="bad_feed_file") as refusal:
        read(feed, text)

    assert fault in refusal.value.placeholders["fault"]


@pytest.mark.parametrize(
    ("feed", "columns", "row", "hours"),
    [
        ("fear_greed", "value", "{}", 1),
        ("onchain", "asset,TxCnt", "btc,{}", 48),
        ("glassnode", "coin,value", "BTC,{}", 36),
        ("lunarcrush", "symbol,galaxy_score", "ETH,{}", 25),
        ("funding", "coin,yearly_pct,open_interest", "XBT,{},5", 24),
        ("depth", "coin,bids,asks", "BTC,{},5", 24),
        ("macro", "DTWEXBGS", "{}", 10 * 24),
        ("coindesk", "title", "Bitcoin at {}", 24),
        ("sensor.mood", "state", "{}", 24),
    ],
)
async def test_a_changed_future_changes_nothing_until_it_is_published(
    read, feed, columns, row, hours
):
    dice = Random(columns)
    values, cut = [dice.randint(1, 50) for _ in range(30)], dice.randint(10, 25)

    def notes_of(values):
        lines = [f"{iso(FIRST + n * DAY)[:10]},{row.format(v)}" for n, v in enumerate(values)]
        return read(feed, "\n".join([f"date,{columns}", *dice.sample(lines, len(lines))]))

    real, other = notes_of(values), notes_of(values[:cut] + [v + 50 for v in values[cut:]])

    published = FIRST + cut * DAY + hours * HOUR
    for time in (published - 1, *dice.sample(range(FIRST, published), 30)):
        assert await shown(real, feed, time) == await shown(other, feed, time)
    assert await shown(real, feed, published) != await shown(other, feed, published)
    assert is_recorded(feed, real, FIRST + 15 * DAY, FIRST + 30 * DAY)


@pytest.mark.parametrize("series", ["SP500", "VIXCLS", "EFFR"])
@pytest.mark.parametrize(
    ("day", "shown_from"),
    [("2024-05-21", "2024-05-23"), ("2024-05-17", "2024-05-21"), ("2024-05-24", "2024-05-29")],
)
def test_a_close_waits_for_the_end_of_the_next_working_day(read, series, day, shown_from):
    earlier = "".join(f"2024-05-{n:02},5\n" for n in range(1, 11))

    notes = read("macro", f"date,{series}\n{earlier}{day},7\n")

    assert next(iso(n.time)[:16] for n in notes if day in str(n.data)) == f"{shown_from}T00:00"


def test_an_hourly_figure_counts_an_hour_after_its_hour(read):
    notes = read("lunarcrush", "time,coin,sentiment\n2024-03-04 09:00,BTC,80\n")

    assert iso(notes[0].time)[:16] == "2024-03-04T11:00"


async def test_a_revision_counts_only_from_its_own_publication(read):
    rows = "2024-03-04,2024-03-05 09:00,10\n2024-03-04,2024-03-06 09:00,20\n"

    notes = read("onchain", f"time,published,TxCnt\n{rows}", "onchain-btc.csv")

    seen = [await shown(notes, "onchain", FIRST + hours * HOUR) for hours in (32, 33, 56, 57)]
    assert [each and each["BTC"]["TxCnt"] for each in seen] == [None, 10, 10, 20]


async def test_a_headline_counts_from_its_moment_and_is_cleaned(read):
    notes = read("decrypt", 'Date,Time,Headline\n2024-03-04,09:30,"<b>Bitcoin</b>, ""up"""\n')

    assert await shown(notes, "decrypt", FIRST + 9 * HOUR) is None
    (found,) = (await shown(notes, "decrypt", FIRST + 10 * HOUR))["headlines"]
    assert (found["title"], found["coins"]) == ("Bitcoin , 'up'", ["BTC"])


async def test_an_entity_keeps_its_state_until_it_changes(read):
    notes = read(
        "sensor.mood",
        "entity_id,state,last_changed\nsensor.mood,calm,2024-03-04T10:00:00.000Z\n"
        "sensor.other,secret,2024-03-05T10:00:00.000Z\nsensor.mood,wild,2024-03-09T10:00:00.000Z\n",
    )

    seen = [await shown(notes, "sensor.mood", FIRST + h * HOUR) for h in (9, 10, 129, 130)]
    assert [each and each["state"] for each in seen] == [None, "calm", "calm", "wild"]


@pytest.mark.parametrize("fault", ["empty", "malformed", "rate_limited"])
async def test_a_download_is_readable_and_a_failed_one_keeps_it(
    tmp_path, stand_ins, session, monkeypatch, fault
):
    monkeypatch.setenv("MAGPIE_URL", stand_ins.url)
    folder = FeedFolder(tmp_path / "feeds")
    done = await folder.download(Web(session))
    stand_ins.feeds.faults["fear_greed"] = fault

    with pytest.raises(RefusalError, match="feed_not_downloaded"):
        await folder.download(Web(session))

    ((feed, path),) = folder.files_of(["fear_greed", "macro"])
    notes = read_feed(feed, [path], [])
    assert done["days"] == len(notes) == 400
    assert notes[-1].data == {"values": [31, 32, 33, 34, 35, 36, 37]}
