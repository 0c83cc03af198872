"""A stand-in for model providers."""

import asyncio
from collections import deque
from dataclasses import dataclass, field
import json

from aiohttp import web


def order(action, pair, fraction, confidence=0.6, reason="Nothing to do.", **exits):
    """Return one order of an answer."""
    fields = {"action": action, "pair": pair, "fraction": fraction}
    return {**fields, "confidence": confidence, "reason": reason, **exits}


def orders(*listed, reason="Nothing to do."):
    """Return the text of an answer with these orders."""
    return json.dumps({"orders": listed, "reason": reason})


def answer(
    action="hold", pair="none", fraction=0, confidence=0.6, reason="Nothing to do.", **exits
):
    """Return the text of a hold, or of an answer with one order."""
    listed = (
        [] if action == "hold" else [order(action, pair, fraction, confidence, reason, **exits)]
    )
    return orders(*listed, reason=reason)


@dataclass
class Asked:
    model: str
    key: str
    system: str
    user: str
    body: dict
    path: str = ""
    headers: dict = field(default_factory=dict)


class ModelStandIn:
    """Replies from `script` while it lasts, and then with `reply`.

    A reply is the model's text, a whole `web.Response`, or a function from `Asked` to either,
    which may be async. Every dialect is served under any prefix, and lists the models in `listed`.
    """

    def __init__(self):
        self.reply = answer()
        self.script = deque()
        self.asked = []
        self.listed = ["deep", "fast"]
        self.routes = [
            web.post("/{prefix:.*}chat/completions", self._chat),
            web.post("/{prefix:.*}v1/responses", self._responses),
            web.post("/{prefix:.*}v1/messages", self._messages),
            web.post("/v1beta/models/{model}:generateContent", self._gemini),
            web.get("/v1beta/models", self._gemini_list),
            web.get("/{prefix:.*}models", self._list),
        ]

    async def _serve(self, request, model, system, user, wrap):
        headers = request.headers
        key = headers.get("x-api-key") or headers.get("x-goog-api-key")
        key = key or headers.get("Authorization", "").removeprefix("Bearer ")
        asked = Asked(model, key, system, user, await request.json(), request.path, dict(headers))
        self.asked.append(asked)
        reply = self.script.popleft() if self.script else self.reply
        if callable(reply):
            reply = reply(asked)
        if asyncio.iscoroutine(reply):
            reply = await reply
        if not isinstance(reply, str):
            return reply
        # The usual count would say that a very long prompt had been cut.
        tokens = len(system + user) // 2
        counts = {"prompt_tokens": tokens, "total_tokens": tokens + 40}
        long = wrap is chat_reply and tokens > 2_700
        return web.json_response(wrap(reply, model, **(counts if long else {})))

    async def _chat(self, request):
        body = await request.json()
        system, user = (message["content"] for message in body["messages"])
        return await self._serve(request, body["model"], system, user, chat_reply)

    async def _responses(self, request):
        body = await request.json()
        model = body.get("model") or body["preset"]
        return await self._serve(
            request, model, body["instructions"], body["input"], responses_reply
        )

    async def _messages(self, request):
        body = await request.json()
        user = body["messages"][0]["content"]
        return await self._serve(request, body["model"], body["system"], user, messages_reply)

    async def _gemini(self, request):
        body, model = await request.json(), request.match_info["model"]
        system = body["systemInstruction"]["parts"][0]["text"]
        user = body["contents"][0]["parts"][0]["text"]
        return await self._serve(request, model, system, user, gemini_reply)

    async def _list(self, request):
        return web.json_response({"data": [{"id": name} for name in self.listed]})

    async def _gemini_list(self, request):
        methods = dict.fromkeys(self.listed, "generateContent") | {"embedder": "embedContent"}
        models = [
            {"name": f"models/{name}", "supportedGenerationMethods": [method]}
            for name, method in methods.items()
        ]
        return web.json_response({"models": models})


def chat_reply(text, model="fast", stop="stop", **usage):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": stop}
    usage = {"prompt_tokens": 900, "completion_tokens": 40, "total_tokens": 940, **usage}
    return {"model": model, "choices": [choice], "usage": usage}


def responses_reply(text, model="fast", stop=None, **usage):
    message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    return {
        "model": model,
        "status": "incomplete" if stop else "completed",
        "incomplete_details": stop and {"reason": stop},
        "error": None,
        "output": [{"type": "reasoning", "summary": []}, message],
        "usage": {"input_tokens": 900, "output_tokens": 40, **usage},
    }


def messages_reply(text, model="fast", stop="end_turn", **usage):
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
    usage = {"input_tokens": 900, "output_tokens": 40, **usage}
    return {"model": model, "content": content, "stop_reason": stop, "usage": usage}


def gemini_reply(text, model="fast", stop="STOP", **usage):
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": stop}
    usage = {"promptTokenCount": 900, "candidatesTokenCount": 40, **usage}
    return {"candidates": [candidate], "modelVersion": model, "usageMetadata": usage}
