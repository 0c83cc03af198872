"""A stand-in for model providers."""

import asyncio
from collections import deque
from dataclasses import dataclass
import json

from aiohttp import web


def answer(action="hold", pair="none", fraction=0, confidence=0.6, reason="Nothing to do."):
    """Return the text of a well-formed decision."""
    fields = {"action": action, "pair": pair, "fraction": fraction}
    return json.dumps({**fields, "confidence": confidence, "reason": reason})


@dataclass
class Asked:
    model: str
    key: str
    system: str
    user: str
    body: dict


class ModelStandIn:
    """Replies from `script` while it lasts, and then with `reply`.

    A reply is the model's text, a whole `web.Response`, or a function from `Asked` to either,
    which may be async.
    """

    def __init__(self):
        self.reply = answer()
        self.script = deque()
        self.asked = []
        self.routes = [
            web.post("/v1/chat/completions", self._chat),
            web.post("/v1beta/models/{model}:generateContent", self._gemini),
        ]

    async def _next(self, asked):
        self.asked.append(asked)
        reply = self.script.popleft() if self.script else self.reply
        if callable(reply):
            reply = reply(asked)
        return await reply if asyncio.iscoroutine(reply) else reply

    async def _chat(self, request):
        body = await request.json()
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        system, user = (message["content"] for message in body["messages"])
        text = await self._next(Asked(body["model"], key, system, user, body))
        if not isinstance(text, str):
            return text
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 900, "completion_tokens": 40, "total_tokens": 940}
        return web.json_response({"model": body["model"], "choices": [choice], "usage": usage})

    async def _gemini(self, request):
        body, model = await request.json(), request.match_info["model"]
        system = body["systemInstruction"]["parts"][0]["text"]
        user = body["contents"][0]["parts"][0]["text"]
        text = await self._next(Asked(model, request.headers["x-goog-api-key"], system, user, body))
        if not isinstance(text, str):
            return text
        candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 900, "candidatesTokenCount": 40}
        return web.json_response(
            {"candidates": [candidate], "modelVersion": model, "usageMetadata": usage}
        )
