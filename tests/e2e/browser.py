"""Opens Home Assistant's frontend in Chromium, already signed in."""

from contextlib import asynccontextmanager
import json
import re
import shutil
import time

from playwright.async_api import async_playwright, expect
import pytest

from scripts.hass.dashboard import URL_PATH

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
needs_chromium = pytest.mark.skipif(
    CHROMIUM is None, reason="Chromium is not on PATH; install it to test the cards"
)

CARDS = ("overview", "profit", "race", "sleeves", "diary", "scorecard", "markets", "backtest")
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)

# After a reconnection Home Assistant itself sometimes ends a subscription that is already gone.
_IGNORE_ITS_OWN_RACE = """addEventListener("unhandledrejection", (event) => {
    if (event.reason?.message === "Subscription not found.") event.preventDefault();
})"""


@asynccontextmanager
async def chromium():
    async with async_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        try:
            yield browser
        finally:
            await browser.close()


@asynccontextmanager
async def dashboard(browser, api, path=f"/{URL_PATH}", width=1400, height=1000, **options):
    """Give a page as `api`'s user sees it, and fail if it logs an error."""
    expires = 1000 * (time.time() + api.tokens["expires_in"])
    tokens = api.tokens | {"hassUrl": api.url, "clientId": api.client_id, "expires": expires}
    async with await browser.new_context(
        base_url=api.url,
        viewport={"width": width, "height": height},
        # Home Assistant's service worker reloads the page once it has been installed.
        service_workers="block",
        **{"locale": "en-US", "timezone_id": "Asia/Kolkata", **options},
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        await context.add_init_script(f"localStorage.hassTokens = {json.dumps(json.dumps(tokens))}")
        await context.add_init_script(_IGNORE_ITS_OWN_RACE)
        # Home Assistant's own card previews would fetch pictures from the internet.
        await context.route(re.compile("^https:"), lambda route: route.fulfill(body=""))
        page, errors = await context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        await page.goto(path)
        yield page
        assert not errors, errors


def card(page, name):
    return page.locator(f"magpie-{name}-card")
