"""What the frame loop leaves for the page: references only, so that the page costs the loop microseconds."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamfaces.live.results import Face, Result
from streamfaces.live.visits import Visit, Visits
from streamfaces.model.model import Model

LATELY = 12  # ended visits that are listed
RATE_FRAMES = 45
STALLED_AFTER = 2.0  # seconds


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A result, and the model that it came from."""

    position: int
    result: Result
    model: Model


class PageState:
    """One thread calls `show`; the page's thread reads."""

    def __init__(self, model: Model) -> None:
        self.snapshot: Snapshot | None = None
        self.waiting: set[Callable[[], object]] = set()  # pages that are ready for the next snapshot
        self.actions: dict[str, Callable[..., object]] = {}  # what the page may ask for; arguments are annotated
        self.pictures: dict[str, Callable[..., np.ndarray | None]] = {"portrait": self.portrait}  # from whole numbers
        self._first_model = model
        self._timings: deque[tuple[float, float]] = deque(maxlen=RATE_FRAMES)  # when shown, and the delay
        self.restart_visits([])

    @property
    def model(self) -> Model:
        return self.snapshot.model if self.snapshot else self._first_model

    def restart_visits(self, lead_in: list[Result]) -> None:
        visits = Visits()
        for result in lead_in:
            visits.update(result)
        self._visits, self._lately = visits, deque[Visit](maxlen=LATELY)

    def show(self, snapshot: Snapshot) -> None:
        now, before = time.monotonic(), list(self._visits.present)
        self._timings.append((now, now - snapshot.result.arrived if snapshot.result.arrived else 0))
        if self._visits.update(snapshot.result):
            # A face that only got another name has not left.
            tracks = {visit.track for visit in self._visits.present}
            self._lately.extendleft(visit for visit in before if visit.track not in tracks)
        self.snapshot = snapshot
        self.wake()

    def wake(self) -> None:
        for wake in list(self.waiting):
            wake()

    def portrait(self, visit: int) -> np.ndarray | None:
        return next((known.crop for known in [*self._visits.present, *self._lately] if known.number == visit), None)

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        """All that the page shows beside the picture."""
        result, model, timings = snapshot.result, self.model, list(self._timings)
        stalled = time.monotonic() - timings[-1][0] > STALLED_AFTER
        seconds = timings[-1][0] - timings[0][0]
        # A forgotten or renamed person's old name leaves the page at once.
        present, ended = (
            [visit for visit in list(visits) if not visit.name or model.gallery.find(visit.name)]
            for visits in (self._visits.present, self._lately)
        )
        newest = {visit.name or visit.number: visit for visit in reversed(present + ended)}
        return result.to_dict() | {
            "faces": [_with_opinions(face) for face in result.faces],
            "position": snapshot.position,
            "size": result.image.shape[1::-1],
            "rate": (len(timings) - 1) / seconds if seconds and not stalled else None,
            "delay": sorted(delay for _, delay in timings)[len(timings) // 2] or None,
            "stalled": stalled,
            "unready": model.unready,
            "present": [_described(visit) for visit in present],
            "lately": [_described(visit) for visit in ended if newest[visit.name or visit.number] is visit],
        }


def _with_opinions(face: Face) -> dict[str, Any]:
    opinions = face.opinions_of_best
    return face.to_dict() | {"opinions": opinions._asdict() if opinions else None}


def _described(visit: Visit) -> dict[str, Any]:
    times = {"first_seen": visit.first_seen, "last_seen": visit.last_seen}
    return {"visit": visit.number, "name": visit.name, "track": visit.track, **times}
