"""`scripts/backtest`, as a user runs it."""

import asyncio
import json
import os
from pathlib import Path
import re
import signal
import subprocess
from zlib import crc32

import pytest
from tqdm import tqdm

from custom_components.magpie.engine.adapters.exchange import Pacer
from custom_components.magpie.engine.lab.backtest.command import main
from custom_components.magpie.engine.lab.backtest.text import result_text

from .support import CASES, read_csv, rule, walk, write_candles

SCRIPT = Path(__file__).parents[3] / "scripts" / "backtest"
USUAL = ("--strategy", "trend.yaml", "--candles", "BTC/EUR=btc.csv")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tqdm, "monitor_interval", 0)
    write_candles(tmp_path / "btc.csv", walk(49))
    (tmp_path / "trend.yaml").write_text(rule("{type: ema, timeframe: 1h, span: 3}", "4h"))


@pytest.fixture
def backtest(capsys):
    def called(*words, bar=tqdm):
        try:
            status = main(words, bar)
        except SystemExit as exit_:
            status = exit_.code
        return status, *capsys.readouterr()

    return called


@pytest.mark.parametrize(
    ("timeframe", "span", "entries", "value"), [("6h", 80, 310, 12_063), ("1h", 480, 675, 6_705)]
)
def test_the_ema_rule_agrees_with_other_engines(
    backtest, shared_data, timeframe, span, entries, value
):
    Path("ema.yaml").write_text(
        rule({"type": "ema", "timeframe": timeframe, "span": span}, timeframe)
    )
    files = (f"{c}/USDT={shared_data}/market/binance_{c}-USDT_1h.csv.gz" for c in ("BTC", "ETH"))
    period = ("--start", "2022-01-01", "--end", "2025-12-31", "--no-warm-up")

    _, out, _ = backtest(
        "--strategy", "ema.yaml", *period, "--fee", "0.25", "--json", "--candles", *files
    )

    brain = json.loads(out)["traders"][0]
    assert brain["buys"] == entries
    assert float(brain["final_equity"]) == pytest.approx(value, rel=0.015)


def test_it_needs_no_home_assistant_and_its_signals_survive_a_kill(tmp_path):
    write_candles(tmp_path / "btc.csv", walk(30_000, interval=60))
    Path("trend.yaml").write_text(rule("{type: random}", "1m"))
    signals, environment = tmp_path / "out" / "signals.csv", {"PYTHONPROFILEIMPORTTIME": "1"}
    with (tmp_path / "log").open("w") as log:
        command = [SCRIPT, *USUAL, "--out", "out", "--fee", "0"]
        process = subprocess.Popen(command, stderr=log, env=os.environ | environment)
        while not (signals.exists() and signals.stat().st_size > 2_000):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.kill()
        process.wait()

    assert read_csv(signals)[5]["outcome"]
    assert json.loads((tmp_path / "out" / "result.json").read_text())["status"] == "interrupted"
    imported = (tmp_path / "log").read_text()
    assert "engine.kernel" in imported
    assert "homeassistant" not in imported
    assert "aiohttp" not in imported


def test_arms_and_a_table(backtest):
    Path("own.yaml").write_text(rule("{type: random}", "day"))

    status, out, err = backtest(
        *USUAL, "--arm", "dca", "--arm", "own.yaml", "--time-zone", "Asia/Tokyo"
    )

    assert status == 0
    assert [line.split()[0] for line in out.splitlines()[2:6]] == ["Test", "dca", "own", "Hodler"]
    assert "dca: 13 traded" in out
    assert "48/48" in err
    assert Path(err.split()[-1]).read_text().count("Asia/Tokyo") == 1


def test_inspect(backtest):
    seen = json.loads(backtest("--inspect", "btc.csv")[1])

    assert (seen["rows"], seen["interval"], seen["gaps"]) == (49, "1h", 0)
    assert list(seen["first"]) == ["time", "open", "high", "low", "close"]


def test_an_interrupt_still_gives_a_report(backtest):
    class Impatient(tqdm):
        def update(self, n):
            if not self.n:
                signal.raise_signal(signal.SIGINT)
            super().update(n)

    status, out, _ = backtest(*USUAL, "--out", "out", bar=Impatient)

    assert (status, Path("out/report.html").exists()) == (3, True)
    assert "The run was cancelled" in out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--strategy", "trend.yaml"), "give --strategy and --candles"),
        ((*USUAL, "eth.csv"), "expected PAIR=FILE"),
        ((*USUAL, "ETH/EUR=eth.csv"), "eth.csv cannot be read as candles: No such file"),
        ((*USUAL, "XBT/EUR=btc.csv"), "one file for each"),
        ((*USUAL, "--fee", "nan"), "expected a number from 0 to 10"),
        ((*USUAL, "--start", "04/03/2024"), "expected a day such as"),
        ((*USUAL, "--start", "2024-03-05", "--end", "2024-03-04"), "too short"),
        ((*USUAL, "--start", "2024-03-09", "--end", "2024-03-04"), "ends before it starts"),
        ((*USUAL, "--provider", "openai", "--model", "any"), "asks no model"),
        ((*USUAL, "--time-zone", "Mars"), "expected a zone"),
        ((*USUAL, "--out", "btc.csv"), "cannot be written"),
        ((*USUAL, "--strategy", "magpie"), "Name its --provider"),
        ((*USUAL, "--strategy", "magpie", "--provider", "openai"), "USD. Give it a spending cap"),
    ],
)
def test_bad_input_is_refused_in_words(backtest, flags, words):
    status, out, err = backtest(*flags)

    assert (status, out) == (2, "")
    assert words in err


async def test_candles_are_downloaded_and_run_on(backtest, stand_ins, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(Pacer, "_remaining", lambda *_: 0)
    stand_ins.history.candles["BTCUSDT", 3_600] = walk(49)
    fetch = "--download", "BTC/EUR", "--start", "2024-03-04"

    _, fetched, _ = await asyncio.to_thread(backtest, *fetch, "--json")
    status, out, told = await asyncio.to_thread(backtest, *fetch, "--strategy", "trend.yaml")
    partly, _, lacking = await asyncio.to_thread(backtest, "--download", "NOPE", *fetch)

    assert (json.loads(fetched)["files"][0]["added"], status, partly) == (48, 0, 3)
    assert "candles/binance_BTC-USDT_1h.csv: 48 candles from Binance BTC/USDT, 0 new" in told
    assert "Test (ema; timeframe: 1h; span: 3), stake 10000, fee 0.4% maker" in out
    assert "BTC/EUR in 1h candles from Binance BTC/USDT" in out
    assert "NOPE/USD failed" in lacking


async def test_a_model_and_a_rival(backtest, stand_ins, monkeypatch):
    monkeypatch.setenv("MAGPIE_API_KEY", "planted-key-77")
    # Only the main thread may handle signals, and here the stand-in needs that one.
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    Path("trend.yaml").write_text(rule("{type: llm}", "12h"))
    flags = (*USUAL, "--provider", "openai", "--arm-model", "gpt-6.2-sol")

    estimate = json.loads((await asyncio.to_thread(backtest, *flags, "--estimate"))[1])
    assert (estimate["calls"], stand_ins.models.asked) == (10, [])
    status, out, err = await asyncio.to_thread(backtest, *flags, "--max-cost", "1")

    assert status == 0
    assert err.startswith("Up to 10 calls, about")
    assert "(masked)" in out
    assert {(asked.model, asked.key) for asked in stand_ins.models.asked} == {
        ("gpt-6-luna", "planted-key-77"), ("gpt-6.2-sol", "planted-key-77")
    }  # fmt: skip
    files = [path for path in Path("backtests").rglob("*") if path.is_file()]
    assert not any(b"planted-key" in path.read_bytes() for path in files)


def test_a_rule_is_warmed_by_the_candles_before_the_start(backtest):
    def causes(*flags):
        _, out, _ = backtest(*USUAL, "--start", "2024-03-05", "--json", *flags)
        return json.loads(out)["traders"][0]["causes"]

    assert (causes(), causes("--no-warm-up")) == ({}, {"warming_up": 1})


@pytest.mark.parametrize(
    "row",
    [
        "2024-01-02,25,103,100,102,5",
        "2024-01-02,0,103,100,102,5",
        "2024-01-02,1.2.3,103,100,102,5",
        "2024-01-02,101,103,100,102,-5",
        "2024-01-01,101,103,100,102,5",
        "2024-01-02 05:00,101,103,100,102,5",
        "soon,101,103,100,102,5",
    ],
)
def test_a_bad_row_matters_only_inside_the_period(backtest, row):
    lines = (CASES / "one_old_bad_row.csv").read_text().splitlines()
    Path("btc.csv").write_text("\n".join([*lines[:2], row, *lines[3:]]))
    Path("trend.yaml").write_text(rule("{type: dca}", "day"))

    status, out, _ = backtest(*USUAL, "--start", "2024-03-01", "--end", "2024-03-09")

    assert status == 0
    assert "Faulty rows outside the period left out" in out
    assert backtest(*USUAL, "--start", "2024-01-01")[0] == 2


@pytest.mark.parametrize(("pair", "stake"), [("BTC/EUR", "1.5"), ("NEW/EUR", "4")])
def test_an_order_too_small_for_kraken_is_not_filled(backtest, pair, stake):
    Path("trend.yaml").write_text(rule("{type: ema, timeframe: 1h, span: 3}"))

    def buys(stake):
        flags = ("--strategy", "trend.yaml", "--candles", f"{pair}=btc.csv", "--stake", stake)
        return json.loads(backtest(*flags, "--json")[1])["traders"][0]["buys"]

    assert buys(stake) == 0 < buys("10")


def test_git_ignores_what_it_writes(backtest):
    report = backtest(*USUAL)[2].split()[-1]

    asked = subprocess.run(["git", "check-ignore", report], cwd=SCRIPT.parents[1], check=False)

    assert asked.returncode == 0


@pytest.mark.parametrize(
    ("buy", "sell", "entries", "checksum"),
    [
        ("close > sma(30) * 1.04", "close < sma(30)", 68, 2807288799),
        ("crosses_above(rsi(14), 30)", "rsi(14) > 70", 29, 2330686907),
        (
            "close > highest(20) and volume > sma(volume, 20) and change(5) > 0.02",
            "crosses_below(ema(8), ema(21)) or close < lowest(10) - 0.5 * atr(14)",
            78,
            3214154609,
        ),
    ],
)
def test_written_rules_enter_when_backtrader_does(
    backtest, shared_data, buy, sell, entries, checksum
):
    """The checksums are of the times of backtrader 1.9.78's entries."""
    decider = f"{{type: rules, timeframe: 6h, buy: {buy!r}, sell: {sell!r}}}"
    Path("mine.yaml").write_text(rule(decider, "6h"))

    backtest(
        *("--strategy", "mine.yaml", "--out", "out", "--no-warm-up"),
        *("--candles", f"BTC/USDT={shared_data / 'market' / 'binance_BTC-USDT_1h.csv.gz'}"),
        *("--start", "2022-01-01", "--end", "2025-12-31", "--fee", "0.25"),
    )

    ledger = read_csv("out/ledger.csv")
    times = [row["time"][:16] for row in ledger if (row["trader"], row["kind"]) == ("Test", "buy")]
    assert (len(times), crc32(",".join(times).encode())) == (entries, checksum)


def test_a_sweep_on_all_cores_gives_each_variant_its_own_result(backtest):
    words = SCRIPT, *USUAL, "--sweep", "decider.span=2..5", "--folds", "2"

    swept = json.loads(subprocess.run([*words, "--json"], capture_output=True, check=True).stdout)
    alone = json.loads(backtest(*USUAL, "--json")[1])["traders"][0]

    assert [each["params"] for each in swept["variants"]] == [
        {"decider.span": n} for n in range(2, 6)
    ]
    assert swept["variants"][1]["buys"] == alone["buys"] > 0
    assert swept["variants"][1]["return_pct"] == pytest.approx(alone["return_pct"], abs=1e-3)
    assert swept["sweep"]["sentence"] in result_text(swept)
    assert re.search(r"Fold 2 .* span=", result_text(swept))
    assert "with span=1, decider.span" in backtest(*USUAL, "--sweep", "decider.span=1,2")[2]


def test_a_sweep_of_a_model_is_refused_before_a_download(backtest):
    status, _, told = backtest("--strategy", "magpie", "--download", "BTC", "--sweep", "skim=0,1")

    assert (status, "Only rules can be swept" in told) == (2, True)


async def test_a_feed_is_downloaded_and_never_silently_ignored(backtest, stand_ins, monkeypatch):
    monkeypatch.setenv("MAGPIE_URL", stand_ins.url)

    status, out, _ = await asyncio.to_thread(backtest, "--download-feed", "fear_greed")
    unread = await asyncio.to_thread(backtest, *USUAL, "--feed", "fear_greed=feeds/fear_greed.csv")

    assert (status, json.loads(out)["days"], len(read_csv("feeds/fear_greed.csv"))) == (0, 400, 400)
    assert unread[0] == 2
    assert "would not read fear_greed" in unread[2]
