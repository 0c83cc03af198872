"""Replies for a stand-in model that is asked by the analyst and the council."""

import json
import re

from .models import answer


def forecasts(**by_coin):
    """Return an analyst's answer. Each coin has its return in percent and a confidence."""
    listed = [
        {"pair": coin, "return_pct": percent, "confidence": sure, "reason": f"{coin} has news."}
        for coin, (percent, sure) in by_coin.items()
    ]
    return json.dumps({"forecasts": listed})


def vote(action, confidence, reason="The evidence leans that way."):
    return json.dumps({"action": action, "confidence": confidence, "reason": reason})


def veto(objects, reason="Nothing unusual."):
    return json.dumps({"veto": objects, "reason": reason})


def agreeable(asked):
    """Answer any of Magpie's questions, and be in favour of buying."""
    if "- forecasts:" in asked.system:
        coins = re.findall(r"^(\w+)/\w+ [\d.]+, spread", asked.user, re.MULTILINE)
        return forecasts(**{coin: (8 if coin == "BTC" else 0.5, 0.8) for coin in coins})
    replies = {
        "- veto:": veto(False),
        "- text:": json.dumps({"text": "The trend carried the day."}),
        "- lessons:": json.dumps({"lessons": "Trust the trend."}),
        "- pairs:": json.dumps({"pairs": []}),
        "- fraction:": answer("buy", "BTC/EUR", 0.5, reason="A clean breakout."),
    }
    return next((text for key, text in replies.items() if key in asked.system), vote("buy", 0.7))
