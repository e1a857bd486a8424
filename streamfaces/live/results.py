"""What the engine says about a frame."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from streamfaces.live.views import View
from streamfaces.model.matching.matcher import Candidate, Opinions


@dataclass(frozen=True)
class Face:
    track: int | None
    box: tuple[int, int, int, int]  # x, y, width, height in the source's pixels
    name: str | None  # None for a stranger, a poor face, or while undecided
    best: str | None  # the closest enrolled person, whatever the threshold
    score: float | None  # for `best`; higher is closer
    threshold: float | None  # the score that `best` needs
    flaw: str | None  # why the face is too poor to name
    crop: np.ndarray = field(compare=False, repr=False)  # aligned, (112, 112, 3) BGR
    closest: tuple[Candidate, ...] = field(compare=False, repr=False)  # in this frame alone
    votes: tuple[float, ...] = field(compare=False, repr=False)  # the track's recent scores for `best`
    opinions: tuple[Opinions, ...] = field(compare=False, repr=False)  # the two parts of each score in `closest`
    view: View = field(compare=False, repr=False)  # for visits, which need not describe the face again
    _embed: Callable[[], np.ndarray] = field(compare=False, repr=False)

    @cached_property
    def embedding(self) -> np.ndarray:
        """Of unit length. Compare two by their dot product, within one model. It may run the network once."""
        return self._embed()

    @property
    def opinions_of_best(self) -> Opinions | None:
        """What the eigenfaces and the network make of `best`, in this frame alone."""
        return next(
            (own for person, own in zip(self.closest, self.opinions, strict=True) if person.name == self.best), None
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "track": self.track,
            "box": list(self.box),
            "name": self.name,
            "best": self.best,
            "score": None if self.score is None else round(self.score, 4),
            "threshold": None if self.threshold is None else round(self.threshold, 4),
            "flaw": self.flaw,
        }


@dataclass(frozen=True)
class Result:
    source: str
    frame: int
    time: float  # seconds from the source's start
    faces: tuple[Face, ...]
    image: np.ndarray = field(compare=False, repr=False)  # the frame, BGR
    arrived: float = field(default=0.0, compare=False)  # time.monotonic() at capture, for a live source

    def to_dict(self) -> dict[str, Any]:
        faces = [face.to_dict() for face in self.faces]
        return {"source": self.source, "frame": self.frame, "time": round(self.time, 4), "faces": faces}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())
