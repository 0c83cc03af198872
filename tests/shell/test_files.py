"""Closed trades and files, as a user asks for them and fetches them."""

import csv
from decimal import Decimal
from pathlib import Path

from homeassistant.components.http.auth import async_sign_path
from homeassistant.exceptions import ServiceValidationError
from homeassistant.setup import async_setup_component
import pytest

from custom_components.magpie.downloads import LINK_LIFE
from tests.standins.models import answer

from .support import action, add_portfolio, settle

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(autouse=True)
async def web_server(hass):
    for component in ("auth", "websocket_api"):
        await async_setup_component(hass, component, {})


async def trade(hass, stand_ins, *args, **terms):
    stand_ins.models.reply = answer(*args, **terms)
    rows = (await action(hass, "cycle", force=True, sleeve="swing"))["rows"]
    return next(row for row in rows if row["trader_id"] == "brain")


async def test_trades_are_paged_filtered_and_exported(hass, stand_ins, entry, hass_client_no_auth):
    await trade(hass, stand_ins, "buy", "BTC/EUR", 0.6, reason="=Cheap.")
    await trade(hass, stand_ins, "sell", "BTC/EUR", 0.5, reason="Half.")
    await action(hass, "liquidate", confirm=True)

    first = await action(hass, "get_trades", limit=1)
    second = await action(hass, "get_trades", limit=1, before=first["next"])
    trades = second["trades"] + first["trades"]
    assert second["next"] is None
    assert [(t["origin"], t["buy_reason"], t["sell_reason"]) for t in trades] == [
        ("decision", "=Cheap.", "Half."),
        ("liquidation", "=Cheap.", ""),
    ]
    for each in trades:
        cost, proceeds, fees, profit = (
            Decimal(each[k]) for k in ("cost", "proceeds", "fees", "profit")
        )
        assert profit == proceeds - cost - fees
    brain = (await action(hass, "get_state"))["traders"][0]
    assert sum(Decimal(each["profit"]) for each in trades) == Decimal(brain["equity"]) - 300
    assert (await action(hass, "get_trades", origin="decision", pair="btc"))["trades"] == trades[:1]
    for nothing in ({"pair": "ETH"}, {"sleeve": "vault"}, {"trader": "hodler"}, {"before": 10**9}):
        assert await action(hass, "get_trades", **nothing) == {"trades": [], "next": None}

    reply = await action(hass, "export", records="trades", path="a b/#1 é?%41.csv")
    response = await (await hass_client_no_auth()).get(reply["url"])
    lines = list(csv.DictReader((await response.text()).splitlines()))
    assert [(line["profit"], line["buy_reason"]) for line in lines] == [
        (each["profit"], "'=Cheap.") for each in trades
    ]
    with pytest.raises(ServiceValidationError, match="one trader"):
        await action(hass, "export", trader="hodler")


async def test_only_an_admin_or_a_fresh_link_fetches_a_file(
    hass, hass_client, hass_client_no_auth, hass_ws_client, hass_read_only_access_token, freezer
):
    await add_portfolio(hass)
    link = (await action(hass, "export", path="a.csv"))["url"]
    await action(hass, "export", path="b.csv")
    plain, anyone = link.partition("?")[0], await hass_client_no_auth()
    guest = await hass_client(hass_read_only_access_token)
    socket = await hass_ws_client(hass, hass_read_only_access_token)
    await socket.send_json_auto_id({"type": "auth/sign_path", "path": link.partition("&")[0]})
    self_signed = (await socket.receive_json())["result"]["path"]
    await socket.close()
    as_media = async_sign_path(hass, plain, LINK_LIFE, use_content_user=True)

    assert (await (await hass_client()).get(plain)).status == 200
    assert (await anyone.get(link)).status == 200
    assert (await guest.get(plain)).status == 403
    for url in (plain, self_signed, as_media, link.replace("a.csv", "b.csv")):
        assert (await anyone.get(url)).status in (401, 403), url
    freezer.tick(LINK_LIFE.total_seconds() + 60)
    assert (await anyone.get(link)).status == 401


async def test_no_name_leads_outside_the_exports_and_backtests(hass, hass_client, hass_ws_client):
    entry, root = await add_portfolio(hass), Path(hass.config.path("magpie"))
    await action(hass, "export", path="a.csv")
    (root / "private.json").write_text("{}")
    (root / "exports" / "link.json").symlink_to(root / "private.json")
    (root / "exports" / "copy.db").write_text("")
    admin, socket = await hass_client(), await hass_ws_client(hass)

    for name in (
        *("private.json", f"{entry.entry_id}.db", "exports/link.json", "exports/copy.db"),
        *("exports/../private.json", f"exports/{root}/private.json", "exports/gone.csv"),
    ):
        assert (await admin.get(f"/api/magpie/files/{name}")).status == 404, name
        await socket.send_json_auto_id({"type": "magpie/link", "file": name})
        assert not (await socket.receive_json())["success"], name


async def test_reports_arrive_as_pages_that_cannot_run(hass, hass_client_no_auth):
    await add_portfolio(hass)
    await action(hass, "start_experiment", name=HOSTILE, hypothesis=HOSTILE, assumptions=HOSTILE)
    anyone = await hass_client_no_auth()

    report = await anyone.get((await action(hass, "report"))["url"])
    backtest = await anyone.get((await action(hass, "backtest", wait=True))["url"])
    await settle(hass)

    for response in (report, backtest):
        assert response.headers["Content-Disposition"].startswith("attachment")
        assert response.headers["Content-Security-Policy"].startswith("sandbox;")
        assert "<table>" in await response.text()
        assert "<script" not in await response.text()
    assert "<li>&lt;script&gt;alert(1)&lt;/script&gt;</li>" in await report.text()
