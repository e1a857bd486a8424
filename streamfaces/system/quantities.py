"""Durations, sizes and percentages as people write them."""

import math
import re

NUMBER = r"(\d{1,15}(?:\.\d*)?|\.\d+)"
SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}


def seconds_in(text: str) -> float | None:
    """90, 90s, 1m30s, 12h or 7d."""
    part = rf"{NUMBER} ?(min|[smhdw]|$) ?"
    if not re.fullmatch(f"(?:{part})+", text := text.strip().lower()):
        return None
    return sum(float(number) * SECONDS[unit] for number, unit in re.findall(part, text))


def keep_time_in(text: str) -> float | None:
    """A duration or "forever". It needs a unit, since 30 is more likely meant as days than as seconds."""
    text = text.strip().lower()
    return math.inf if text == "forever" else None if text[-1:].isdigit() else seconds_in(text)


def share_in(text: str) -> float | None:
    """0.005 for 0.5% or 0.5. It is the share of strangers that may get a name, so above 0 and up to a half."""
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        return None
    return percent / 100 if 1e-7 <= percent <= 50 else None


def bytes_in(text: str) -> int | None:
    """2G and 2GB are decimal, 2GiB binary."""
    match = re.fullmatch(rf"{NUMBER} ?([kmgtp]?)(i?)b?", text.strip().lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgtp".index(match[2] or " ")) if match else None
