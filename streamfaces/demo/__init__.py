"""A short moving scene made from two public-domain portraits; CREDITS.md says whose."""

from collections.abc import Iterator
from importlib.resources import files

import cv2
import numpy as np

ENROLLED = "Eileen Collins"
FRAMES = 150
SIZE = (640, 360)


def portrait(name: str) -> np.ndarray:
    """The BGR picture whose `name` is "collins" or "hopper"."""
    content = (files(__name__) / f"{name}.jpg").read_bytes()
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR))


def scene(frames: int = FRAMES) -> Iterator[np.ndarray]:
    """So many BGR `frames`, in which both portraits drift, tilt and grow, under a light that changes."""
    pictures = [portrait("collins"), portrait("hopper")]
    wall = np.linspace((70, 55, 45), (150, 130, 115), SIZE[1]).astype(np.uint8)[:, None].repeat(SIZE[0], axis=1)
    for index in range(frames):
        image, phase = wall.copy(), 2 * np.pi * index / FRAMES
        for place, picture in enumerate(pictures):
            swing = np.sin(phase + 2 * place)
            middle = np.array(picture.shape[1::-1]) / 2
            transform = cv2.getRotationMatrix2D(middle.tolist(), 9 * swing, 0.85 + 0.12 * np.cos(phase + place))
            transform[:, 2] += np.array([170 + 300 * place + 25 * swing, 180 + 25 * np.sin(2 * phase + place)]) - middle
            cv2.warpAffine(picture, transform, SIZE, image, borderMode=cv2.BORDER_TRANSPARENT)
        yield cv2.convertScaleAbs(image, alpha=0.9 + 0.12 * np.sin(2 * phase))
