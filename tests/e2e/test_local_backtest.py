"""A masked backtest against a real model. Opt in with MAGPIE_LLAMA_SERVER and MAGPIE_GGUF."""

import asyncio
import json

from tests.engine.backtest.support import read_csv, rule, walk, write_candles
from tests.engine.backtest.test_script import SCRIPT


async def test_a_masked_run_and_its_free_rerun(local_model, tmp_path):
    write_candles(tmp_path / "btc.csv", walk(33 * 24))
    (tmp_path / "llm.yaml").write_text(rule("{type: llm}", "day"))

    async def backtest(calls):
        process = await asyncio.create_subprocess_exec(
            *(SCRIPT, "--strategy", "llm.yaml", "--candles", "BTC/EUR=btc.csv"),
            *("--start", "2024-04-03", "--provider", "openai_compatible", "--model", "local"),
            *("--base-url", local_model.url, "--max-calls", calls, "--out", "out", "--json"),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
        )
        return json.loads((await process.communicate())[0])

    first = await backtest("3")
    signals = read_csv(tmp_path / "out" / "signals.csv")
    await local_model.stop()
    again = await backtest("0")

    print(*signals, sep="\n")
    assert (first["status"], first["masking"], first["spending"]["calls"]) == ("done", "masked", 3)
    assert any(row["trader"] == "Test" and row["reason"] for row in signals)
    assert (again["spending"]["cached"], again["traders"]) == (3, first["traders"])
