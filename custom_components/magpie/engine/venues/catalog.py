"""The venues that a portfolio can run on. A new one is an adapter, a line here and a form."""

from . import bitfinex, simulator
from .exchange import VenueKind
from .kraken import live as kraken_live, paper as kraken_paper

VENUES: dict[str, VenueKind] = {
    "simulator": simulator.KIND,
    "kraken_paper": kraken_paper.KIND,
    "kraken_live": kraken_live.KIND,
    "bitfinex_paper": bitfinex.KIND,
}
