"""Checks that the end-to-end tests share."""

import re

KEY = "planted-key-5f2c9a71"
# Home Assistant says these without any help from Magpie.
_HARMLESS = re.compile(
    "has not been tested by Home Assistant|libturbojpeg|ffmpeg|FFmpeg|zlib|Skipping pip"
    "|could not validate that the sqlite3|Ended unfinished session"
)


def complaints(hass, *expected):
    """Return the warnings and errors in the log, less those that contain an expected text."""
    lines = re.findall(r"^.* (?:WARNING|ERROR|CRITICAL) .*$", hass.log, re.MULTILINE)
    return [
        line
        for line in lines
        if not _HARMLESS.search(line) and not any(text in line for text in expected)
    ]


def write_strategy(hass, text, name="mine.yaml"):
    path = hass.config / "magpie" / "strategies" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return name
