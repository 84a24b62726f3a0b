"""Durations as people write them, such as `1h30m`."""

import re

SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def parse(text: str) -> float:
    """The number of seconds in `text`. Raises ValueError if it names no duration."""
    pieces = re.findall(r"(\d+)(h|m|s|ms)", text)
    if not pieces:
        raise ValueError(f"not a duration: {text!r}")
    return sum(int(amount) * SECONDS[unit] for amount, unit in pieces)
