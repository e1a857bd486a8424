"""From visits to the attendance sheet: who was there on each local day, from when to when, and for how long."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, Unpack

from streamfaces.history.history import History, Wanted, period_of
from streamfaces.system.clock import clock_text, local_time

AWAY = 300.0  # seconds unseen after which somebody has left, and not just looked away

type Span = tuple[float, float]  # of Unix times
type Who = str | int  # a name, or else a group


@dataclass
class Attendance:
    """One person on one day."""

    day: date
    who: Who
    stays: list[Span]
    visit: int  # one of theirs, for a picture

    @property
    def name(self) -> str | None:
        return self.who if isinstance(self.who, str) else None

    @property
    def group(self) -> int | None:
        return self.who if isinstance(self.who, int) else None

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
            "first_seen": clock_text(self.first_seen, "seconds"),
            "last_seen": clock_text(self.last_seen, "seconds"),
            "seconds": round(self.seconds, 3),
        }


def midnight(day: date) -> float:
    """The Unix time at which a local day begins. Where summer time changes, the next is not 24 hours later."""
    return datetime.combine(day, time()).timestamp()


def span_of(day: date) -> Span:
    return midnight(day), midnight(day + timedelta(1))


def attendance(history: History, away: float = AWAY, **wanted: Unpack[Wanted]) -> list[Attendance]:
    """By day, and then by arrival. Only the time from the wanted start up to the end counts, and none counts twice."""
    start, end = period_of(wanted)
    wanted["start"], wanted["end"] = start - away, end + away  # a stay may be bridged across either end
    rows: dict[tuple[date, Who], Attendance] = {}
    day, day_end = date.min, -math.inf
    for visit, who, began, ended in _stays_in(history.spans(**wanted), away):
        if began >= end or ended < start:
            continue
        began, ended = max(began, start), min(ended, end)
        if began >= day_end:
            day = date.fromtimestamp(began)
            day_end = span_of(day)[1]
        for part_of, part in [(day, (began, ended))] if ended <= day_end else _by_day(began, ended):
            if (part_of, who) not in rows:
                rows[part_of, who] = Attendance(part_of, who, [], visit)
            rows[part_of, who].stays.append(part)
    return sorted(rows.values(), key=lambda row: row.first_seen)


def _stays_in(visits: Iterable[tuple[int, Who, float, float]], away: float) -> list[list[Any]]:
    """Visits of one person with no more than `away` between them become one. The order stays."""
    stays, latest = [], dict[Who, list[Any]]()
    for visit, who, began, ended in visits:
        stay = latest.get(who)
        if stay and began - stay[-1] <= away:
            stay[-1] = max(stay[-1], ended)
        else:
            latest[who] = [visit, who, began, ended]
            stays.append(latest[who])
    return stays


def _by_day(start: float, end: float) -> Iterator[tuple[date, Span]]:
    day = date.fromtimestamp(start)
    while (next_midnight := midnight(day + timedelta(1))) < end:
        yield day, (start, next_midnight)
        day, start = day + timedelta(1), next_midnight
    yield day, (start, end)
