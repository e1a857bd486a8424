"""The quality gate: what makes a face too poor to name or to learn from."""

import cv2
import numpy as np

from streamfaces.faces.crops import grey
from streamfaces.faces.geometry import Detection

LEAST_FEATURE_SPREAD = 8.5  # pixels from the landmarks' centre, on average; a face about 28 wide
MOST_TURN = 0.32  # about 45 degrees
# Brightness itself is never judged, since in the same light that would turn away dark skin first. What counts is the
# signal that is left: grey levels of contrast once noise is averaged out, and the share that is not clipped.
LEAST_CONTRAST = 1.5
BLACK, WHITE, MOST_CLIPPED = 1, 250, 0.9
DIM, BRIGHT = 40, 215  # these only choose the words for a face without signal
LEAST_SHARPNESS = 0.44  # fine detail relative to detail twice as coarse
USUAL_GRAIN = (0.27, 2.3)  # detail across the face relative to down it; motion wipes out one of them
EYE_ROWS, LEAST_GRAIN_OF_EYES = slice(12), 0.24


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
    half = cv2.pyrDown(face.astype(np.float32))
    brightness, contrast = (float(value[0, 0]) for value in cv2.meanStdDev(half))
    if contrast < LEAST_CONTRAST or np.count_nonzero((face <= BLACK) | (face >= WHITE)) > MOST_CLIPPED * face.size:
        return "too dark" if brightness < DIM else "too bright" if brightness > BRIGHT else "without contrast"
    return "blurred" if _is_blurred(half) else None


def _is_blurred(half: np.ndarray) -> bool:
    quarter = cv2.pyrDown(half)
    down, across = _detail(half, 0), _detail(half, 1)
    sharpness = min(down / _detail(quarter, 0), across / _detail(quarter, 1)) / 2
    if sharpness < LEAST_SHARPNESS or across / down >= USUAL_GRAIN[1]:
        return True
    # The edge and the pleats of a mask also run across the face, so the eyes must bear it out.
    eyes = half[EYE_ROWS]
    return across / down <= USUAL_GRAIN[0] and _detail(eyes, 1) / _detail(eyes, 0) <= LEAST_GRAIN_OF_EYES


def _detail(image: np.ndarray, axis: int) -> float:
    return cv2.norm(cv2.Sobel(image, -1, 2 * axis, 2 - 2 * axis, ksize=1)[1:-1, 1:-1]) + 1e-6
