"""Keeps keys out of what a service says, since any of them may quote one back."""

# Anything shorter is a local server's placeholder, and may well be a word.
_SHORTEST_KEY = 8


def without_keys(text: str, *keys: str) -> str:
    """Return a text with each key hidden. Do this before cutting it short."""
    for key in keys:
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, "[key]")
    return text
