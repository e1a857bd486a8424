"""What the frame loop leaves for the page: references only, so that the page costs the loop microseconds."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from streamfaces.live.results import Face, Result
from streamfaces.model.gallery import Gallery
from streamfaces.model.model import Model

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

RATE_FRAMES = 45
STALLED_AFTER = 2.0  # seconds


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A result, and the model that it came from."""

    position: int
    result: Result
    model: Model


class Row(NamedTuple):
    """A visit, as the page lists it at one moment."""

    visit: int
    person_id: str | None
    first_seen: float
    last_seen: float
    face: tuple[int, int | None] | None = None  # in a replay, the position and track at which it was last seen


class Part(Protocol):
    """More of the page or the API. Its routes are made on the page's thread, so only they should load aiohttp."""

    script: str | None  # a module in `static`, which the page loads

    def routes(self) -> Iterable[RouteDef]:
        """Their paths start with a slash, and follow the page's link."""


class PageState:
    """One thread calls `show`; the page's thread reads."""

    camera_id = ""

    def __init__(self, model: Model) -> None:
        self.snapshot: Snapshot | None = None
        self.waiting: set[Callable[[], object]] = set()  # pages that are ready for the next snapshot
        # What the page may ask for. The arguments of all three are annotated.
        self.actions: dict[str, Callable[..., object]] = {}
        self.uploads: dict[str, Callable[..., object]] = {}  # from whole numbers and the bytes `content`
        self.pictures: dict[str, Callable[..., np.ndarray | None]] = {}  # from whole numbers
        self._first_model = model
        self._timings: deque[tuple[float, float]] = deque(maxlen=RATE_FRAMES)  # when shown, and the delay

    @property
    def model(self) -> Model:
        return self.snapshot.model if self.snapshot else self._first_model

    @property
    def seconds_since_shown(self) -> float:
        return time.monotonic() - self._timings[-1][0]

    @property
    def stalled(self) -> bool:
        return self.seconds_since_shown > STALLED_AFTER

    def show(self, snapshot: Snapshot) -> None:
        now = time.monotonic()
        if self._timings and self.seconds_since_shown > STALLED_AFTER:
            self._timings = deque([(now, 0)], RATE_FRAMES)  # a pause is no part of the rate after it
        else:
            self._timings.append((now, now - snapshot.result.arrived if snapshot.result.arrived else 0))
        self.snapshot = snapshot
        self.wake()

    def wake(self) -> None:
        for wake in list(self.waiting):
            wake()

    def state_without_picture(self) -> dict[str, Any]:
        """What the page shows while there is no snapshot."""
        return {}

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        """All that the page shows beside the picture."""
        result, timings = snapshot.result, list(self._timings)
        stalled, seconds = self.stalled, timings[-1][0] - timings[0][0]
        return result.to_dict() | {
            "faces": [_with_opinions(face) for face in result.faces],
            "position": snapshot.position,
            "size": result.image.shape[1::-1],
            "rate": (len(timings) - 1) / seconds if seconds and not stalled else None,
            "delay": sorted(delay for _, delay in timings)[len(timings) // 2] or None,
            "stalled": stalled,
            "unready": self.model.unready,
        }


def listed_visits(present: Sequence[Row], lately: Sequence[Row], gallery: Gallery) -> dict[str, list[dict[str, Any]]]:
    """Each person once, under the name that they have now. A forgotten person is left out."""
    lists: dict[str, list[dict[str, Any]]] = {"present": [], "lately": []}
    listed: set[str | int] = set()
    for title, rows in (("present", present), ("lately", lately)):
        for row in rows:
            person = gallery.find_id(row.person_id or "")
            who = person.id if person else row.visit
            if who not in listed and (person or not row.person_id):
                listed.add(who)
                lists[title].append(row._asdict() | {"name": person.name if person else None})
    return lists


def _with_opinions(face: Face) -> dict[str, Any]:
    opinions = face.opinions_of_best
    return face.to_dict() | {"opinions": opinions._asdict() if opinions else None}
