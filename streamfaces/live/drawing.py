"""Boxes and names on a frame."""

import cv2
import numpy as np

from streamfaces.live.lettering import lettering, stamp
from streamfaces.live.results import Face, Result

NAMED, UNKNOWN, POOR = (70, 140, 20), (0, 110, 215), (120, 120, 120)  # BGR
WHITE = (255, 255, 255)
PADDING = 4


def colour_of(face: Face) -> tuple[int, int, int]:
    return NAMED if face.name else POOR if face.flaw else UNKNOWN


def labelled(result: Result) -> np.ndarray:
    image = result.image.copy()
    size = max(max(image.shape[:2]) // 40, 13)
    for face in result.faces:
        x, y, width, height = face.box
        label, colour = lettering(face.name or face.flaw or "unknown", size), colour_of(face)
        down, across = label.shape[0], label.shape[1] + 2 * PADDING
        left, top = max(min(x, image.shape[1] - across), 0), max(y - down, 0)
        cv2.rectangle(image, (x, y), (x + width, y + height), colour, max(size // 9, 2))
        cv2.rectangle(image, (left, top), (left + across, top + down), colour, cv2.FILLED)
        stamp(image, label, left + PADDING, top, WHITE)
    return image
