"""Turns a provider's error into a cause. The status code alone misleads."""

from collections.abc import Mapping
import re

from ..core.outcomes import Cause

# In order of precedence. "Quota" and "billing" are absent on purpose: per-minute limits say both.
_MARKERS = (
    (Cause.NO_CREDIT, r"insufficient_quota|credit_balance_exhausted|credits are depleted"),
    (Cause.BAD_KEY, r"api_key_invalid|incorrect api key"),
    (Cause.MODEL_RETIRED, r"model_not_found|model_decommissioned|no longer available"),
)
_BY_STATUS = {
    401: Cause.BAD_KEY,
    402: Cause.NO_CREDIT,
    403: Cause.BAD_KEY,
    404: Cause.MODEL_RETIRED,
    408: Cause.TIMEOUT,
    429: Cause.RATE_LIMITED,
}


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
    marked = (cause for cause, pattern in _MARKERS if re.search(pattern, body, re.IGNORECASE))
    by_class = Cause.UNAVAILABLE if status >= 500 else Cause.REQUEST_REJECTED
    cause = next(marked, _BY_STATUS.get(status, by_class))
    said = re.search(r'"(?:message|error)":\s*"((?:[^"\\]|\\.)*)"', body)
    wait = headers.get("Retry-After", "")
    message = f"HTTP {status}: {said[1]}" if said else f"HTTP {status}"
    return ModelError(cause, message, body, float(wait) if wait.isdecimal() else None)
