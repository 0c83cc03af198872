"""Kraken's envelope, which has status 200 whatever happened."""

from aiohttp import web


class Refused(Exception):  # noqa: N818
    """Carries one of Kraken's error strings."""


def answer(work):
    try:
        return web.json_response({"error": [], "result": work()})
    except Refused as refusal:
        return refuse(str(refusal))


def refuse(text):
    return web.json_response({"error": [text]})


def bad_gateway(status=502):
    return web.Response(status=status, text="<html>Bad gateway</html>", content_type="text/html")
