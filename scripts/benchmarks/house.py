"""A real Home Assistant with the meter, among life-size stand-ins for everything outside."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
import shutil
from tempfile import TemporaryDirectory
from typing import Any

from aiohttp import ClientTimeout

from scripts.hass.client import Client, Json
from scripts.hass.instance import Instance, running
from tests.standins import lifelike, server

from .meter.clock import SharedClock

KEY = "bench-key-0123456789"
# One for each of the eight model arms. The brain is Gemini.
RIVALS = ("openai", "anthropic", "perplexity", "grok", "deepseek", "openrouter", "groq", "cerebras")
# The default strategy, without the 90 seconds for which a limit order rests.
AT_MARKET = "at-market.yaml"
FLOWS = "/api/config/config_entries"


@dataclass(frozen=True, slots=True)
class House:
    """`pundit` answers for every model, at the address `stand_ins`."""

    hass: Instance
    pundit: Any
    stand_ins: str

    @property
    def api(self) -> Client:
        """The owner's client."""
        return self.hass.api

    async def meter(self, reading: str, **data: Any) -> Json:
        """Take one of the meter's readings."""
        path = f"/api/services/meter/{reading}?return_response"
        reply = await self.api.rest("POST", path, json=data, timeout=ClientTimeout())
        return dict(reply["service_response"])

    async def entry_id(self) -> str:
        """Return the id of the first portfolio."""
        return str((await self.api.command("config_entries/get", domain="magpie"))[0]["entry_id"])

    async def settled(self) -> None:
        """Wait until every portfolio has loaded, and has nothing left to do."""
        while True:
            await self.meter("rest")
            entries = await self.api.command("config_entries/get", domain="magpie")
            if broken := [entry for entry in entries if entry["reason"]]:
                raise RuntimeError(f"Magpie did not start: {broken}")
            if all(entry["state"] == "loaded" or entry["disabled_by"] for entry in entries):
                await self.meter("rest")
                return

    async def add_portfolio(self, venue: str = "kraken_paper", **fields: Any) -> str:
        """Set up a portfolio as the forms suggest it, with Gemini as the brain."""
        return await self.api.add_portfolio(venue, fields, {"api_key": KEY})

    async def add_race(self, venue: str, arms: Sequence[str] = (), **fields: Any) -> str:
        """Set up a portfolio with the given arms, or else with eight on models."""
        entry_id = await self.add_portfolio(venue, **{"strategy": AT_MARKET} | fields)
        for arm in await self.api.command("config_entries/subentries/list", entry_id=entry_id):
            if arm["subentry_type"] == "arm":
                gone = {"entry_id": entry_id, "subentry_id": arm["subentry_id"]}
                await self.api.command("config_entries/subentries/delete", **gone)
        for name in () if arms else RIVALS:
            await self.add_subentry(entry_id, "provider", {"provider": name}, {"api_key": KEY})
        pasted = ",".join(arms or [f"{name}:llm:{name}" for name in RIVALS])
        await self.add_subentry(entry_id, "arm", {"next_step_id": "paste"}, {"arms": pasted})
        await self.settled()
        return entry_id

    async def add_subentry(self, entry_id: str, kind: str, *answers: Json) -> Json:
        """Go through the flow that adds an arm or a provider."""
        return await self.api.flow(
            f"{FLOWS}/subentries/flow", {"handler": [entry_id, kind]}, *answers
        )


@asynccontextmanager
async def house_in(config: Path, *, long_lists: bool = True) -> AsyncIterator[House]:
    """Run Home Assistant on a folder."""
    meter = config / "custom_components" / "meter"
    shutil.rmtree(meter.parent, ignore_errors=True)
    shutil.copytree(Path(__file__).with_name("meter"), meter)
    (strategies := config / "magpie" / "strategies").mkdir(parents=True, exist_ok=True)
    (strategies / AT_MARKET).write_text("orders: market")
    pundit = lifelike.Pundit()
    services = lifelike.services(SharedClock(config), pundit, long_lists=long_lists)
    async with (
        server.serve(*services) as url,
        running(config, env={"MAGPIE_URL": url}, extra_yaml="meter:\n") as hass,
    ):
        try:
            await (house := House(hass, pundit, url)).settled()
            yield house
        except Exception as error:
            await asyncio.sleep(1)
            error.add_note(f"Home Assistant's log ends:\n{hass.log[-3000:]}")
            raise


@asynccontextmanager
async def new_house(like: Path | None = None, *, long_lists: bool = True) -> AsyncIterator[House]:
    """Run Home Assistant on an empty folder, or on a copy of one."""
    with TemporaryDirectory(prefix="magpie-bench-") as folder:
        if like:
            shutil.copytree(like, folder, symlinks=True, dirs_exist_ok=True)
        async with house_in(Path(folder), long_lists=long_lists) as house:
            if like and (why := (await house.api.action("magpie.get_state"))["halt_reason"]):
                raise RuntimeError(f"The copied portfolio came up halted: {why}")
            yield house
