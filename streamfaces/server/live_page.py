"""The page of `watch`: the stream, and edits to the gallery. The actions run on worker threads."""

import time
from typing import Any

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.live.enrolment.views import Held, Views
from streamfaces.live.results import Result
from streamfaces.model.gallery import clean_name
from streamfaces.model.model import Model
from streamfaces.recognizer import Recognizer
from streamfaces.server.pictures import sample_of
from streamfaces.server.state import PageState, Snapshot

# One frame enrols poorly, so a face that has only just come is watched a little longer.
FEWEST_VIEWS = 8
LONGEST_WAIT = 2.0  # seconds


class LivePage(PageState):
    def __init__(self, recognizer: Recognizer, live: bool) -> None:
        super().__init__(recognizer.model)
        self.views = Views()
        self._recognizer, self._live = recognizer, live
        actions = (self.hold, self.release, self.enroll, self.rename, self.forget, self.remove_sample)
        self.actions = {action.__name__: action for action in actions}
        self.pictures["held"] = self.held

    @property
    def model(self) -> Model:
        return self._recognizer.model

    def add(self, result: Result) -> None:
        self.views.update(result)
        self.show(Snapshot(result.frame, result, self.model))

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        state = super().state(snapshot)
        for visit in state["lately"]:
            visit["teachable"] = visit["track"] in self.views
        held = {key: _described(held) for key, held in self.views.held.items()}
        return state | {"mode": "live" if self._live else "file", "held": held}

    def hold(self, track: int, frame: int) -> int:
        return self.views.hold(track, frame)

    def held(self, key: int) -> np.ndarray | None:
        held = self.views.held.get(key)
        return held.clicked.crop if held and held.views else None

    def release(self, key: int) -> None:
        self.views.release(key)

    def enroll(self, key: int, name: str) -> str:
        name, held = clean_name(name), self.views.held.get(key)
        if held is None:
            raise StreamfacesError("That face is no longer kept. Click it again.")
        end = time.monotonic() + LONGEST_WAIT
        while held.in_view and len(held.views) < FEWEST_VIEWS and time.monotonic() < end:
            time.sleep(0.05)
        crops = held.samples(self.model)
        self._recognizer.enroll_crops(name, crops, save=True)
        self.release(key)
        return self.model.gallery.person(name).name

    def rename(self, old: str, new: str) -> str:
        self._recognizer.rename(old, new, save=True)
        return clean_name(new)

    def forget(self, name: str) -> None:
        self._recognizer.forget(name, save=True)

    def remove_sample(self, name: str, sample: str) -> None:
        self._recognizer.remove_sample(name, sample_of(self.model.gallery.person(name), sample), save=True)


def _described(held: Held) -> dict[str, Any]:
    guidance = {"progress": held.guide.progress, "instruction": held.guide.instruction}
    return {"views": len(held.views), "in_view": held.in_view, **guidance}
