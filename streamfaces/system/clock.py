"""Times of the clock, as people read and write them. A `clock` is a Unix time."""

import re
from datetime import UTC, datetime, time


def local_time(clock: float) -> datetime:
    return datetime.fromtimestamp(clock, UTC).astimezone()


def clock_text(clock: float, timespec: str = "milliseconds") -> str:
    """Local ISO 8601, with its offset."""
    return local_time(clock).isoformat(timespec=timespec)


def time_of_day_in(text: str) -> time | None:
    """9:30 or 12:00:05. None for other text, and ValueError for one such as 25:00."""
    return time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", text)) if re.match(r"\d\d?:", text) else None
