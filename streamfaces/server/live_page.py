"""The page of `watch`, `serve` and `review`: a stream, its visits, and the faces that are being named.

Its actions run on worker threads.
"""

import threading
import time
from collections import deque
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.limits import MAX_UPLOADED_PHOTOS
from streamfaces.live.enrolment.held import SAMPLES, HeldFace, HeldPhotos
from streamfaces.live.enrolment.naming import typed_name
from streamfaces.live.results import Result
from streamfaces.live.views import View, best_view
from streamfaces.live.visits import Visit, Visits
from streamfaces.model.model import Model
from streamfaces.recognizer import Recognizer
from streamfaces.server.editor import Editor
from streamfaces.server.pictures import subject_of_photo
from streamfaces.server.state import STALLED_AFTER, PageState, Row, Snapshot, listed_visits
from streamfaces.service.camera import Camera

HELD = 8  # faces at a time; a page that is closed never releases its own
CLICKABLE_FRAMES = 300
# One moment enrols poorly, so a face that has only just come is watched a little longer.
SHORTEST_LOOK, LONGEST_WAIT = 1.4, 2.0  # seconds


class _Shown(NamedTuple):
    frame: int
    time: float
    visits: dict[int | None, Visit | None]  # by track


class LivePage(PageState):
    def __init__(self, recognizer: Recognizer, visits: Visits, live: bool, editor: Editor | None = None) -> None:
        super().__init__(recognizer.model)
        self.finished = False  # whether the source has ended
        self._recognizer, self._visits, self._live = recognizer, visits, live
        self._editor = editor = editor or Editor(recognizer)
        self._shown: deque[_Shown] = deque(maxlen=CLICKABLE_FRAMES)
        self._held: dict[int, HeldFace | HeldPhotos] = {}  # replaced whole, so that it can be read without the lock
        self._keys, self._lock = count(1), threading.Lock()
        naming = (self.hold, self.hold_visit, self.hold_photos, self.release, self.enroll)
        editing = (editor.rename, editor.merge, editor.forget, editor.remove_sample, editor.undo)
        self.actions = {action.__name__: action for action in (*naming, *editing)}
        self.uploads = {"photo": self.add_photo}
        self.pictures = {"portrait": self.portrait, "held": self.held}

    @property
    def model(self) -> Model:
        return self._recognizer.model

    def add(self, result: Result) -> None:
        """Takes each result, after the visits have had it."""
        visits = {face.track: self._visits.of_track(face.track) for face in result.faces}
        self._shown.append(_Shown(result.frame, result.time, visits))
        for held in self._held.values():
            if isinstance(held, HeldFace):
                held.follow(result, self._visits)
        self.show(Snapshot(result.frame, result, self.model))

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        state = super().state(snapshot)
        state |= listed_visits(self._rows(self._visits.present), self._rows(self._visits.recent), self.model.gallery)
        if self.finished:
            self._relabel(state["faces"])
        return state | {
            "mode": "finished" if self.finished else "live" if self._live else "file",
            # A camera's time goes on while no frame comes.
            "now": snapshot.result.time + (self.seconds_since_shown if self._live else 0),
            "held": self._described_held(),
        }

    def idle_state(self, mode: str) -> dict[str, Any]:
        """Without a picture, people can still be edited and added from photos."""
        nobody: dict[str, Any] = {"faces": [], "present": [], "lately": []}
        return nobody | {"mode": mode, "unready": self.model.unready, "held": self._described_held()}

    def portrait(self, visit: int) -> np.ndarray | None:
        found = self._listed(visit)
        return best_view(found.views, self.model).crop if found else None

    def held(self, key: int) -> np.ndarray | None:
        view = self._held_as(key).portrait(self.model)
        return view.crop if view else None

    def hold(self, track: int, frame: int) -> int:
        """Keeps the face that was clicked in this frame, and gives its key."""
        for shown in sorted(self._shown.copy(), key=lambda shown: abs(shown.frame - frame)):
            if visit := shown.visits.get(track):
                return self._keep(HeldFace.of(visit, shown.time))
        raise StreamfacesError("That face has left the picture. Look for it under Seen lately.")

    def hold_visit(self, visit: int) -> int:
        if found := self._listed(visit):
            return self._keep(HeldFace.of(found))
        raise StreamfacesError("That row has just changed. Click it again.")

    def hold_photos(self) -> int:
        return self._keep(HeldPhotos())

    def add_photo(self, key: int, content: bytes) -> None:
        held = self._held_as(key)
        if not isinstance(held, HeldPhotos) or len(held.views) >= MAX_UPLOADED_PHOTOS:
            raise StreamfacesError(f"At most {MAX_UPLOADED_PHOTOS} photos are added at a time.")
        face = subject_of_photo(content, self.model)
        x, y, width, height = map(round, face.box)
        held.views = [*held.views, View(face.crop, (x, y, width, height))]

    def release(self, key: int) -> None:
        with self._lock:
            self._held = {other: held for other, held in self._held.items() if other != key}

    def enroll(self, key: int, name: str, called: str, answer: str) -> dict[str, Any]:
        """Names a held face, or gives the question to ask first. See `Editor.name`."""
        name, held = typed_name(name), self._held_as(key)
        visits = [held.first, held.latest] if isinstance(held, HeldFace) else []
        end = time.monotonic() + LONGEST_WAIT
        while isinstance(held, HeldFace) and held.in_view and _seconds_of(held) < SHORTEST_LOOK:
            if key not in self._held or time.monotonic() > end:
                break
            time.sleep(0.05)
        views = held.samples(self.model)
        if not answer and (question := self._editor.question(views, name, called, self._in_view_beside(held))):
            return {"question": question}
        self._held_as(key)  # it may have been cancelled meanwhile
        outcome = self._editor.name(views, name, called, answer, visits)
        self.release(key)
        return outcome

    def _described_held(self) -> dict[int, dict[str, Any]]:
        return {key: _described(held) for key, held in self._held.items()}

    def _relabel(self, faces: list[dict[str, Any]]) -> None:
        """No further frame will show what has been taught, so the last one's faces take their visits' names."""
        for face in faces:
            visit = self._shown[-1].visits.get(face["track"])  # a slow browser may still be at an earlier frame
            person = visit.person_in(self.model.gallery) if visit else None
            if (name := person.name if person else None) != face["name"]:
                face |= {"name": name, "opinions": None}

    def _in_view_beside(self, held: HeldFace | HeldPhotos) -> set[str]:
        """The names of other faces that were in one frame with this one."""
        if not isinstance(held, HeldFace):
            return set()
        own, gallery = (held.first, held.latest), self.model.gallery
        others = {
            visit
            for shown in self._shown.copy()
            if any(visit in own for visit in shown.visits.values())
            for visit in shown.visits.values()
            if visit and visit not in own
        }
        return {person.name for visit in others if (person := visit.person_in(gallery))}

    def _keep(self, held: HeldFace | HeldPhotos) -> int:
        with self._lock:
            key = next(self._keys)
            self._held = dict([*list(self._held.items())[1 - HELD :], (key, held)])
            return key

    def _held_as(self, key: int) -> HeldFace | HeldPhotos:
        if held := self._held.get(key):
            return held
        raise StreamfacesError("That face is no longer kept. Choose it again.")

    def _listed(self, number: int) -> Visit | None:
        return next((visit for visit in (*self._visits.present, *self._visits.recent) if visit.number == number), None)

    def _rows(self, visits: list[Visit] | tuple[Visit, ...]) -> list[Row]:
        people = [visit.person_in(self.model.gallery) for visit in visits]
        return [
            Row(visit.number, person.id if person else visit.person_id, visit.first_seen, visit.last_seen)
            for visit, person in zip(visits, people, strict=True)
        ]


class CameraPage(LivePage):
    """A camera of a service. While a browser shows it, the camera does not rest."""

    def __init__(self, recognizer: Recognizer, camera: Camera, editor: Editor) -> None:
        super().__init__(recognizer, camera.visits, camera.source.live, editor)
        self._camera, self.camera_id = camera, camera.id
        camera.add_sink(self.add)

    @property
    def stalled(self) -> bool:
        return self._camera.silent_for > STALLED_AFTER if self._live else super().stalled

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        self._camera.stay_awake()
        self.finished = self._camera.ended and not self._camera.source.closed
        return super().state(snapshot) | {"problem": self._camera.problem}

    def state_without_picture(self) -> dict[str, Any]:
        camera = self._camera
        down = {"source": camera.name, "stalled": True, "problem": camera.problem}
        return self.idle_state("live") | down if camera.problem else {}


class GalleryPage(LivePage):
    """The page without a camera."""

    def __init__(self, recognizer: Recognizer, editor: Editor | None = None) -> None:
        super().__init__(recognizer, Visits(), False, editor)

    def state_without_picture(self) -> dict[str, Any]:
        return self.idle_state("review")


def _seconds_of(held: HeldFace) -> float:
    times = [view.time for view in held.views]
    return max(times) - min(times) if times else 0.0


def _described(held: HeldFace | HeldPhotos) -> dict[str, Any]:
    if isinstance(held, HeldPhotos):
        return {"views": len(held.views)}
    guidance = {"progress": held.guide.progress, "instruction": held.guide.instruction}
    return {"views": min(len(held.views), SAMPLES), "in_view": held.in_view, "track": held.latest.track, **guidance}
