"""The Viola-Jones cascade that comes with OpenCV. It needs no download, and finds frontal faces."""

from copy import replace
from pathlib import Path

import cv2
import numpy as np

from streamfaces.errors import SHADOWED_OPENCV, StreamfacesError
from streamfaces.faces.crops import grey
from streamfaces.faces.detection.base import most_central
from streamfaces.faces.geometry import TEMPLATE, Detection

# Where the landmarks usually lie in the cascade's square, as fractions of its side.
BOX_LANDMARKS = (TEMPLATE - (55.5, 51.6)) / 94 + (0.5, 0.39)


class Cascade:
    enlargement = 1.25
    gives_landmarks = False

    def __init__(self) -> None:
        file = Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml"
        if not hasattr(cv2, "CascadeClassifier") or not file.is_file():
            raise StreamfacesError(f"This OpenCV has no cascade detector. {SHADOWED_OPENCV}")
        # Read by Python, since OpenCV cannot open every path on Windows.
        storage = cv2.FileStorage(file.read_text("utf-8"), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        self._cascade = cv2.CascadeClassifier()
        self._cascade.read(storage.getFirstTopLevelNode())

    def scan(self, image: np.ndarray) -> list[Detection]:
        boxes = self._cascade.detectMultiScale(grey(image), 1.15, 3, minSize=(23, 23))
        # OpenCV's order depends on its threads.
        return [_detection(box) for box in sorted(map(tuple, boxes), key=lambda box: (-box[2], box))]

    def central(self, window: np.ndarray) -> Detection | None:
        boxes, hits = self._cascade.detectMultiScale2(grey(window), 1.1, 2, minSize=(42, 42), maxSize=(76, 76))
        found = sorted(zip(map(tuple, boxes), map(int, hits), strict=True))
        nearest = most_central(np.array([box for box, _ in found]).reshape(-1, 4))
        if nearest is None:
            return None
        box, count = found[nearest]
        # A true face is hit at many neighbouring places and sizes.
        return replace(_detection(box), confidence=count / (count + 1))

    def central_if_covered(self, window: np.ndarray) -> Detection | None:
        """No look finds a face whose mouth or eyes the cascade cannot see."""
        return None


def _detection(box: tuple[int, ...]) -> Detection:
    x, y, width, height = map(float, box)
    return Detection((x, y, width, height), BOX_LANDMARKS * width + (x, y))
