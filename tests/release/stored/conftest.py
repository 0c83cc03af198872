"""These tests run in Home Assistant's harness, with the stand-ins."""

from tests.shell.conftest import home, stand_ins  # noqa: F401
from tests.shell.live.conftest import kraken  # noqa: F401
