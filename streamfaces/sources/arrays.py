"""Pictures that a program already holds."""

import os
from collections.abc import Generator, Iterable

import cv2
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.limits import MAX_PICTURE_PIXELS
from streamfaces.sources.base import DEFAULT_FPS, Frame, Source

WANTED = (
    "a uint8 NumPy array of shape (height, width) for grey, (height, width, 3) for BGR or (height, width, 4) for BGRA"
)
# An array of three dimensions whose last is shorter than this is one picture, and otherwise a stack of grey ones.
NARROWEST_PICTURE = 16


class ArraySource(Source):
    """One picture, or an iterable of them, which counts as a video."""

    def __init__(self, pictures: np.ndarray | Iterable[np.ndarray]) -> None:
        super().__init__("array", fps=DEFAULT_FPS)
        self.still = not _is_sequence(pictures)
        self._pictures: Iterable[object] = [checked_picture(pictures)] if self.still else pictures

    def _frames(self) -> Generator[Frame]:
        for index, picture in enumerate(self._pictures):
            if isinstance(picture, str | os.PathLike):
                raise SourceError(f"Item {index} is no picture but a path. Give several files as separate arguments.")
            image = checked_picture(picture, f"Item {index}")
            yield Frame(image, index, index / DEFAULT_FPS, self.name, gap=self.still)


def checked_picture(picture: object, subject: str = "This") -> np.ndarray:
    """A grey, BGR or BGRA array as contiguous BGR. Anything else is refused, in a message about `subject`."""
    if not isinstance(picture, np.ndarray):
        raise SourceError(f"{subject} is no picture but {type(picture).__name__}. Pass {WANTED}.")
    channels = picture.shape[2:] or (1,)
    if picture.dtype != np.uint8 or picture.ndim < 2 or not picture.size or channels not in ((1,), (3,), (4,)):
        raise SourceError(f"{subject} is no picture but {picture.dtype} of shape {picture.shape}. Pass {WANTED}.")
    if picture.shape[0] * picture.shape[1] > MAX_PICTURE_PIXELS:
        raise SourceError(f"{subject} is past the limit of {MAX_PICTURE_PIXELS:,} pixels. Scale it down.")
    picture = np.ascontiguousarray(picture)
    if channels == (3,):
        return picture
    return cv2.cvtColor(picture, cv2.COLOR_BGRA2BGR if channels == (4,) else cv2.COLOR_GRAY2BGR)


def _is_sequence(pictures: object) -> bool:
    if isinstance(pictures, np.ndarray):
        return pictures.ndim > 3 or (pictures.ndim == 3 and pictures.shape[2] >= NARROWEST_PICTURE)
    return isinstance(pictures, Iterable) and not isinstance(pictures, bytes | bytearray)
