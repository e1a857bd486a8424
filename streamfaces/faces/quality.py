"""The quality gate: what makes a face too poor to name or to learn from."""

import cv2
import numpy as np

from streamfaces.faces.crops import grey
from streamfaces.faces.geometry import Detection

LEAST_FEATURE_SPREAD = 8.5  # pixels from the landmarks' centre, on average; a face about 28 wide
MOST_TURN = 0.32  # about 45 degrees
LEAST_BRIGHTNESS = 20
LEAST_CONTRAST = 3
LEAST_SHARPNESS = 0.44  # fine detail relative to detail twice as coarse
USUAL_GRAIN = (0.27, 2.3)  # detail across the face relative to down it; motion wipes out one of them


def flaw_of_pose(face: Detection, shape: tuple[int, ...]) -> str | None:
    points = face.landmarks @ (1, 1j)
    spread = float(np.abs(points - points.sum() / 5).sum()) / 5
    if spread < LEAST_FEATURE_SPREAD:
        return "too small"
    if (face.landmarks < spread / 8).any() or (face.landmarks > np.subtract(shape[1::-1], spread / 8)).any():
        return "cut off by the edge"
    return "turned away" if face.turn > MOST_TURN else None


def flaw_of_crop(crop: np.ndarray) -> str | None:
    face = grey(crop[36:100, 24:88])
    brightness, contrast = (float(value[0, 0]) for value in cv2.meanStdDev(face))
    if brightness < LEAST_BRIGHTNESS:
        return "too dark"
    if contrast < LEAST_CONTRAST:
        return "without contrast"
    return "blurred" if _is_blurred(face) else None


def _is_blurred(face: np.ndarray) -> bool:
    half = cv2.pyrDown(face.astype(np.float32))
    quarter = cv2.pyrDown(half)
    down, across = _detail(half, 0), _detail(half, 1)
    sharpness = min(down / _detail(quarter, 0), across / _detail(quarter, 1)) / 2
    return sharpness < LEAST_SHARPNESS or not USUAL_GRAIN[0] < across / down < USUAL_GRAIN[1]


def _detail(image: np.ndarray, axis: int) -> float:
    return cv2.norm(cv2.Sobel(image, -1, 2 * axis, 2 - 2 * axis, ksize=1)[1:-1, 1:-1]) + 1e-6
