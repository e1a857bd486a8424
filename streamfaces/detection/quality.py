"""The quality gate: what makes a face too poor to name or to learn from."""

import cv2
import numpy as np

from streamfaces.detection.geometry import Detection
from streamfaces.features.base import grey

LEAST_FEATURE_SPREAD = 8.5  # pixels from the landmarks' centre, on average; a face about 28 wide
MOST_TURN = 0.55
LEAST_BRIGHTNESS = 20
LEAST_CONTRAST = 3
LEAST_SHARPNESS = 0.1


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
    return "blurred" if sharpness(face) < LEAST_SHARPNESS else None


def sharpness(face: np.ndarray) -> float:
    """Detail at a sixteenth of the face's width, relative to detail twice as coarse."""
    half = cv2.pyrDown(face.astype(np.float32))
    fine, coarse = (cv2.norm(cv2.Laplacian(level, -1)[1:-1, 1:-1]) for level in (half, cv2.pyrDown(half)))
    return fine / max(coarse, 1e-6) / 2
