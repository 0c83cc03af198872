"""A stand-in for a model, so that the demo needs no key. It ranks at random, and never trades."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
import json
from pathlib import Path
from random import Random
import re
import sqlite3

from aiohttp import web

from .client import ApiError, Client, eventually

NAME = "guesser"
# A model with no price needs a cap, and this is enough for any audition.
MOST_CALLS = 400
_MOST_AUDITIONS = 5
_REASON = "The demo's stand-in only guesses."


@asynccontextmanager
async def served_guesser(config: Path) -> AsyncIterator[str]:
    """Serve it on the loopback port that this folder's portfolio knows, and give its address."""
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", _answer), web.get("/v1/models", _list)])
    await (runner := web.AppRunner(app, access_log=None)).setup()
    try:
        saved = config / f"{NAME}.port"
        await web.TCPSite(
            runner, "127.0.0.1", int(saved.read_text()) if saved.exists() else 0
        ).start()
        port = runner.addresses[0][1]
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(str(port))
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        await runner.cleanup()


async def add_guesser(api: Client, entry: str, url: str, config: Path) -> None:
    """Enter it as an arm, audition it, and ask for its first daily ranking."""
    flows, provider = "/api/config/config_entries/subentries/flow", {"provider": "demo"}
    kind = {"provider": "openai_compatible", "name": provider["provider"]}
    access = {"base_url": url, "model": NAME, "max_parallel": 16}
    await api.flow(flows, {"handler": [entry, "provider"]}, kind, access)
    arm = {"name": NAME.capitalize(), **provider}
    await api.flow(
        flows, {"handler": [entry, "arm"]}, {"next_step_id": "arm"}, arm, {"model": NAME}
    )
    await api.until_state(f"sensor.magpie_{NAME}_status")

    async def loaded() -> bool:
        (found,) = await api.command("config_entries/get", domain="magpie")
        return bool(found["state"] == "loaded")

    await eventually(loaded)
    await api.command("magpie/rank")
    await audition_guesser(api, provider["provider"], config)


async def audition_guesser(api: Client, provider: str, config: Path) -> None:
    """Audition it until the test finds what is true of it: it has no edge.

    A few sets of guesses in a hundred are lucky enough to end otherwise.
    """
    for _ in range(_MOST_AUDITIONS):
        result = await api.action(
            "magpie.audition", provider=provider, model=NAME, max_calls=MOST_CALLS, wait=True
        )
        if result["pays_fees"] == "no" and result["beats_chance"] != "yes":
            return
        with closing(sqlite3.connect(config / "magpie/backtests/answers.db")) as cache, cache:
            cache.execute("DELETE FROM answers WHERE model = ?", (NAME,))
    raise ApiError(f"The stand-in's audition ended: {result['sentence']}. {result['message']}")


async def _answer(request: web.Request) -> web.Response:
    question = (await request.json())["messages"][-1]["content"]
    answer: dict[str, object] = {"orders": [], "lessons": _REASON, "reason": _REASON}
    if shown := re.search(r"Rank these \d+ coins: (.*)\.", question):
        coins = shown[1].split(", ")
        answer = {"ranking": Random().sample(coins, len(coins)), "reason": _REASON}
    choice = {"message": {"content": json.dumps(answer)}, "finish_reason": "stop"}
    return web.json_response({"model": NAME, "choices": [choice]})


async def _list(request: web.Request) -> web.Response:
    return web.json_response({"data": [{"id": NAME}]})
