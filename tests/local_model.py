"""Serves a real model on loopback, for the tests that opt in."""

import asyncio
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
import os

from aiohttp import ClientError, ClientSession
import pytest

from scripts.hass.client import eventually
from scripts.hass.instance import free_port


@dataclass
class LocalModel:
    url: str
    process: asyncio.subprocess.Process

    async def stop(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


@asynccontextmanager
async def served_model():
    server, weights = os.environ.get("MAGPIE_LLAMA_SERVER"), os.environ.get("MAGPIE_GGUF")
    if not (server and weights):
        pytest.skip("needs a real model; set MAGPIE_LLAMA_SERVER and MAGPIE_GGUF")
    port = free_port()
    process = await asyncio.create_subprocess_exec(
        *(server, "-m", weights, "--host", "127.0.0.1", "--port", str(port), "--offline"),
        *("-c", "4096", "-np", "1", "-t", "1"),
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
    )
    model = LocalModel(f"http://127.0.0.1:{port}/v1", process)

    async def is_ready():
        with suppress(ClientError):
            async with ClientSession() as session, session.get(f"{model.url}/health") as response:
                return response.ok

    try:
        await eventually(is_ready)
        yield model
    finally:
        await model.stop()
