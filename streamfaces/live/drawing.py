"""Boxes and names on a frame."""

import cv2
import numpy as np

from streamfaces.live.results import Result

NAMED, UNKNOWN, POOR = (70, 140, 20), (0, 110, 215), (120, 120, 120)  # BGR


def labelled(result: Result) -> np.ndarray:
    image = result.image.copy()
    size = max(max(image.shape[:2]) / 1100, 0.45)
    for face in result.faces:
        x, y, width, height = face.box
        text = face.name or face.flaw or "unknown"
        colour = NAMED if face.name else POOR if face.flaw else UNKNOWN
        (across, up), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        left, top = max(min(x, image.shape[1] - across - 8), 0), max(y - up - below - 4, 0)
        cv2.rectangle(image, (x, y), (x + width, y + height), colour, max(round(3 * size), 2))
        cv2.rectangle(image, (left, top), (left + across + 8, top + up + below + 4), colour, cv2.FILLED)
        cv2.putText(
            image,
            text,
            (left + 4, top + up + 2),
            cv2.FONT_HERSHEY_SIMPLEX,
            size,
            (255, 255, 255),
            1,
            cv2.LINE_AA,
        )
    return image
