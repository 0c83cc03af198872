"""What the tests of the providers share."""

from aiohttp import web

from custom_components.magpie.engine.strategies.llm import decision_question

KEY = "planted-key-5f2c9a71"
QUESTION = decision_question("Markets are calm.", ["BTC/EUR"])


def replying(status, body, headers=None):
    """Return a reply for the stand-in, with a JSON body or a page."""
    if isinstance(body, str):
        return lambda _: web.Response(status=status, text=body, headers=headers)
    return lambda _: web.json_response(body, status=status, headers=headers)


def error(message, **fields):
    return {"error": {"message": message, **fields}}
