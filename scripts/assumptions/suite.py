"""Runs the assumptions on a session that cannot trade, and words what came of them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
import re
from urllib.parse import parse_qs

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientSession
import httpx

from custom_components.magpie.engine.adapters.llm.registry import Transports
from custom_components.magpie.engine.lab.connections import (
    CheckError,
    CheckKind,
    CheckResult,
    CheckStatus,
    run_checks,
)
from custom_components.magpie.engine.model.time import Clock

from .kraken import KrakenAssumptions
from .sources import feed_lanes, history_lanes, provider_lanes

GROUPS = ("kraken", "feeds", "history", "providers")
_KEY, _SECRET = "MAGPIE_KEY_", "MAGPIE_SECRET_KRAKEN"
_READS = (
    *("GetApiKeyInfo", "WithdrawMethods", "Balance", "BalanceEx", "TradeVolume"),
    *("OpenOrders", "ClosedOrders", "QueryOrders", "TradesHistory", "Ledgers"),
)
_SIGNATURES = ("API-Sign", "bfx-signature")
# A service's own words may state a balance or a credit.
_FIGURE = re.compile(r"(?<![\w.-])(?<!HTTP )\d[\d.,]*+(?![\w-]| seconds)")
_TURNED_AWAY = re.compile(r"It answered with HTTP (429|451)\.")
UNTRIED = (
    "Only a real order could show these, so they stay assumed: what Kraken does with a post-only "
    "order that would cross, a repeated client id or a stop beyond the market; that a resting stop "
    "holds its coins; the replies to an amend and a cancel. Nor are its rate limits and lockout "
    "tried, a provider's other errors, or Bitfinex's paper account."
)


async def _only_read(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """Let a signed request out only if it is a known read, or an order marked as a test."""
    if any(header in request.headers for header in _SIGNATURES):
        name = request.url.path.rpartition("/0/private/")[2]
        body = parse_qs(request.body.decode()) if request.body else {}
        if not (name in _READS or (name == "AddOrder" and body.get("validate") == ["true"])):
            raise CheckError(f"{name} was not sent, because it could change the account.")
    return await send(request)


def read_only_session() -> ClientSession:
    """Return the only session that the suite hands to a venue's client."""
    return ClientSession(middlewares=(_only_read,))


async def run_suite(
    groups: Collection[str], environment: Mapping[str, str], clock: Clock
) -> list[CheckResult]:
    """Try the assumptions of some groups, with whatever keys the environment holds."""
    keys = {
        name.removeprefix(_KEY).lower(): value.strip()
        for name, value in environment.items()
        if name.startswith(_KEY) and value.strip()
    }
    secret = environment.get(_SECRET, "").strip()
    async with read_only_session() as session, httpx.AsyncClient() as gemini:
        kraken = KrakenAssumptions(session, keys.get("kraken", ""), secret, clock)
        lanes = {
            "kraken": kraken.lanes(),
            "feeds": feed_lanes(session, kraken.prices, keys, clock),
            "history": history_lanes(session, clock),
            "providers": provider_lanes(Transports(session, lambda: gemini), keys, clock),
        }
        chosen = [lane for group in GROUPS if group in groups for lane in lanes[group]]
        hidden = [secret, *keys.values(), *(key.partition(":")[2] for key in keys.values())]
        return [_for_sharing(result) for result in await run_checks(chosen, hidden)]


def _for_sharing(result: CheckResult) -> CheckResult:
    if _TURNED_AWAY.fullmatch(result.detail):
        # A limit or a ban on this address says nothing about the assumption.
        return replace(result, status=CheckStatus.SKIPPED)
    if result.kind in (CheckKind.ACCOUNT, CheckKind.MODEL) and result.status is not CheckStatus.OK:
        return replace(result, detail=_FIGURE.sub("[figure]", result.detail))
    return result


def failed(results: Sequence[CheckResult]) -> list[str]:
    """Return the assumptions that do not hold."""
    return [result.name for result in results if result.status is CheckStatus.FAILED]


def printed(results: Sequence[CheckResult]) -> str:
    """Return the report, which is fit to be pasted into an issue."""
    lines = [f"{result.status:8} {result.name}\n{'':8} {result.detail}" for result in results]
    counts = Counter(result.status for result in results)
    total = ", ".join(f"{count} {status}" for status, count in counts.items())
    broken = [f"Does not hold: {name}" for name in failed(results)]
    return "\n".join([*lines, "", UNTRIED, "", total or "Nothing was tried.", *broken])
