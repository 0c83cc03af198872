"""Starting a Home Assistant process."""

import asyncio
from pathlib import Path

from aiohttp import web
import pytest

from scripts.hass.instance import free_port, running

ANY_PORT = Path("/proc/sys/net/ipv4/ip_local_port_range")


@pytest.mark.skipif(not ANY_PORT.exists(), reason="only Linux says which ports it hands out")
def test_no_other_server_can_be_handed_the_port():
    lowest, _ = map(int, ANY_PORT.read_text().split())
    assert free_port() < max(lowest, 32_768)


async def test_nobody_signs_in_before_the_frontend_is_served(tmp_path, only_loopback):
    (python := tmp_path / "python").write_text("#!/bin/sh\nsleep 1\necho gave up\n")
    python.chmod(0o700)
    port, asked = free_port(), set()

    async def not_found(request):
        asked.add(request.path)
        return web.Response(status=404)

    async def boot():
        async with running(tmp_path / "config", port=port, python=python):
            pass

    booting = asyncio.create_task(boot(), eager_start=True)
    await (runner := web.ServerRunner(web.Server(not_found))).setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    with pytest.raises(RuntimeError, match="gave up"):
        await booting
    await runner.cleanup()

    assert asked == {"/manifest.json"}
