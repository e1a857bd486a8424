"""Faces as a model sees them: found, aligned and described."""

import math
from collections.abc import Iterable, Sequence
from copy import replace
from dataclasses import dataclass

import cv2
import numpy as np

from streamfaces.faces.alignment import AlignedFace, align_cropped
from streamfaces.faces.crops import grey
from streamfaces.faces.geometry import Box, Detection
from streamfaces.model.matching.likeness import surely_one_person
from streamfaces.model.matching.metric import Embedded
from streamfaces.model.matching.unusualness import beyond
from streamfaces.model.model import Model

THUMBNAIL_SIDE = 24
UNCHANGED = 0.24  # root mean square change, relative to the contrast; two people differ by twice that or more
ONLY_SHIFTED = 0.17  # the same after the best shift, which also hides some of a real change


@dataclass(frozen=True, eq=False)
class Observation:
    face: AlignedFace
    row: np.ndarray  # its features
    embedding: Embedded  # the row under the model's metric
    thumbnail: np.ndarray  # of the frame inside the box

    @property
    def detection(self) -> Detection:
        return self.face.detection

    def likeness(self, other: Observation) -> float:
        ours, theirs = self.embedding, other.embedding
        return beyond(float(ours.vector @ theirs.vector), float(ours.unusualness * theirs.unusualness))

    def under(self, model: Model) -> Observation:
        """After a learning step."""
        return replace(self, embedding=model.describe([self.face.crop], self.row[None])[0])

    def moved_to(self, detection: Detection) -> Observation:
        """The same view, at another place in the frame."""
        return replace(self, face=replace(self.face, detection=detection))

    def still_in(self, image: np.ndarray) -> bool:
        """Whether a later frame shows the same pixels here, so that there is nothing to work out again."""
        return self._change_to(_thumbnail(image, self.face.box)) < UNCHANGED

    def found_again_in(self, image: np.ndarray) -> Observation | None:
        """This view where a later frame shows it, if its pixels have at most shifted a little."""
        later = _thumbnail(image, self.face.box)
        if self._change_to(later) < UNCHANGED:
            return self
        # One step of Lucas and Kanade's method, which costs less than a look at the landmarks.
        slopes = np.array(cv2.spatialGradient(self.thumbnail), np.float32).reshape(2, -1) / 8
        change = cv2.subtract(self.thumbnail, later, dtype=cv2.CV_32F).reshape(-1, 1)
        across, down = cv2.solve(slopes @ slopes.T, slopes @ change)[1].ravel().tolist()
        width, height = self.face.box[2:]
        moved = self.moved_to(self.detection.shifted(across * width / THUMBNAIL_SIDE, down * height / THUMBNAIL_SIDE))
        return moved if self._change_to(_thumbnail(image, moved.face.box)) < ONLY_SHIFTED else None

    def _change_to(self, thumbnail: np.ndarray) -> float:
        contrast = cv2.meanStdDev(self.thumbnail)[1].item()
        return cv2.norm(self.thumbnail, thumbnail) / THUMBNAIL_SIDE / contrast if contrast else math.inf


class Observer:
    """A face extractor, followed by one model's features and metric."""

    def __init__(self, model: Model, cropped: bool | None) -> None:
        self.model = model
        self.extractor = model.extractor(cropped)
        self.same_person = surely_one_person(model.matcher.metric)  # the cosine that links two faces

    def warm_up(self) -> None:
        """Loads the networks now, so that the first frame is not late and a missing one is noticed early."""
        blank = np.zeros((32, 32, 3), np.uint8)
        if not self.extractor.cropped:
            self.extractor.detector.in_region(blank, (0, 0, 32, 32), [])
        self._observed(blank, [align_cropped(blank, None)])
        if network := self.model.network:
            network.load()

    def in_picture(self, image: np.ndarray) -> list[Observation]:
        return self._observed(image, self.extractor.in_picture(image))

    def at(self, image: np.ndarray, detections: Iterable[Detection]) -> list[Observation]:
        return self._observed(image, [self.extractor.at(image, detection) for detection in detections])

    def described(self, faces: Sequence[AlignedFace], thumbnails: Iterable[np.ndarray]) -> list[Observation]:
        """All at once, so that a crowd reads the basis from memory once and not for each face."""
        if not faces:
            return []
        crops = np.array([face.crop for face in faces])
        rows = self.model.features(crops)
        embedded = self.model.describe(crops, rows)
        # Copies, or a face that a track keeps would keep the whole crowd's arrays.
        embeddings = [replace(embedded[place], vector=vector.copy()) for place, vector in enumerate(embedded.vector)]
        return list(map(Observation, faces, map(np.copy, rows), embeddings, thumbnails, strict=True))

    def _observed(self, image: np.ndarray, faces: list[AlignedFace]) -> list[Observation]:
        return self.described(faces, [_thumbnail(image, face.box) for face in faces])


def _thumbnail(image: np.ndarray, box: Box) -> np.ndarray:
    x, y, width, height = box
    transform = np.array([[width / THUMBNAIL_SIDE, 0, x], [0, height / THUMBNAIL_SIDE, y]])
    size = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return grey(cv2.warpAffine(image, transform, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP))
