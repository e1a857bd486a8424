"""The page of `watch`: the stream, and edits to the gallery. The actions run on worker threads."""

import time
from typing import Any

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.gallery import clean_name
from streamfaces.model import Model
from streamfaces.recognizer import Recognizer
from streamfaces.results import Result
from streamfaces.web.feed import Feed, Shot
from streamfaces.web.pictures import sample_of
from streamfaces.web.views import Held, Views

# One frame enrols poorly, so a face that has only just come is watched a little longer.
FEWEST_VIEWS = 8
LONGEST_WAIT = 2.0  # seconds


class Teaching(Feed):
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
        self.show(Shot(result.frame, result, self.model))

    def state(self, shot: Shot) -> dict[str, Any]:
        state = super().state(shot)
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
        with self._recognizer.keeper.transaction():
            self._recognizer.enroll_crops(name, crops)
            name = self.model.gallery.person(name).name
        self.release(key)
        return name

    def rename(self, old: str, new: str) -> str:
        with self._recognizer.keeper.transaction():
            self._recognizer.rename(old, new)
        return clean_name(new)

    def forget(self, name: str) -> None:
        with self._recognizer.keeper.transaction():
            self._recognizer.forget(name)

    def remove_sample(self, name: str, sample: str) -> None:
        with self._recognizer.keeper.transaction():
            self._recognizer.remove_sample(name, sample_of(self.model.gallery.person(name), sample))


def _described(held: Held) -> dict[str, Any]:
    guidance = {"progress": held.guide.progress, "instruction": held.guide.instruction}
    return {"views": len(held.views), "in_view": held.in_view, **guidance}
