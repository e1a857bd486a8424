"""Faces as a model sees them: found, cut out and described."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamfaces.detection.cutting import Cutout, cut_cropped, cut_detected, is_cropped
from streamfaces.detection.finder import Finder
from streamfaces.detection.geometry import TEMPLATE, Detection
from streamfaces.model import Model

# One face in two successive frames has a higher cosine than this plus twice the noise, and two people a lower one.
CONTINUITY = 0.37


@dataclass(frozen=True, eq=False)
class Sighting:
    detection: Detection
    cutout: Cutout
    row: np.ndarray
    embedding: np.ndarray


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
        self._described(Detection((0, 0, 1, 1), TEMPLATE), cut_cropped(blank, None))

    def is_one_face(self, image: np.ndarray) -> bool:
        return is_cropped(image, self._cropped)

    def in_picture(self, image: np.ndarray) -> list[Sighting]:
        if self.is_one_face(image):
            cutout = cut_cropped(image, self.model.settings.framing)
            return [self._described(Detection(cutout.box, TEMPLATE), cutout)]
        return [self.at(image, face) for face in self.finder.in_picture(image)]

    def at(self, image: np.ndarray, face: Detection) -> Sighting:
        return self._described(face, cut_detected(image, face, self.model.settings.framing))

    def _described(self, face: Detection, cutout: Cutout) -> Sighting:
        row = self.model.features(cutout.crop[None])[0]
        return Sighting(face, cutout, row, self.model.matcher.metric.embed(row))
