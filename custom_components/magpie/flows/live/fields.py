"""Selectors and checks that the forms of a live portfolio share."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any, cast

from homeassistant.core import HomeAssistant
from homeassistant.helpers.selector import (
    SelectOptionDict,
    SelectSelector,
    SelectSelectorConfig,
    SelectSelectorMode,
)

from ...const import CONF_DATABASE
from ...engine.execution.reconciliation.preflight import PreflightError
from ...engine.model.account import Account
from ...engine.model.errors import VenueError
from ...engine.model.ports import Prices
from ...engine.model.time import WallClock
from ...factory import open_exchange
from ...storage import DetachedDatabase
from ..fields import FormError


def labelled(labels: Mapping[str, str], translation_key: str) -> SelectSelector:
    """Return a selector for values with labels. A translated label takes a given one's place."""
    options = [SelectOptionDict(value=value, label=label) for value, label in labels.items()]
    return SelectSelector(
        SelectSelectorConfig(
            options=options, mode=SelectSelectorMode.DROPDOWN, translation_key=translation_key
        )
    )


def kept_selector(kept: Iterable[DetachedDatabase], otherwise: str) -> SelectSelector:
    """Return a selector for kept books, or for doing without."""
    labels = {each.file: each.label for each in kept}
    return labelled(labels | {otherwise: otherwise}, CONF_DATABASE)


@asynccontextmanager
async def preflight(
    hass: HomeAssistant, settings: Mapping[str, Any]
) -> AsyncIterator[tuple[Account, Prices]]:
    """Open the account for some checks. The first fault that they find becomes a FormError."""
    exchange = open_exchange(hass, settings, WallClock())
    try:
        yield cast(Account, exchange.account), exchange.prices
    except PreflightError as error:
        fault, detail = next(iter(error.faults.items()))
        raise FormError(f"preflight_{fault}", detail) from error
    except VenueError as error:
        raise FormError("cannot_connect", str(error)) from error
    finally:
        await exchange.close()
