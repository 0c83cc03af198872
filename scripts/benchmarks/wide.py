"""Every action, command and form, on a usual portfolio and on one ten times its size."""

import sys
from time import perf_counter

from scripts.hass.client import ApiError, Json

from .figure import MB, Figure, at_most, listed
from .history import Shape, folder_of
from .house import FLOWS, House, new_house
from .requests import READ_ACTIONS, Browser, action, browser_of, card_requests, command
from .startup import time_setup

_RULES = ("ema20", "dca", "random")
USUAL = Shape("usual", 180, 2, [f"{rule}-0:rule:{rule}" for rule in _RULES])
TENFOLD = Shape("tenfold", 1800, 20, [f"{r}-{n}:rule:{r}" for r in _RULES for n in range(10)])

ACTIONS = {
    "cycle, nothing due": action("cycle"),
    "cycle": action("cycle", force=True, sleeve="swing"),
    "preview_prompt": action("preview_prompt"),
    "set_lessons": action("set_lessons", lessons="Trade less."),
    "ranking": command("rank"),
    "review": action("review"),
    "digest": action("digest", send=False),
    "backup": action("backup"),
    "export diary": action("export", records="diary"),
    "export ledger": action("export", records="ledger"),
    "export trades": action("export", records="trades"),
    "report": action("report"),
    "start_experiment": action("start_experiment", name="Bench", hypothesis="It is quick."),
    "report of an experiment": action("report"),
    "end_experiment": action("end_experiment"),
    "probe": action("probe"),
    "top_up": action("top_up", amount=1),
    "release": action("release", amount=1),
    "cancel_stops": action("cancel_stops"),
    "backtest estimate": action("backtest", source="archive", estimate=True),
    "audition estimate": action("audition", estimate=True),
    "check_connections": action("check_connections"),
    "promote, preview": action("promote", trader="dca-0", preview=True),
    # What follows is refused on paper, or with nothing set up for it.
    **{name: action(name) for name in ("reconcile", "refresh_universe", "weekly_summary")},
    **{name: action(name) for name in ("test_notification", "cancel_backtest")},
    "liquidate": action("liquidate", confirm=True),
}


async def measure() -> list[Figure]:
    """Print both columns. The targets are those of `query` and `startup`, on the larger one."""
    usual, (reads, others) = await _survey(USUAL), await _survey(TENFOLD)
    before = usual[0] | usual[1]
    for name, value in (reads | others).items():
        print(f"{name:40}{before[name]:10.1f}{value:10.1f}", file=sys.stderr)
    return [
        at_most("wide_query", max(reads.values()), "ms", 50, listed(reads, "ms", 4)),
        at_most("wide_startup", others["setup"] / 1000, "s", 0.5),
        at_most("wide_report", others["report"] / 1000, "s", 3),
    ]


async def _survey(shape: Shape) -> tuple[dict[str, float], dict[str, float]]:
    """Return the milliseconds of the reads, and of everything else."""
    async with new_house(await folder_of(shape)) as house, browser_of(house.api) as browser:
        house.pundit.trading = 0
        entry_id, requests = await house.entry_id(), READ_ACTIONS | await card_requests(browser)
        others = {"memory (MB)": (await house.meter("gauges"))["memory"] / MB}
        reads = {
            name: sorted([await _time(browser, request) for _ in range(3)])[1]
            for name, request in requests.items()
        }
        others |= await _forms(house, entry_id)
        others["setup"] = 1000 * await time_setup(house, entry_id)
        held = (await house.api.action("magpie.get_state"))["holdings"]
        # With nothing held it is refused.
        sale = action("sell", pair=held[0]["pair"] if held else "BTC", fraction=0.5)
        for name, request in ({"sell": sale} | ACTIONS).items():
            others[name] = await _time(browser, request, may_refuse=name != "report")
            await house.meter("rest")
    return reads, others


async def _time(browser: Browser, request: Json, *, may_refuse: bool = False) -> float:
    """Return milliseconds. A request with a target must not meet it by being refused."""
    started = perf_counter()
    try:
        await browser.ask(request)
    except ApiError as refusal:
        if not may_refuse:
            raise
        print(refusal, file=sys.stderr)
    return 1000 * (perf_counter() - started)


async def _forms(house: House, entry_id: str) -> dict[str, float]:
    """Time the way to each form. Saving one is a setup, which is timed by itself."""
    options, arm = {"handler": entry_id}, {"handler": [entry_id, "arm"]}
    pages = (await house.api.flow(f"{FLOWS}/options/flow", options))["menu_options"]
    new, provider = {"handler": "magpie"}, {"handler": [entry_id, "provider"]}
    ways: dict[str, tuple[str, Json, list[Json]]] = {
        **{f"options: {p}": ("options/flow", options, [{"next_step_id": p}]) for p in pages},
        **{f"arm: {s}": ("subentries/flow", arm, [{"next_step_id": s}]) for s in ("arm", "paste")},
        "provider": ("subentries/flow", provider, [{"provider": "openai"}]),
        "reconfigure": ("flow", new | {"entry_id": entry_id}, [{}]),
        "new portfolio": ("flow", new, [{"next_step_id": "simulator"}, {"name": "Another"}]),
        "going live": ("flow", new, [{"next_step_id": "kraken_live"}]),
    }
    times = {}
    for name, (path, start, answers) in ways.items():
        started = perf_counter()
        await house.api.flow(f"{FLOWS}/{path}", start, *answers)
        times[f"form, {name}"] = 1000 * (perf_counter() - started)
    return times
