"""Who is present: one person's or stranger's continuous presence, across brief losses of the face."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from streamfaces.live.results import Face, Result

ABSENCE = 2.0  # seconds unseen that end a visit
STRANGER_AFTER = 0.7  # seconds of a good face without a name
RESEMBLANCE = 0.5  # the share of their threshold at which a face without a name keeps a person present

type Event = dict[str, Any]


@dataclass(eq=False)
class Visit:
    number: int
    name: str | None
    track: int | None
    crop: np.ndarray  # the face that began it
    first_seen: float
    last_seen: float
    last_clock: float  # `last_seen` as a Unix time


class Visits:
    """`began` is the clock time of the source's start; by default the first result counts as now."""

    def __init__(self, began: datetime | None = None) -> None:
        self.present: list[Visit] = []
        self._began = began.timestamp() if began else 0.0
        self._follows_clock = began is None
        self._count, self._source = 0, ""
        self._unnamed_since: dict[int | None, float] = {}

    def update(self, result: Result) -> list[Event]:
        """Takes each result in turn, and gives the visits that it ends or begins."""
        self._source = result.source
        clock = self._clock_of(result)
        events = [self._end(visit) for visit in list(self.present) if clock - visit.last_clock > ABSENCE]
        tracks = {face.track for face in result.faces}
        self._unnamed_since = {track: since for track, since in self._unnamed_since.items() if track in tracks}
        for face in result.faces:
            visit = next((visit for visit in self.present if visit.track == face.track), None)
            if face.name:
                visit = self._visit_of_person(face, visit, result.time, events)
            elif visit is None and not face.flaw:
                visit = self._visit_of_stranger(face, tracks, result.time, events)
            if visit and _may_be(face, visit.name):
                visit.track, visit.last_seen, visit.last_clock = face.track, result.time, clock
                self._unnamed_since.pop(face.track, None)
        return events

    def finish(self) -> list[Event]:
        return [self._end(visit) for visit in list(self.present)]

    def _clock_of(self, result: Result) -> float:
        # A live source's time stands still while the machine sleeps, so the clock is read anew for each frame.
        if self._follows_clock and (result.arrived or not self._began):
            delay = time.monotonic() - result.arrived if result.arrived else 0
            self._began = time.time() - delay - result.time
        return self._began + result.time

    def _visit_of_person(self, face: Face, of_track: Visit | None, now: float, events: list[Event]) -> Visit:
        """The named person's visit. One that the face's track had under another name ends."""
        if of_track and of_track.name != face.name:
            events.append(self._end(of_track))
        return next((visit for visit in self.present if visit.name == face.name), None) or self._begin(
            face, now, events
        )

    def _visit_of_stranger(self, face: Face, in_view: set[int | None], now: float, events: list[Event]) -> Visit | None:
        """That of a stranger whose track was lost, or else a new one once the face has gone unnamed long enough."""
        since = self._unnamed_since.setdefault(face.track, now)
        lost = next((visit for visit in self.present if not visit.name and visit.track not in in_view), None)
        if lost is None and now - since >= STRANGER_AFTER:
            return self._begin(face, since, events)
        return lost

    def _begin(self, face: Face, since: float, events: list[Event]) -> Visit:
        self._count += 1
        visit = Visit(self._count, face.name, face.track, face.crop, since, since, self._began + since)
        self.present.append(visit)
        events.append(self._event("begin", visit))
        return visit

    def _end(self, visit: Visit) -> Event:
        self.present.remove(visit)
        return self._event("end", visit) | {"seconds": round(visit.last_seen - visit.first_seen, 3)}

    def _event(self, kind: str, visit: Visit) -> Event:
        clock = datetime.fromtimestamp(visit.last_clock, UTC).astimezone().isoformat(timespec="milliseconds")
        facts = {"visit": visit.number, "name": visit.name, "clock": clock, "time": round(visit.last_seen, 3)}
        return {"event": kind, **facts, "source": self._source}


def _may_be(face: Face, name: str | None) -> bool:
    """A track alone keeps nobody present: they may have been forgotten, or it may have passed to someone else."""
    if name is None or face.name == name or face.flaw:
        return True
    return face.best == name and (face.score or 0) >= RESEMBLANCE * (face.threshold or 0)
