"""What a wire dialect must do, and the HTTP exchange that most of them share."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

from aiohttp import ClientError, ClientSession, ClientTimeout
import orjson

from ..core.model import Question
from ..core.outcomes import Cause
from .failures import ModelError, failure_from

MAX_REPLY_BYTES = 1_000_000
# Thinking spends the output cap, so it is far above the size of an answer.
MAX_OUTPUT_TOKENS = 4_000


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


async def post_json(
    session: ClientSession, url: str, headers: Mapping[str, str], body: Mapping[str, Any]
) -> tuple[str, Any]:
    """Return a successful reply as text and as JSON, or raise ModelError."""
    received = bytearray()
    try:
        async with session.post(
            url, json=body, headers=headers, allow_redirects=False, timeout=ClientTimeout()
        ) as response:
            async for chunk in response.content.iter_any():
                received += chunk
                if len(received) > MAX_REPLY_BYTES:
                    raise ModelError(Cause.MALFORMED, "The reply is larger than 1 MB.")
    except ClientError as error:
        raise ModelError(Cause.UNAVAILABLE, str(error) or type(error).__name__) from None
    raw = received.decode(errors="replace")
    if response.status != 200:
        raise failure_from(response.status, raw, response.headers)
    try:
        return raw, orjson.loads(raw)
    except orjson.JSONDecodeError:
        raise ModelError(Cause.UNAVAILABLE, "The reply is not JSON.", raw) from None
