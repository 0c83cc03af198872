"""Each way to install, in a fresh Home Assistant outside the checkout.

It downloads packages and takes some minutes, so it runs only with MAGPIE_INSTALL=1.
The two ways that start from git install the last commit.
"""

import json
import os
from pathlib import Path
import shutil
import subprocess
import sys
import tomllib
from zipfile import ZipFile

from packaging.requirements import Requirement
from playwright.async_api import expect
import pytest

from scripts.hass.dashboard import add_dashboard
from scripts.hass.instance import running
from tests.e2e.browser import card, chromium, dashboard, needs_chromium
from tests.e2e.support import KEY, complaints, write_strategy
from tests.standins.models import answer
from tests.test_metadata import MANIFEST, ROOT

pytestmark = [
    pytest.mark.skipif(not os.environ.get("MAGPIE_INSTALL"), reason="set MAGPIE_INSTALL=1"),
    pytest.mark.timeout(900),
    needs_chromium,
]

UV = sys.executable, "-m", "uv", "--quiet"
PIP_INSTALL = "-m", "pip", "install", "--no-compile"
NEIGHBOUR = {"domain": "neighbour", "name": "Neighbour", "version": "1.0.0"}


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture
def python(tmp_path):
    """The newest Home Assistant, with what it needs to boot and nothing that only Magpie needs."""
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    ours = {Requirement(each).name for each in MANIFEST["requirements"]} - {"numpy"}
    boot = [each for each in groups["hass-newest"] if Requirement(each).name not in ours]
    run(*UV, "venv", "--no-project", "--python", sys.executable, tmp_path / "venv")
    python, pins = tmp_path / "venv" / "bin" / "python", ROOT / "requirements-newest.lock"
    run(*UV, "pip", "install", "--python", python, "--constraints", pins, "pip", *boot)
    assert "kraken" not in run(python, "-m", "pip", "freeze")
    return python


def unpack_the_zip(config, python, built):
    with ZipFile(built[0]) as archive:
        archive.extractall(config / "custom_components" / "magpie")


def copy_from_a_clone(config, python, built):
    clone, folder = config.parent / "clone", Path("custom_components", "magpie")
    run("git", "clone", "--quiet", ROOT, clone)
    shutil.copytree(clone / folder, config / folder)
    shutil.rmtree(clone)


def pip_install_the_wheel(config, python, built):
    run(python, *PIP_INSTALL, "--no-deps", built[1], cwd=config)


def pip_install_from_git(config, python, built):
    # Without --no-deps, so that Magpie also meets the newest numpy and pandas.
    run(python, *PIP_INSTALL, f"git+{ROOT.as_uri()}", cwd=config)


@pytest.mark.parametrize(
    "install", [unpack_the_zip, copy_from_a_clone, pip_install_the_wheel, pip_install_from_git]
)
async def test_it_trades_and_shows_the_dashboard(
    install, python, built, stand_ins, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    config = tmp_path / "config"
    (neighbour := config / "custom_components" / "neighbour").mkdir(parents=True)
    (neighbour / "manifest.json").write_text(json.dumps(NEIGHBOUR))
    install(config, python, built)
    stand_ins.models.script.append(answer())
    stand_ins.models.reply = answer("buy", "BTC/EUR", 0.5)

    async with (
        running(config, python=python, integration=None, install_requirements=True) as hass,
        chromium() as browser,
    ):
        # Gemini, Kraken, indicators and an RSS feed: each of the requirements does some work.
        strategy = write_strategy(hass, "orders: market\nfeeds: [coindesk]")
        portfolio = {"provider": "gemini", "strategy": strategy}
        await hass.api.add_portfolio("kraken_paper", portfolio, {"api_key": KEY})
        await hass.api.until_state("sensor.magpie_last_decision", "traded", seconds=180)
        state = await hass.api.action("magpie.get_state")
        await add_dashboard(hass.api)
        async with dashboard(browser, hass.api) as page:
            await expect(card(page, "overview")).to_contain_text("Bought BTC")
        other = await hass.api.command("manifest/get", integration="neighbour")

    assert [(feed["name"], feed["status"]) for feed in state["feeds"]] == [("coindesk", "ok")]
    assert other["name"] == "Neighbour"
    assert complaints(hass, "Skipping requirement home-assistant-frontend") == []


def test_the_requirements_resolve_under_the_constraints(constraints):
    wanted = "\n".join(MANIFEST["requirements"])

    resolved = run(*UV[:-1], "pip", "compile", "-", "--constraints", constraints, input=wanted)

    assert "python-kraken-sdk==" in resolved
