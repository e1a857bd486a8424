"""Faces as a model sees them: found, cut out and described."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from streamfaces.detection.cutting import Cutout, cut_cropped, cut_detected, is_cropped
from streamfaces.detection.finder import Finder
from streamfaces.detection.geometry import TEMPLATE, Box, Detection
from streamfaces.features.base import grey
from streamfaces.model import Model

# One face in two successive frames has a higher cosine than this plus twice the noise, and two people a lower one.
CONTINUITY = 0.37
GLIMPSE_SIDE = 24
UNCHANGED = 0.16  # root mean square change, relative to the contrast; two people differ by twice that or more


@dataclass(frozen=True, eq=False)
class Sighting:
    detection: Detection
    cutout: Cutout
    row: np.ndarray
    embedding: np.ndarray
    glimpse: np.ndarray  # a thumbnail of the frame inside the box

    def still_in(self, image: np.ndarray) -> bool:
        """Whether a later frame shows the same pixels here, so that there is nothing to work out again."""
        change = cv2.norm(self.glimpse, _glimpse(image, self.detection.box)) / GLIMPSE_SIDE
        return change < UNCHANGED * cv2.meanStdDev(self.glimpse)[1].item()


def _glimpse(image: np.ndarray, box: Box) -> np.ndarray:
    x, y, width, height = box
    transform = np.array([[width / GLIMPSE_SIDE, 0, x], [0, height / GLIMPSE_SIDE, y]])
    size = (GLIMPSE_SIDE, GLIMPSE_SIDE)
    return grey(cv2.warpAffine(image, transform, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP))


class Eyes:
    def __init__(self, model: Model, cropped: bool | None) -> None:
        self.model, self._cropped = model, cropped

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.model.settings.detector)

    @property
    def continuity(self) -> float:
        return CONTINUITY + 2 * self.model.matcher.metric.noise

    def warm_up(self) -> None:
        """Loads the networks now, so that the first frame is not late and a missing one is noticed early."""
        blank = np.zeros((32, 32, 3), np.uint8)
        if not self._cropped:
            self.finder.in_region(blank, (0, 0, 32, 32), [])
        self._described(blank, Detection((0, 0, 1, 1), TEMPLATE), cut_cropped(blank, None))

    def is_one_face(self, image: np.ndarray) -> bool:
        return is_cropped(image, self._cropped)

    def in_picture(self, image: np.ndarray) -> list[Sighting]:
        if self.is_one_face(image):
            cutout = cut_cropped(image, self.model.settings.framing)
            return [self._described(image, Detection(cutout.box, TEMPLATE), cutout)]
        return [self.at(image, face) for face in self.finder.in_picture(image)]

    def at(self, image: np.ndarray, face: Detection) -> Sighting:
        return self._described(image, face, cut_detected(image, face, self.model.settings.framing))

    def _described(self, image: np.ndarray, face: Detection, cutout: Cutout) -> Sighting:
        row = self.model.features(cutout.crop[None])[0]
        return Sighting(face, cutout, row, self.model.matcher.metric.embed(row), _glimpse(image, face.box))
