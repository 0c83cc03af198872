"""A Home Assistant process that listens on loopback and reaches out to nothing by itself."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
import json
import os
from pathlib import Path
from secrets import choice
import socket
import sys
from typing import Any

from aiohttp import ClientConnectionError, ClientSession

from .client import Client, eventually

INTEGRATION = Path(__file__).parents[2] / "custom_components" / "magpie"
CONFIGURATION = "recorder:\nhistory:\nlogbook:\n"
# Below those that a server gets by asking for any, which could take ours during a slow start.
PORTS = range(20_000, 32_768)
HOME = {
    "location_name": "Home",
    "latitude": 52.37,
    "longitude": 4.89,
    "elevation": 0,
    "radius": 100,
    "unit_system_v2": "metric",
    "time_zone": "Europe/Amsterdam",
    "currency": "EUR",
    "country": "NL",
    "language": "en",
    "external_url": None,
    "internal_url": None,
}


@dataclass(frozen=True, slots=True)
class Instance:
    """A running Home Assistant, and its owner's client."""

    api: Client
    process: asyncio.subprocess.Process
    config: Path

    @property
    def log(self) -> str:
        """What it has printed since it started."""
        return (self.config / "console.log").read_text()

    async def kill(self) -> None:
        """End it as a power cut would."""
        self.process.kill()
        await self.process.wait()


def free_port() -> int:
    """Return a port on loopback that nothing uses, and that the system hands to nobody."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := choice(PORTS))):
            return port


def prepare(config: Path, port: int, extra_yaml: str, integration: Path | None) -> None:
    """Create what a config folder lacks. Stores are in old formats, which every release reads."""
    (config / ".storage").mkdir(parents=True, exist_ok=True)
    if not (main := config / "configuration.yaml").exists():
        main.write_text(CONFIGURATION + extra_yaml)
    link = config / "custom_components" / "magpie"
    if integration and not link.exists():
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(integration)

    def store(key: str, data: Any, version: int = 1, minor: int = 1, keep: bool = True) -> None:
        if not (keep and (config / ".storage" / key).exists()):
            content = {"key": key, "version": version, "minor_version": minor, "data": data}
            (config / ".storage" / key).write_text(json.dumps(content))

    # `http:` in YAML is only tried for five minutes, after which every interface is bound.
    store("http", {"server_host": ["127.0.0.1"], "server_port": port}, keep=False)
    store("core.config", HOME, minor=4)
    # The other three keep it from adding internet integrations, mDNS and the Marketplace.
    store("onboarding", {"done": ["core_config", "analytics", "integration"]}, version=4)
    store("core.network", {"configured_adapters": ["lo"]})
    marketplace = {"entry_id": "marketplace", "domain": "marketplace", "title": "", "version": 1}
    disabled = {"source": "system", "data": {}, "options": {}, "disabled_by": "user"}
    store("core.config_entries", {"entries": [marketplace | disabled]})


@asynccontextmanager
async def running(
    config: Path,
    *,
    port: int | None = None,
    python: str | Path = sys.executable,
    env: Mapping[str, str] | None = None,
    extra_yaml: str = "",
    integration: Path | None = INTEGRATION,
    install_requirements: bool = False,
) -> AsyncIterator[Instance]:
    """Run Home Assistant with Magpie installed, until the block ends."""
    port = port or free_port()
    # Signing in to some other Home Assistant on this port must never be possible.
    socket.create_server(("127.0.0.1", port)).close()
    prepare(config, port, extra_yaml, integration)
    # The frontend stays at the version in the lock file either way.
    pip = "--skip-pip-packages=home-assistant-frontend" if install_requirements else "--skip-pip"
    with (config / "console.log").open("w") as log:
        process = await asyncio.create_subprocess_exec(
            *(python, "-P", "-m", "homeassistant", "-c", config, pip, "--log-no-color"),
            stdout=log,
            stderr=log,
            env={**os.environ, "PYTHONPATH": "", **(env or {})},
        )
    try:
        async with ClientSession() as session:
            instance = Instance(Client(session, f"http://127.0.0.1:{port}"), process, config)
            try:
                await eventually(lambda: _has_started(instance), 240)
            except TimeoutError:
                raise RuntimeError(f"Home Assistant has not started:\n{instance.log}") from None
            yield instance
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def _has_started(instance: Instance) -> bool:
    """Ask for its state, since the port answers long before setup has ended."""
    if instance.process.returncode is not None:
        raise RuntimeError(f"Home Assistant has exited:\n{instance.log}")
    try:
        if not instance.api.tokens:
            # The frontend serves this, and it is set up after all that a sign-in needs.
            async with instance.api.session.get(f"{instance.api.url}/manifest.json") as response:
                if not response.ok:
                    return False
            await instance.api.sign_in()
        config = await instance.api.rest("GET", "/api/config")
    except ClientConnectionError:
        return False
    if config["recovery_mode"]:
        raise RuntimeError(f"Home Assistant is in recovery mode:\n{instance.log}")
    return bool(config["state"] == "RUNNING")
