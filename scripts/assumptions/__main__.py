"""Tries what Magpie assumes of the real services, and names each assumption that fails.

With no key it tries Kraken's public side, the feeds that need no key and the sources of history.
It tries more with each of these that is in the environment:

  MAGPIE_KEY_KRAKEN, MAGPIE_SECRET_KRAKEN
      A key with the permissions for going live. Use one that no portfolio is using, since two
      programs spoil each other's nonces. Orders are only validated: nothing else can be sent.
      One request is wrongly signed on purpose, so do not run this many times in a row.
  MAGPIE_KEY_<PROVIDER>, such as MAGPIE_KEY_OPENAI
      One small paid call to each of its two default models, and one with a wrong key.
  MAGPIE_KEY_<FEED>, such as MAGPIE_KEY_GLASSNODE
      CryptoPanic's is written plan:token.

It prints no key and no balance, and exits with 1 if an assumption fails.
"""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
import asyncio
import os
import sys

from custom_components.magpie.engine.model.time import WallClock

from .suite import GROUPS, failed, printed, run_suite


def main() -> int:
    """Run the groups that the command line names."""
    parser = ArgumentParser(
        "scripts/check-services", description=__doc__, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("groups", nargs="*", choices=GROUPS, help="the default is all of them")
    groups = parser.parse_args().groups or GROUPS
    if moved := [name for name in os.environ if name.startswith("MAGPIE_URL")]:
        print(f"Addresses are moved by {', '.join(moved)}: these may not be the real services.\n")
    results = asyncio.run(run_suite(groups, os.environ, WallClock()))
    print(printed(results))
    return int(bool(failed(results)))


sys.exit(main())
