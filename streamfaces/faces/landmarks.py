"""Five landmarks from a rough guess, by supervised descent (Xiong and De la Torre 2013).

Each stage cuts the face out by the present guess, and a linear map from its Gabor magnitudes corrects the
guess. Both detectors and ready-cut faces end here, so all crops are aligned alike.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from streamfaces.faces.crops import grey
from streamfaces.faces.gabor_bank import GaborBank
from streamfaces.faces.geometry import TEMPLATE, Detection, moved, similarity, warp
from streamfaces.faces.starter import packaged_arrays


class LandmarkStage:
    """How a stage looks at a face."""

    def __init__(self, side: int, zoom: float, grid: int) -> None:
        self.side = side
        self.landmarks = (TEMPLATE - (55.5, 68)) * zoom + (side - 1) / 2
        self._bank = GaborBank(side, ((3.5, 1), (7, 1)), orientations=6, grid=grid)

    def look(self, image: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The description of the face, and the transform from the image to this view."""
        transform = similarity(guess, self.landmarks)

        return self._bank(grey(warp(image, transform, self.side))[None]).ravel(), transform

    def corrected(self, description: np.ndarray, transform: np.ndarray, regression: np.ndarray) -> np.ndarray:
        correction = description @ regression[:-1] + regression[-1]
        return moved(self.landmarks + correction.reshape(5, 2), cv2.invertAffineTransform(transform))


_WIDE, _CLOSE = LandmarkStage(40, 0.4, 12), LandmarkStage(56, 0.66, 16)
VIEWS = (_WIDE, _WIDE, _CLOSE, _CLOSE)
FROM_A_BOX = (0, 1, 1, 2, 3)
FROM_LANDMARKS = (2, 3)
SETTLED = 0.025  # of a face's width; landmarks that moved less need no second correction


def refine(image: np.ndarray, guess: np.ndarray, stages: Sequence[int]) -> np.ndarray:
    for stage in stages:
        guess = VIEWS[stage].corrected(*VIEWS[stage].look(image, guess), _regressions()[stage])
    return guess


def after_small_move(image: np.ndarray, face: Detection) -> Detection:
    """Where the last frame's face is now, by its landmarks alone. One stage is enough if it has hardly moved."""
    landmarks = refine(image, face.landmarks, FROM_LANDMARKS[-1:])
    if np.abs(landmarks - face.landmarks).max() > SETTLED * face.box[2]:
        landmarks = refine(image, landmarks, FROM_LANDMARKS)
    return face.moved_to(landmarks)


def after_large_move(image: np.ndarray, face: Detection) -> Detection:
    """The same, beginning with a wider look."""
    return face.moved_to(refine(image, face.landmarks, (1, *FROM_LANDMARKS)))


def of_cropped(picture: np.ndarray) -> np.ndarray:
    """The landmarks of a ready-cut face. Nothing says where they are, so its mirror image is asked too."""
    guess, stages = guess_for_cropped(*picture.shape[:2]), (0, 1, 1, 2, 2, 3, 3)
    flipped = mirrored(refine(cv2.flip(picture, 1), guess, stages), picture.shape[1])
    return (refine(picture, guess, stages) + flipped) / 2


def mirrored(landmarks: np.ndarray, width: int) -> np.ndarray:
    return (landmarks * (-1, 1) + (width - 1, 0))[[1, 0, 2, 4, 3]]


def guess_for_cropped(height: int, width: int) -> np.ndarray:
    return (TEMPLATE - (55.5, 64)) * np.sqrt(height * width) / 92 + (width / 2, height / 2)


@cache
def _regressions() -> list[np.ndarray]:
    arrays = packaged_arrays("landmarks")
    return [arrays[f"stage{stage}"] for stage in range(len(VIEWS))]
