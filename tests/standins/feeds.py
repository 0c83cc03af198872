"""Stand-ins for the context feeds."""

from aiohttp import web


class FeedStandIns:
    def __init__(self, clock):
        self.clock = clock
        self.down = False
        self.routes = [web.get("/fng/", self._fear_greed)]

    async def _fear_greed(self, request):
        if self.down:
            raise web.HTTPBadGateway
        today = int(self.clock.now()) // 86400 * 86400
        days = [
            {"value": str(31 + ago), "value_classification": "Fear", "timestamp": str(time)}
            for ago, time in enumerate(range(today, today - 7 * 86400, -86400))
        ]
        return web.json_response({"data": days, "metadata": {"error": None}})
