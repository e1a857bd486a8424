"""Five landmarks from a rough guess, by supervised descent (Xiong and De la Torre 2013).

Each stage cuts the face out by the present guess, and a linear map from its Gabor magnitudes corrects the
guess. Both detectors and ready-cut faces end here, so all crops are aligned alike. The faces of one picture go
through a stage together, which is quicker than one by one.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat

import cv2
import numpy as np

from streamfaces.faces.crops import grey
from streamfaces.faces.gabor_bank import GaborBank
from streamfaces.faces.geometry import TEMPLATE, Detection, moved, similarity, warp
from streamfaces.faces.starter import packaged_arrays


class LandmarkStage:
    """How a stage looks at a face."""

    def __init__(self, side: int, zoom: float, grid: int) -> None:
        self.side, self.grid = side, grid
        self.landmarks = (TEMPLATE - (55.5, 68)) * zoom + (side - 1) / 2
        self._bank = GaborBank(side, ((3.5, 1), (7, 1)), orientations=6, grid=grid)

    def look(self, images: Iterable[np.ndarray], guesses: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """For each face its description, and the transform from its image to this view."""
        transforms = [similarity(guess, self.landmarks) for guess in guesses]
        views = [grey(warp(image, transform, self.side)) for transform, image in zip(transforms, images, strict=False)]
        return self._bank(np.array(views)).reshape(len(views), -1), transforms

    def corrected(
        self, descriptions: np.ndarray, transforms: Sequence[np.ndarray], regression: np.ndarray
    ) -> list[np.ndarray]:
        in_view = self.landmarks + (descriptions @ regression[:-1] + regression[-1]).reshape(-1, 5, 2)
        return list(map(moved, in_view, map(cv2.invertAffineTransform, transforms), strict=True))


_WIDE, _CLOSE = LandmarkStage(40, 0.4, 12), LandmarkStage(56, 0.66, 16)
VIEWS = (_WIDE, _WIDE, _CLOSE, _CLOSE)
FROM_A_BOX = (0, 1, 1, 2, 3)
FROM_LANDMARKS = (2, 3)
SETTLED = 0.025  # of a face's width; landmarks that moved less need no second correction


def refine(image: np.ndarray, guesses: list[np.ndarray], stages: Sequence[int]) -> list[np.ndarray]:
    for stage in stages if guesses else ():
        guesses = VIEWS[stage].corrected(*VIEWS[stage].look(repeat(image), guesses), _regressions()[stage])
    return guesses


def after_small_move(image: np.ndarray, faces: Sequence[Detection]) -> list[Detection]:
    """Where the last frame's faces are now, by their landmarks alone. One stage is enough for one that hardly moved."""
    landmarks = dict(zip(faces, refine(image, [face.landmarks for face in faces], FROM_LANDMARKS[-1:]), strict=True))
    unsettled = [face for face in faces if np.abs(landmarks[face] - face.landmarks).max() > SETTLED * face.box[2]]
    landmarks.update(
        zip(unsettled, refine(image, [landmarks[face] for face in unsettled], FROM_LANDMARKS), strict=True)
    )
    return [face.moved_to(landmarks[face]) for face in faces]


def after_large_move(image: np.ndarray, face: Detection) -> Detection:
    """The same for one face, beginning with a wider look."""
    return face.moved_to(refine(image, [face.landmarks], (1, *FROM_LANDMARKS))[0])


def of_cropped(picture: np.ndarray) -> np.ndarray:
    """The landmarks of a ready-cut face. Nothing says where they are, so its mirror image is asked too."""
    guess, stages = guess_for_cropped(*picture.shape[:2]), (0, 1, 1, 2, 2, 3, 3)
    (landmarks,), (flipped,) = (refine(image, [guess], stages) for image in (picture, cv2.flip(picture, 1)))
    return (landmarks + mirrored(flipped, picture.shape[1])) / 2


def mirrored(landmarks: np.ndarray, width: int) -> np.ndarray:
    return (landmarks * (-1, 1) + (width - 1, 0))[[1, 0, 2, 4, 3]]


def guess_for_cropped(height: int, width: int) -> np.ndarray:
    return (TEMPLATE - (55.5, 64)) * np.sqrt(height * width) / 92 + (width / 2, height / 2)


@cache
def _regressions() -> list[np.ndarray]:
    arrays = packaged_arrays("landmarks")
    return [arrays[f"stage{stage}"].astype(np.float32) for stage in range(len(VIEWS))]
