"""Tokens that only stand for something else: stablecoins, and wrapped or staked coins."""

import re

# CoinGecko's categories for them. The rest of this file stands in when those cannot be fetched.
CATEGORIES = (
    *("stablecoins", "wrapped-tokens", "liquid-staking-tokens"),
    *("bridged-tokens", "tokenized-gold"),
)
_TICKERS = re.compile(
    r".*USD.*|EUR.*|.+(BTC|ETH)|(W|M|BN|JITO|JUP|L)SOL|WBNB|DAI|FRAX|GHO|PAXG|XAUT|KAU|BUIDL"
)
_WORDS = re.compile(r"\b(wrapped|staked|restaked|bridged|tokenized|peg|usd|dollar|euro|gold)\b")


def looks_pegged(ticker: str, name: str) -> bool:
    """Judge a token by its ticker, in capitals, and its name."""
    return bool(_TICKERS.fullmatch(ticker) or _WORDS.search(name.lower()))
