"""Turns a provider's error into a cause. The status code alone misleads."""

from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
import re
import time

from ..core.outcomes import Cause
from ..core.time import DAY, HOUR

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


def _retry_after(header: str) -> float | None:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
