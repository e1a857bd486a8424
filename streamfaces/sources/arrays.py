"""Pictures that a program already holds."""

from collections.abc import Generator, Iterable

import cv2
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.sources.base import DEFAULT_FPS, Frame, Source


class ArraySource(Source):
    """One grey or BGR uint8 picture, or an iterable of them, which counts as a video."""

    def __init__(self, pictures: np.ndarray | Iterable[np.ndarray]) -> None:
        super().__init__("array", fps=DEFAULT_FPS)
        self.still = isinstance(pictures, np.ndarray) and (pictures.ndim < 3 or _is_picture(pictures))
        self._pictures = [pictures] if self.still else pictures

    def _frames(self) -> Generator[Frame]:
        for index, picture in enumerate(self._pictures):
            if not isinstance(picture, np.ndarray) or picture.dtype != np.uint8 or not _is_picture(picture):
                raise SourceError(
                    f"Item {index} is no picture. Give uint8 arrays of (height, width) or BGR (height, width, 3), "
                    "and several files as separate arguments."
                )
            image = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else np.ascontiguousarray(picture)
            yield Frame(image, index, index / DEFAULT_FPS, self.name, gap=self.still)


def _is_picture(array: np.ndarray) -> bool:
    return array.size > 0 and (array.ndim == 2 or array.shape[2:] == (3,))
