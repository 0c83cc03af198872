"""Downloading and uploading candles inside Home Assistant."""

from pathlib import Path
import time

from aiohttp import FormData
from homeassistant.exceptions import ServiceValidationError
from homeassistant.setup import async_setup_component
import pytest

from custom_components.magpie.engine.adapters.exchange import Pacer
from custom_components.magpie.engine.model.time import HOUR
from tests.engine.backtest.support import rule, walk, write_candles

from .support import action, add_portfolio, write_strategy


@pytest.fixture(autouse=True)
async def portfolio(hass, home, stand_ins, monkeypatch):
    monkeypatch.setattr(Pacer, "_remaining", lambda *_: 0)
    first = int(time.time()) // HOUR * HOUR - 200 * HOUR
    stand_ins.history.candles["BTCUSDT", HOUR] = walk(201, first=first)
    await add_portfolio(hass, strategy=write_strategy(hass, rule("{type: random}", "12h")))


async def test_a_result_names_the_source_of_downloaded_candles(hass):
    got = await action(hass, "download_candles")
    (file,), (failed,) = got["files"], got["failed"]
    result = await action(hass, "backtest", candles={file["pair"]: file["file"]}, wait=True)

    assert (file["candles"], failed["pair"]) == (200, "ETH/EUR")
    assert result["sources"] == {"BTC/EUR": "Binance BTC/USDT (binance_BTC-USDT_1h.csv)"}
    assert "not the venue's. They are in USDT, not EUR" in result["warnings"][0]
    assert "Binance BTC/USDT" in Path(result["folder"], "report.html").read_text()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"pairs": "NOPE"}, "no candles for Binance NOPE/EUR, Binance NOPE/USDT, Bitfinex"),
        ({"pairs": []}, "Name 1 to 50"),
        ({"start": "2999-01-01"}, "No candle has finished"),
    ],
)
async def test_a_download_that_cannot_work_says_why(hass, fields, words):
    with pytest.raises(ServiceValidationError, match=words):
        await action(hass, "download_candles", **fields)


async def test_an_admins_upload_is_kept_only_if_it_is_new_and_reads_as_candles(
    hass, hass_client, hass_ws_client, hass_read_only_access_token, tmp_path
):
    await async_setup_component(hass, "file_upload", {})
    admin, http = await hass_ws_client(hass), await hass_client()
    guest = await hass_ws_client(hass, hass_read_only_access_token)
    good = write_candles(tmp_path / "mine.csv", walk(30)).read_bytes()

    async def upload(name, content, socket=admin):
        (form := FormData()).add_field("file", content, filename=name)
        sent = await (await http.post("/api/file_upload", data=form)).json()
        await socket.send_json_auto_id({"type": "magpie/backtest/upload", **sent})
        reply = await socket.receive_json()
        return reply.get("result") or reply["error"]["message"]

    assert await upload("guest.csv", good, guest) == "Unauthorized"
    assert (await upload("mine.csv", good))["rows"] == 30
    assert "already a candle file" in await upload("mine.csv", good[:-60])
    assert "notes.csv cannot be read as candles" in await upload("notes.csv", b"Buy milk")
    (kept,) = Path(hass.config.path("magpie", "candles")).iterdir()
    assert (kept.name, kept.read_bytes()) == ("mine.csv", good)
