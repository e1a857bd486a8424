"""From visits to the attendance sheet: who was there on each local day, from when to when, and for how long."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from streamfaces.history.history import History, StoredVisit, local_time

AWAY = 300.0  # seconds unseen after which somebody has left, and not just looked away

type Span = tuple[float, float]  # of Unix times
type Who = tuple[str | None, int | None]  # a name, or else a group


@dataclass
class _Stay:
    began: float
    ended: float
    visit: int  # its first


@dataclass
class Attendance:
    """One person on one day."""

    day: date
    name: str | None
    group: int | None
    stays: list[Span]
    visit: int  # one of theirs, for a picture

    @property
    def first_seen(self) -> float:
        return self.stays[0][0]

    @property
    def last_seen(self) -> float:
        return self.stays[-1][1]

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.stays)

    def time_of_day(self, clock: float) -> str:
        """The end of a day is 24:00:00, so that nobody seems to leave before they came."""
        moment = local_time(clock)
        return f"{moment:%H:%M:%S}" if moment.date() == self.day else "24:00:00"

    def to_dict(self) -> dict[str, Any]:
        """A line of `visits --daily --jsonl`."""
        return {
            "date": self.day.isoformat(),
            "name": self.name,
            "group": self.group,
            "first_seen": local_time(self.first_seen).isoformat(timespec="seconds"),
            "last_seen": local_time(self.last_seen).isoformat(timespec="seconds"),
            "seconds": round(self.seconds, 3),
        }


def midnight(day: date) -> float:
    """The Unix time at which a local day begins. Where summer time changes, the next is not 24 hours later."""
    return datetime.combine(day, time()).timestamp()


def span_of(day: date) -> Span:
    return midnight(day), midnight(day + timedelta(1))


def attendance(
    history: History, start: float = -math.inf, end: float = math.inf, away: float = AWAY, **whose: Any
) -> list[Attendance]:
    """By day, and then by arrival. Only the time from `start` up to `end` counts, and none counts twice.

    `whose` goes to `History.visits`.
    """
    visits = history.visits(start=start - away, end=end + away, **whose)  # a stay may be bridged across either end
    days: dict[tuple[date, Who], Attendance] = {}
    for who, stays in _stays_of(visits, away).items():
        for stay in stays:
            if stay.began < end and stay.ended >= start:
                for day, part in _by_day(max(stay.began, start), min(stay.ended, end)):
                    days.setdefault((day, who), Attendance(day, *who, [], stay.visit)).stays.append(part)
    return sorted(days.values(), key=lambda row: (row.first_seen, row.name or ""))


def _stays_of(visits: Iterable[StoredVisit], away: float) -> dict[Who, list[_Stay]]:
    stays: dict[Who, list[_Stay]] = {}
    for visit in visits:
        own = stays.setdefault((visit.name, visit.group), [])
        if own and visit.began - own[-1].ended <= away:
            own[-1].ended = max(own[-1].ended, visit.ended)
        else:
            own.append(_Stay(visit.began, visit.ended, visit.id))
    return stays


def _by_day(start: float, end: float) -> Iterator[tuple[date, Span]]:
    day = date.fromtimestamp(start)
    while (next_midnight := midnight(day + timedelta(1))) < end:
        yield day, (start, next_midnight)
        day, start = day + timedelta(1), next_midnight
    yield day, (start, end)
