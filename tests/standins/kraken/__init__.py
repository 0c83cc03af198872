"""A stand-in for Kraken Spot."""

from .public import PublicSide


class KrakenStandIn:
    """`markets` is by everyday pair name."""

    def __init__(self, clock):
        self.public = PublicSide(clock)
        self.markets = self.public.markets
        self.routes = self.public.routes
