"""What a wire dialect must do, the HTTP exchange that most share, and the causes of errors."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from email.utils import parsedate_to_datetime
import re
import time
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import orjson

from ...model.json import Json
from ...model.llm import Question
from ...model.money import exact
from ...model.outcomes import Cause
from ...model.time import DAY, HOUR
from ...model.web import read_up_to
from .providers import Provider

if TYPE_CHECKING:
    from aiohttp import ClientSession

MAX_REPLY_BYTES = 1_000_000
_MAX_COUNT = 10**9
_MAX_COST_USD = 1_000
# In order of precedence. "Quota" and "billing" are absent on purpose: per-minute limits say both.
_MARKERS = (
    # First, because these two quote the model's or the user's own words.
    (Cause.MALFORMED, r"json_validate_failed"),
    (Cause.REFUSED, r"flagged_input|requires moderation"),
    (Cause.RATE_LIMITED, r"in_flight_budget_exhausted"),
    (
        Cause.NO_CREDIT,
        r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
        r"|credits are depleted|credit balance is too low|reached your specified|billing_error"
        r"|used all available credits|no credits|blocked_api_access|limit: 0\b",
    ),
    # Where the request comes from, or the account's own routing rules: not the key or the model.
    (
        Cause.REQUEST_REJECTED,
        r"unsupported_country|in your (region|country|location)|request not allowed"
        r"|check your network settings|no endpoints (found|available) (matching|that)",
    ),
    (Cause.BAD_KEY, r"api_key_invalid|incorrect api key"),
    (
        Cause.MODEL_RETIRED,
        r"model_not_found|model_decommissioned|no longer available|no endpoints found"
        r"|model not (found|exist)|invalid_model|not a valid model",
    ),
    (Cause.REQUEST_REJECTED, r"request too large"),
)
_BY_STATUS = {
    401: Cause.BAD_KEY,
    402: Cause.NO_CREDIT,
    403: Cause.BAD_KEY,
    404: Cause.MODEL_RETIRED,
    408: Cause.TIMEOUT,
    429: Cause.RATE_LIMITED,
    498: Cause.UNAVAILABLE,
}
# A proxy's page or a router's default, which says nothing about the key or the model.
_NOT_THE_API = re.compile(r"\s*(<|40[34]\b)")
_DAILY = re.compile(r"per.?day", re.IGNORECASE)
_SEARCHED_CHARACTERS = 10_000


class ModelError(Exception):
    """A request gave no completion."""

    def __init__(
        self, cause: Cause, message: str, raw: str = "", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.raw = raw
        self.retry_after = retry_after


def failure_from(status: int, body: str, headers: Mapping[str, str]) -> ModelError:
    """Classify an error reply."""
    head = body[:_SEARCHED_CHARACTERS]
    cause = cause_of(status, head)
    said = re.search(r'"(?:message|error)":\s*"((?:[^"\\]|\\.)*)"', head)
    daily = cause is Cause.RATE_LIMITED and _DAILY.search(head)
    message = (
        f"HTTP {status}" + (", daily limit" if daily else "") + (f": {said[1]}" if said else "")
    )
    wait = _retry_after(headers.get("Retry-After", ""))
    if wait is None and (delay := re.search(r'"retryDelay":\s*"([0-9]+)', head)):
        wait = float(delay[1])
    if daily and "Retry-After" not in headers:
        # Gemini may promise seconds for a limit that lasts until midnight.
        wait = max(wait or 0, HOUR)
    return ModelError(cause, message, body, wait and min(wait, DAY))


def cause_of(status: int, text: str) -> Cause:
    """Return the cause that an error's words give, or else its status."""
    if status in (403, 404) and _NOT_THE_API.match(text):
        return Cause.REQUEST_REJECTED
    marked = (cause for cause, pattern in _MARKERS if re.search(pattern, text, re.IGNORECASE))
    by_class = Cause.UNAVAILABLE if status >= 500 else Cause.REQUEST_REJECTED
    return next(marked, _BY_STATUS.get(status, by_class))


@dataclass(frozen=True, slots=True)
class Completion:
    """A reply with status 200. With a cause it was billed, yet holds no usable text."""

    raw: str
    text: str
    model: str | None
    cause: Cause | None = None
    message: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: Decimal | None = None


class Dialect(Protocol):
    """One way of putting a question to a provider."""

    async def complete(self, model: str, question: Question) -> Completion:
        """Send one request, with no retry. Raises ModelError."""


class JsonDialect(ABC):
    """A dialect that posts one JSON object and gets one back."""

    path: ClassVar[str]
    # Whether a server at home is sent limits, without which a small model may never end.
    bounds_lists: ClassVar[bool] = False

    def __init__(self, session: ClientSession, base_url: str, key: str, provider: Provider) -> None:
        self.provider = provider
        self._session = session
        self._url = base_url + self.path
        self._headers = self.headers(key)

    @staticmethod
    def headers(key: str) -> dict[str, str]:
        """Return the headers that every request carries."""
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def request(self, model: str, question: Question) -> Json:
        """Return the body to send."""

    @abstractmethod
    def completion(self, raw: str, reply: Json) -> Completion:
        """Read a reply. A body of another shape may raise whatever indexing it raises."""

    async def complete(self, model: str, question: Question) -> Completion:
        """Send one request."""
        if self.provider.base_url or not self.bounds_lists:
            question = replace(
                question, schema=without_limits(question.schema, "maxItems", "maxLength")
            )
        body = self.request(model, question) | dict(self.provider.extra)
        raw = await exchange(self._session, self._url, self._headers, body)
        try:
            reply = orjson.loads(raw)
            if error := reply.get("error"):
                raise failure_within(error, raw)
            return self.completion(raw, reply)
        except orjson.JSONDecodeError:
            raise ModelError(Cause.UNAVAILABLE, "The reply is not JSON.", raw) from None
        except LookupError, TypeError, AttributeError:
            message = f"The reply is not what {self.path} should return."
            raise ModelError(Cause.MALFORMED, message, raw) from None


def without_limits(schema: Mapping[str, Any], *limits: str) -> Json:
    """Return a schema without the keywords that a provider does not take."""
    return {
        key: without_limits(value, *limits) if isinstance(value, Mapping) else value
        for key, value in schema.items()
        if key not in limits
    }


async def exchange(
    session: ClientSession,
    url: str,
    headers: Mapping[str, str],
    body: Json | None = None,
    limit: int = MAX_REPLY_BYTES,
) -> str:
    """Post a body, or get without one. Return a successful reply, or raise ModelError."""
    # Whoever made the session has loaded it. A backtest of a rule never needs it.
    from aiohttp import ClientError, ClientTimeout  # noqa: PLC0415

    try:
        async with session.request(
            "POST" if body else "GET",
            url,
            json=body,
            headers=headers,
            allow_redirects=False,
            timeout=ClientTimeout(),
        ) as response:
            received = await read_up_to(response, limit)
    except (ClientError, UnicodeError) as error:
        raise ModelError(Cause.UNAVAILABLE, str(error) or type(error).__name__) from None
    if received is None:
        raise too_long(limit)
    raw = received.decode(errors="replace")
    if response.status != 200:
        raise failure_from(response.status, raw, response.headers)
    return raw


def too_long(limit: int) -> ModelError:
    """Return the failure of a reply that was not read to its end."""
    return ModelError(Cause.MALFORMED, f"The reply is over {limit:,} bytes long.")


def failure_within(error: object, raw: str) -> ModelError:
    """Classify an error that came inside a reply with status 200."""
    code = error.get("code") if isinstance(error, dict) else None
    return failure_from(code if isinstance(code, int) else 502, raw, {})


def schema_format(question: Question) -> Json:
    """Return a strict schema as OpenAI's two dialects describe one."""
    return {"name": "answer", "strict": True, "schema": question.schema}


def count(value: object) -> int | None:
    """Return a token count, or None for anything that cannot be one."""
    return value if type(value) is int and 0 <= value < _MAX_COUNT else None


def billed(usage: Json) -> Decimal | None:
    """Return the USD that a reply says it cost: OpenRouter, Perplexity and xAI each have a way."""
    cost, scale = usage.get("cost"), 0
    if isinstance(cost, dict):
        cost = cost.get("total_cost")
    elif cost is None:
        cost, scale = usage.get("cost_in_usd_ticks"), -10
    if cost is None or type(cost) not in (int, float):
        return None
    usd = exact(cost).scaleb(scale)
    return usd if 0 <= usd <= _MAX_COST_USD else None


def _retry_after(header: str) -> float | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
