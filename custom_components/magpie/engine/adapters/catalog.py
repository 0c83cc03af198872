"""The venues that a portfolio can run on. A new one is an adapter, a line here and a form."""

from . import bitfinex
from .exchange import VenueKind
from .kraken import account as kraken_live, public as kraken_paper
from .simulated import simulator

VENUES: dict[str, VenueKind] = {
    "simulator": simulator.KIND,
    "kraken_paper": kraken_paper.KIND,
    "kraken_live": kraken_live.KIND,
    "bitfinex_paper": bitfinex.KIND,
}
