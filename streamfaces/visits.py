"""Who is present: one person's or stranger's continuous presence, across brief losses of the face."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from streamfaces.results import Face, Result

ABSENCE = 2.0  # seconds unseen that end a visit
STRANGER_AFTER = 0.7  # seconds of a good face without a name

Event = dict[str, Any]


@dataclass(eq=False)
class Visit:
    number: int
    name: str | None
    track: int | None
    first_seen: float
    last_seen: float


class Visits:
    """`began` is the clock time of the source's start; by default the first result counts as now."""

    def __init__(self, began: datetime | None = None) -> None:
        self.present: list[Visit] = []
        self._began, self._count, self._source = began, 0, ""
        self._unnamed_since: dict[int | None, float] = {}

    def update(self, result: Result) -> list[Event]:
        now, self._source = result.time, result.source
        self._began = self._began or datetime.now().astimezone() - timedelta(seconds=now)
        events = [self._end(visit) for visit in list(self.present) if now - visit.last_seen > ABSENCE]
        tracks = {face.track for face in result.faces}
        self._unnamed_since = {track: time for track, time in self._unnamed_since.items() if track in tracks}
        for face in result.faces:
            visit = next((visit for visit in self.present if visit.track == face.track), None)
            if face.name and (visit is None or visit.name != face.name):
                if visit:
                    events.append(self._end(visit))
                visit = next((visit for visit in self.present if visit.name == face.name), None)
                visit = visit or self._begin(face, now, events)
            elif visit is None and not face.flaw:
                since = self._unnamed_since.setdefault(face.track, now)
                visit = next((visit for visit in self.present if not visit.name and visit.track not in tracks), None)
                if visit is None and now - since >= STRANGER_AFTER:
                    visit = self._begin(face, since, events)
            if visit:
                visit.track, visit.last_seen = face.track, now
        return events

    def finish(self) -> list[Event]:
        return [self._end(visit) for visit in list(self.present)]

    def _begin(self, face: Face, time: float, events: list[Event]) -> Visit:
        self._count += 1
        self.present.append(visit := Visit(self._count, face.name, face.track, time, time))
        events.append(self._event("begin", visit, time))
        return visit

    def _end(self, visit: Visit) -> Event:
        self.present.remove(visit)
        return self._event("end", visit, visit.last_seen) | {"seconds": round(visit.last_seen - visit.first_seen, 3)}

    def _event(self, kind: str, visit: Visit, time: float) -> Event:
        assert self._began
        clock = (self._began + timedelta(seconds=time)).astimezone().isoformat(timespec="milliseconds")
        facts = {"visit": visit.number, "name": visit.name, "clock": clock, "time": round(time, 3)}
        return {"event": kind, **facts, "source": self._source}
