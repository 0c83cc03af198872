"""A registry with every provider, as a script without Home Assistant would open it."""

import httpx
import pytest

from custom_components.magpie.engine.adapters.llm.providers import PROVIDERS, Access, Api
from custom_components.magpie.engine.adapters.llm.registry import ProviderRegistry, Transports

from .support import KEY


@pytest.fixture
async def connect(stand_ins, session, clock):
    async with httpx.AsyncClient(verify=False) as http:

        def connect(max_parallel=None, **options):
            accesses = [
                Access(name, KEY, "" if known.base_url else f"{stand_ins.url}/v1", max_parallel)
                for name, known in PROVIDERS.items()
            ]
            accesses.append(Access("openai", KEY, api=Api.RESPONSES, name="responses"))
            return ProviderRegistry(accesses, Transports(session, lambda: http), clock, **options)

        yield connect
