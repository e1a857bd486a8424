"""What a detector offers."""

from typing import Protocol

import numpy as np

from streamfaces.faces.geometry import TEMPLATE, Detection

# In the window searched for a known face, it fills half the side, so it may move by half its width.
SEARCH_SIDE = 96
SEARCH_LANDMARKS = (TEMPLATE - (55.5, 62)) * 0.6 + (SEARCH_SIDE - 1) / 2


class Detector(Protocol):
    enlargement: float  # how much larger than YuNet it needs a face
    gives_landmarks: bool  # otherwise they are guessed from the box

    def scan(self, image: np.ndarray) -> list[Detection]:
        """Every face in a BGR picture."""

    def central(self, window: np.ndarray) -> Detection | None:
        """The face near the middle of a search window."""

    def central_if_covered(self, window: np.ndarray) -> Detection | None:
        """A slower look, for when `central` has found nothing or is unsure."""


def most_central(boxes: np.ndarray) -> int | None:
    distances = np.abs(boxes[:, :2] + boxes[:, 2:] / 2 - SEARCH_SIDE / 2).max(axis=1)
    return int(distances.argmin()) if len(boxes) and distances.min() < SEARCH_SIDE / 3 else None
