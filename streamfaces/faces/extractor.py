"""The one way from a picture to its aligned faces. It needs no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from typing import Protocol

import numpy as np

from streamfaces.faces.alignment import CROPPED_UP_TO, AlignedFace, Framing, align_cropped, align_detected, is_cropped
from streamfaces.faces.detection.detector import FaceDetector, this_threads_detector
from streamfaces.faces.geometry import Box, Detection
from streamfaces.system.log import log

# The subject of a picture is at least this many times as prominent as any other face in it.
DOMINANCE = 2.0
OFF_CENTRE_PENALTY = 4  # halves the prominence of a face at the middle of an edge


class NoUsableFace(Exception):
    """The message says why a picture shows no one person well enough, in words that follow the picture's name."""


@dataclass(frozen=True)
class FaceExtractor:
    detector_name: str
    framing: Framing = None
    cropped: bool | None = None  # whether each picture is one cut-out face; None goes by its size

    @property
    def detector(self) -> FaceDetector:
        return this_threads_detector(self.detector_name)

    def is_one_face(self, image: np.ndarray) -> bool:
        return is_cropped(image, self.cropped)

    def in_picture(self, image: np.ndarray) -> list[AlignedFace]:
        """Every face of a BGR picture. Poor ones are included, with their flaw."""
        if self.is_one_face(image):
            return [align_cropped(image, self.framing)]
        return [self.at(image, detection) for detection in self.detector.in_picture(image)]

    def at(self, image: np.ndarray, detection: Detection) -> AlignedFace:
        return align_detected(image, detection, self.framing)

    def subject_of(self, image: np.ndarray, allow_poor: bool = False) -> AlignedFace:
        """The face of the person whom a picture is of. Raises NoUsableFace."""
        return subject_among(self.in_picture(image), image.shape, allow_poor)


class Boxed(Protocol):
    @property
    def box(self) -> Box: ...

    @property
    def flaw(self) -> str | None: ...


def subject_among[F: Boxed](faces: Sequence[F], shape: tuple[int, ...], allow_poor: bool = False) -> F:
    """The clearly largest and most central face in a picture of this shape. Raises NoUsableFace."""
    if not faces:
        raise NoUsableFace("no face found")
    height, width = shape[:2]

    def prominence(face: F) -> float:
        x, y, across, down = face.box
        offset = hypot((x + across / 2) / width - 0.5, (y + down / 2) / height - 0.5)
        return across * down / (1 + OFF_CENTRE_PENALTY * offset**2)

    first, *others = sorted(faces, key=prominence, reverse=True)
    if others and prominence(first) < DOMINANCE * prominence(others[0]):
        raise NoUsableFace("several faces, and none is clearly the subject")
    if first.flaw and not allow_poor:
        raise NoUsableFace(f"the face is {first.flaw}")
    return first


class CroppingNotice:
    """Says once which way pictures are taken, unless the user has chosen with `cropped`."""

    def __init__(self, cropped: bool | None) -> None:
        self._unsaid = (
            {}
            if cropped is not None
            else {
                True: f"Taking pictures of up to {CROPPED_UP_TO} pixels as cropped faces (--detect searches them).",
                False: "Detecting faces in the pictures (--cropped takes each as one face).",
            }
        )

    def about(self, image: np.ndarray) -> None:
        self.say(as_cropped=is_cropped(image, None))

    def say(self, as_cropped: bool) -> None:
        if notice := self._unsaid.pop(as_cropped, None):
            log.info(notice)
