"""Recent good crops of each track, so that a clicked face can be enrolled from several seconds of it."""

import threading
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.live.enrolment.guide import Guide
from streamfaces.live.results import Result
from streamfaces.model.matching.likeness import most_varied, same_person_as
from streamfaces.model.model import Model

SPACING = 0.2  # seconds between two views of a track
RECENT_VIEWS = 25
DEPARTED_TRACKS = 24
HELD_FACES, HELD_VIEWS = 8, 75
SAMPLES = 20  # enrolled at one go


class View(NamedTuple):
    frame: int
    time: float
    crop: np.ndarray


@dataclass(eq=False)
class Held:
    """A face that was clicked. It outlasts its track, and gains views while the name is typed."""

    track: int
    clicked_at: int  # the frame
    views: list[View]
    guide: Guide = field(default_factory=Guide)
    in_view: bool = True

    @property
    def clicked(self) -> View:
        return min(self.views, key=lambda view: abs(view.frame - self.clicked_at))

    def samples(self, model: Model) -> np.ndarray:
        """The most varied views of the person who was clicked."""
        if not self.views:
            raise StreamfacesError("There is no clear view of this face yet. Come closer, face the camera, and retry.")
        crops = np.array([view.crop for view in [self.clicked, *self.views]])
        if model.faces_needed:  # the basis cannot tell views or people apart yet
            return crops[1 :: -(-len(crops) // SAMPLES)]
        embeddings = model.embed(crops)
        # The others are covered, or show someone who took over the track.
        same = same_person_as(0, embeddings, model.matcher.metric)
        return crops[same][most_varied(embeddings[same], SAMPLES)]


class Views:
    def __init__(self) -> None:
        self.held: dict[int, Held] = {}  # replaced whole, so that it can be read without the lock
        self._recent: dict[int | None, deque[View]] = {}  # the track seen longest ago comes first
        self._count = 0
        self._lock = threading.Lock()

    def __contains__(self, track: int | None) -> bool:
        return bool(self._recent.get(track))

    def update(self, result: Result) -> None:
        with self._lock:
            for face in result.faces:
                views = self._recent[face.track] = self._recent.pop(face.track, deque(maxlen=RECENT_VIEWS))
                if not face.flaw and (not views or abs(result.time - views[-1].time) >= SPACING):
                    views.append(View(result.frame, result.time, face.crop))
            while len(self._recent) > len(result.faces) + DEPARTED_TRACKS:
                del self._recent[next(iter(self._recent))]
            for held in self.held.values():
                self._add_to(held, result)

    def hold(self, track: int, frame: int) -> int:
        """Keeps the track's views, and returns their key in `held`."""
        with self._lock:
            if track not in self._recent:
                raise StreamfacesError("That face left too long ago. Click it when it is back.")
            self._count += 1
            kept = list(self.held.items())[1 - HELD_FACES :]
            self.held = dict([*kept, (self._count, Held(track, frame, list(self._recent[track])))])
            return self._count

    def release(self, key: int) -> None:
        with self._lock:
            self.held = {other: held for other, held in self.held.items() if other != key}

    def _add_to(self, held: Held, result: Result) -> None:
        face = next((face for face in result.faces if face.track == held.track), None)
        held.in_view = face is not None
        if held.guide.progress < 1:
            held.guide.observe(result.time, face.flaw if face else "no face")
            views = self._recent.get(held.track)
            if views and views[-1].frame == result.frame and len(held.views) < HELD_VIEWS:
                held.views.append(views[-1])
