"""Finding the frame of a recording that a user means by a time or a number."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import click
import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.recording.reader import Recording
from streamfaces.recording.rotation import parts_of
from streamfaces.system.clock import clock_text, time_of_day_in
from streamfaces.system.quantities import seconds_in

SLACK = 1.0  # seconds by which a time may miss the recording


def source_time(recording: Recording, text: str) -> float:
    """Seconds from the source's start, for 90, 1m30s, 1:30, 12:00:05 or 2031-05-04T12:00."""
    times, clocks = _index(recording)["time"], recording.index["clock"]
    meanings = [] if (seconds := _offset(text)) is None else [seconds]
    for clock in _clocks(text, float(clocks[0]), float(clocks[-1])):
        # By the nearest frame, since the clock may have been set meanwhile.
        nearest = int(np.abs(clocks - clock).argmin())
        meanings.append(float(times[nearest] + clock - clocks[nearest]))
    if not meanings:
        raise click.UsageError(f"{text} is no time such as 90, 1m30s, 12:00:05 or 2031-05-04T12:00.")
    inside = [meaning for meaning in meanings if times[0] - SLACK <= meaning <= times[-1] + SLACK]
    if len(inside) > 1:
        raise click.UsageError(f"{text} fits {recording.name} twice. Give the date too, or seconds such as 90s.")
    return inside[0] if inside else meanings[0]


def positions_between(recording: Recording, start: str | None, end: str | None) -> range:
    times = _index(recording)["time"]
    first = int(np.searchsorted(times, source_time(recording, start) - 1e-4)) if start else 0
    stop = int(np.searchsorted(times, source_time(recording, end) + 1e-4, "right")) if end else len(times)
    if first >= stop:
        way_out = _way_out(recording, lambda other: _covers(other, start or end or "0"))
        raise StreamfacesError(f"{recording.name} has no frame in that range. {way_out}")
    return range(first, stop)


def position_at(recording: Recording, text: str) -> int:
    times, wanted = recording.index["time"], source_time(recording, text)
    if not _covers(recording, text, SLACK):
        way_out = _way_out(recording, lambda other: _covers(other, text))
        raise StreamfacesError(f"{recording.name} has no frame at {text}. {way_out}")
    position = int(np.abs(times - wanted).argmin())
    if abs(times[position] - wanted) > SLACK:
        raise StreamfacesError(
            f"{recording.name} has a gap at {text}: no face was in view, or the source was away. "
            f"The nearest is --frame {recording.index['frame'][position]}, at {times[position]:.1f} s."
        )
    return position


def position_of(recording: Recording, frame: int) -> int:
    frames = _index(recording)["frame"]
    position = int(np.abs(frames - float(frame)).argmin())
    if frames[position] != frame:
        way_out = _way_out(recording, lambda other: frame in other.index["frame"])
        raise StreamfacesError(f"{recording.name} has no frame {frame}; the nearest is {frames[position]}. {way_out}")
    return position


def _index(recording: Recording) -> np.ndarray:
    if not len(recording):
        raise StreamfacesError(f"{recording.name} holds no frame: it was stopped at once, or no face came.")
    return recording.index


def _offset(text: str) -> float | None:
    if match := re.fullmatch(r"(?:(\d{1,6}):)?(\d{1,6}):([0-5]\d(?:\.\d+)?)", text):
        return 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3])
    return seconds_in(text)


def _clocks(text: str, first: float, last: float) -> list[float]:
    """A time of day counts on each day of the recording."""
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-", text):
            return [datetime.fromisoformat(text).timestamp()]
        if moment := time_of_day_in(text):
            day = datetime.fromtimestamp(first).date()
            days = min((datetime.fromtimestamp(last).date() - day).days, 2)
            return [datetime.combine(day + timedelta(later), moment).timestamp() for later in range(days + 1)]
    return []


def _covers(recording: Recording, text: str, slack: float = 0.1) -> bool:
    times = _index(recording)["time"]
    return times[0] - slack <= source_time(recording, text) <= times[-1] + slack


def _way_out(recording: Recording, holds: Callable[[Recording], bool]) -> str:
    """Names the latest file of the series that has the moment, or else says what this one has."""
    series = recording.path.parent / Path(recording.about.series).name
    for _, path in sorted(parts_of(series).items(), reverse=True):
        with suppress(StreamfacesError), Recording(path) as other:
            if path != recording.path and holds(other):
                return f"Give {other.name}, which has."
    first, last = recording.index[0], recording.index[-1]
    return (
        f"It holds frames {first['frame']} to {last['frame']}, from {first['time']:.1f} s to {last['time']:.1f} s, "
        f"recorded from {clock_text(first['clock'], 'seconds')} to {clock_text(last['clock'], 'seconds')}."
    )
