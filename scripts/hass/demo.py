"""A real Home Assistant on 127.0.0.1 with Magpie running.

By default it needs no network and no key: a rule trades invented prices, with 180 days behind it,
and a stand-in model that only guesses sits the audition and the daily ranking.
"""

import argparse
import asyncio
import os
from pathlib import Path
import signal
import sys

from .client import PASSWORD, USERNAME, ApiError, Client, Json
from .dashboard import add_dashboard
from .guesser import add_guesser, served_guesser
from .instance import INTEGRATION, running

HISTORY_DAYS = 180


def parse_arguments() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser("scripts/demo", description=__doc__)
    parser.add_argument("--port", type=int, default=8123, help="default: 8123")
    parser.add_argument(
        "--config", type=Path, help="its folder, kept between runs (default: one under .demo/)"
    )
    parser.add_argument("--kraken", action="store_true", help="use Kraken's prices, on paper")
    parser.add_argument(
        "--provider", default="none", help="such as gemini, with its key in MAGPIE_API_KEY"
    )
    parser.add_argument("--base-url", help="a local model, such as http://127.0.0.1:11434/v1")
    parser.add_argument("--model", help="the model's name, if not the provider's default")
    arguments = parser.parse_args()
    if arguments.base_url and arguments.provider == "none":
        arguments.provider = "openai_compatible"
    if arguments.base_url and not arguments.model:
        parser.error("--base-url needs --model")
    arguments.venue = "kraken_paper" if arguments.kraken else "simulator"
    default = INTEGRATION.parents[1] / ".demo" / f"{arguments.venue}-{arguments.provider}"
    arguments.config = (arguments.config or default).resolve()
    return arguments


async def add_portfolio(api: Client, arguments: argparse.Namespace, guesser: str) -> None:
    """Go through the config flow, unless this folder has been through it before."""
    if await api.command("config_entries/get", domain="magpie"):
        return
    portfolio: Json = {"provider": arguments.provider}
    if not arguments.kraken:
        portfolio["history_days"] = HISTORY_DAYS
    brain = {"base_url": arguments.base_url, "model": arguments.model}
    if arguments.provider != "none":
        brain["api_key"] = os.environ.get("MAGPIE_API_KEY")
    given = {key: value for key, value in brain.items() if value}
    entry = await api.add_portfolio(arguments.venue, portfolio, given)
    if arguments.provider == "none":
        await add_guesser(api, entry, guesser, arguments.config)


async def main(arguments: argparse.Namespace) -> None:
    """Run until interrupted."""
    async with (
        served_guesser(arguments.config) as guesser,
        running(arguments.config, port=arguments.port) as instance,
    ):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, instance.process.terminate)
        await add_portfolio(instance.api, arguments, guesser)
        await add_dashboard(instance.api)
        await instance.api.until_state("switch.magpie_halt")
        print(f"Magpie is ready at {instance.api.url}", flush=True)
        print(f"Log in as {USERNAME} with the password {PASSWORD}. Ctrl-C stops it.", flush=True)
        await instance.process.wait()


if __name__ == "__main__":
    try:
        asyncio.run(main(parse_arguments()))
    except KeyboardInterrupt:
        pass
    except (ApiError, OSError, RuntimeError) as error:
        sys.exit(f"The demo could not start: {error}")
