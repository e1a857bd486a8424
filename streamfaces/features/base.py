"""What every kind of features offers, and the grey window that the classical ones look at."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

CROP_SIDE = 112
WINDOW_SIDE = 64
# Brow to chin and cheek to cheek of an aligned crop: left, top, width, height.
WINDOW = (8, 12, 96, 100)


class Features(ABC):
    """Turns aligned (112, 112, 3) BGR crops into rows."""

    width: int
    components: int  # the default size of the basis
    independent_components: int
    least_faces: int  # that the basis must have seen before it is used

    @abstractmethod
    def __call__(self, crops: np.ndarray) -> np.ndarray: ...

    def picture(self, row: np.ndarray) -> np.ndarray:
        """A row, or a direction among rows, as a square picture. By default its numbers are only folded up."""
        side = int(np.ceil(np.sqrt(len(row))))
        return np.pad(row, (0, side**2 - len(row))).reshape(side, side)


class WindowFeatures(Features):
    width = WINDOW_SIDE**2
    components = 150
    independent_components = 32
    least_faces = 40

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        return self.of_windows(np.array([window_of(crop) for crop in crops]))

    @abstractmethod
    def of_windows(self, windows: np.ndarray) -> np.ndarray:
        """Rows for (n, 64, 64) grey pictures on a scale of 0 to 255."""


def grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def window_of(crop: np.ndarray) -> np.ndarray:
    left, top, width, height = WINDOW
    face = grey(crop[top : top + height, left : left + width]).astype(np.float32)
    return cv2.resize(face, (WINDOW_SIDE, WINDOW_SIDE), interpolation=cv2.INTER_AREA)
