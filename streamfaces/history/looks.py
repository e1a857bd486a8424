"""Which frames of a video to look at: no more than finding every visit needs."""

from collections.abc import Generator
from contextlib import closing
from copy import replace
from typing import NamedTuple

import numpy as np

from streamfaces.faces.detection.detector import SAME_PLACE
from streamfaces.faces.geometry import overlap
from streamfaces.live.engine import Engine, Options
from streamfaces.live.results import Face, Result
from streamfaces.live.scheduler import INTERVAL, WHILE_FOLLOWING
from streamfaces.live.visits.following import STRANGER_AFTER
from streamfaces.model.model import Model
from streamfaces.model.store import ModelStore
from streamfaces.sources import Source
from streamfaces.sources.video import VideoSource

FRAME_SPACING = 0.075  # seconds between two of the frames that a video offers to be looked at
SETTLED = 2 * STRANGER_AFTER  # seconds in one place, by which a face has surely begun its visit
NO_IMAGE = np.empty((0, 0, 3), np.uint8)

type Look = tuple[Result, Model]


class _Followed(NamedTuple):
    """A good face of the last look."""

    face: Face
    tracked_since: float
    here_since: float  # earlier, if its track began where another had just been


def looks_at(source: Source, due: float, store: ModelStore, options: Options) -> Generator[Look]:
    """The engine's results from the time `due` on, without their pictures, each with the model that gave it."""
    if isinstance(source, VideoSource):
        source.spacing = FRAME_SPACING
    engine, gap, followed = Engine(store.model, options), False, list[_Followed]()
    for frame in source:
        gap |= frame.gap
        if frame.time >= due:
            engine.install(store.model)
            result = engine.step(replace(frame, gap=gap))
            yield replace(result, image=NO_IMAGE), engine.model
            followed = [_continued(face, frame.time, followed) for face in result.faces if not face.flaw]
            due, gap = frame.time + _pause_after(result, followed), False


def with_first_opinions(looks: Generator[Look]) -> Generator[Look]:
    """Asks the network about each new track, as the engine does once somebody is enrolled.

    `Visits` then links tracks by these opinions. Without them it would ask for up to four at each doubt.
    """
    asked = set[int | None]()
    with closing(looks):
        for result, model in looks:
            for face in result.faces:
                if model.network and not model.gallery and not face.flaw and face.track not in asked:
                    asked.add(face.track)
                    face.view.keep_opinion(model.network, face.view.opinion(model.network))
            yield result, model


def _continued(face: Face, time: float, before: list[_Followed]) -> _Followed:
    for earlier in before:
        if earlier.face.track == face.track:
            return earlier._replace(face=face)
    same_place = [earlier.here_since for earlier in before if overlap(earlier.face.box, face.box) >= SAME_PLACE]
    return _Followed(face, time, min(same_place, default=time))


def _pause_after(result: Result, followed: list[_Followed]) -> float:
    """As a rule, the time between two of a stream's searches for new faces.

    A new track is followed closely, or a short visit might never begin. One in a place that has long had a face gets
    less attention, since it is mostly that face again, after a hand or a turn of the head.
    """
    new = [one for one in followed if result.time - one.tracked_since < STRANGER_AFTER]
    if any(one.tracked_since - one.here_since < SETTLED for one in new):
        return FRAME_SPACING
    all_are_steady = followed and not new and len(followed) == len(result.faces)
    return INTERVAL * (WHILE_FOLLOWING if all_are_steady else 1)
