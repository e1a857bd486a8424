"""Where a face is, and the similarity transforms that cut it out."""

from copy import replace
from dataclasses import dataclass
from math import hypot
from operator import mul

import cv2
import numpy as np

type Box = tuple[float, float, float, float]

# Eyes, nose and mouth corners in an aligned crop: ArcFace's positions, made exactly symmetric.
TEMPLATE = np.array([[37.9, 51.6], [73.1, 51.6], [55.5, 71.7], [40.9, 92.3], [70.1, 92.3]])
EYE_DISTANCE = float(TEMPLATE[1, 0] - TEMPLATE[0, 0])


@dataclass(frozen=True, eq=False)
class Detection:
    box: Box  # x, y, width, height
    landmarks: np.ndarray  # (5, 2), in TEMPLATE's order
    turn: float = 0.0  # see turn_of; a detector that gives no landmarks finds frontal faces only
    confidence: float = 1.0  # from 0 to 1, where the detector gives one

    def transformed(self, transform: np.ndarray) -> Detection:
        """The same face after a similarity transform. Its box stays upright."""
        size = np.array(self.box[2:])
        centre, size = moved(self.box[:2] + size / 2, transform), size * scale_of(transform)
        if abs(transform[1, 0]) > abs(transform[0, 0]):  # nearer to a quarter turn than to none
            size = size[::-1]
        x, y, width, height = np.concatenate([centre - size / 2, size]).tolist()
        return Detection((x, y, width, height), moved(self.landmarks, transform), self.turn, self.confidence)

    def shifted(self, across: float, down: float) -> Detection:
        x, y, width, height = self.box
        landmarks = np.add(self.landmarks, (across, down))
        return Detection((x + across, y + down, width, height), landmarks, self.turn, self.confidence)

    def moved_to(self, landmarks: np.ndarray) -> Detection:
        """The same face with these landmarks, and its box moved along."""
        return replace(self.transformed(similarity(self.landmarks, landmarks)), landmarks=landmarks)


def similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The 2x3 rotation, scale and shift that best takes the source points to the target points."""
    # Plain complex numbers: for five points NumPy's overhead would be most of the cost.
    a, b = ([complex(x, y) for x, y in points.tolist()] for points in (source, target))
    a_mean, b_mean = sum(a) / len(a), sum(b) / len(b)
    a = [(point - a_mean).conjugate() for point in a]
    turn = sum(map(mul, a, b, strict=False)) / max(sum([abs(point) ** 2 for point in a]), 1e-9)
    shift = b_mean - turn * a_mean
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def moved(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    return points @ transform[:, :2].T + transform[:, 2]


def scale_of(transform: np.ndarray) -> float:
    return hypot(transform[0, 0], transform[1, 0])


def warp(image: np.ndarray, transform: np.ndarray, side: int) -> np.ndarray:
    """A square cut from the image. Large faces are averaged down first, since warping alone aliases."""
    step = int(1 / max(scale_of(transform), 1e-3) + 0.4)
    if step > 1:
        corners = moved(np.array([[0, 0], [side, 0], [0, side], [side, side]]), cv2.invertAffineTransform(transform))
        size = np.array(image.shape[1::-1])
        low = np.clip(corners.min(0) - step, 0, size).astype(int)
        cells = (np.clip(corners.max(0) + 2 * step, 0, size).astype(int) - low) // step
        if cells.all():
            high = low + cells * step
            image = cv2.resize(image[low[1] : high[1], low[0] : high[0]], cells.tolist(), interpolation=cv2.INTER_AREA)
            transform = np.column_stack([transform[:, :2] * step, moved(low + (step - 1) / 2, transform)])
    return cv2.warpAffine(image, transform, (side, side), borderMode=cv2.BORDER_REPLICATE)


def chained(first: np.ndarray, then: np.ndarray) -> np.ndarray:
    return np.column_stack([then[:, :2] @ first[:, :2], moved(first[:, 2], then)])


def turn_of(landmarks: np.ndarray) -> float:
    """How far the nose lies to one side: 0 for a frontal face, about 0.5 in profile."""
    across = (landmarks @ similarity(landmarks, TEMPLATE)[0, :2]).tolist()
    return abs(across[2] - (sum(across) - across[2]) / 4) / EYE_DISTANCE


def overlap(a: Box, b: Box) -> float:
    """The shared area as a fraction of the smaller box."""
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return max(width, 0) * max(height, 0) / max(min(a[2] * a[3], b[2] * b[3]), 1e-9)
