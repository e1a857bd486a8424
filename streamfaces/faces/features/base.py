"""What every kind of features offers. Code elsewhere asks these properties, and never for a name or a class."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from streamfaces.faces.alignment import Framing
from streamfaces.faces.crops import WINDOW_SIDE, window_of


class Features(ABC):
    """Turns aligned (112, 112, 3) BGR crops into rows."""

    # Stored bases and templates depend on how rows are computed. Raise this with any change to that, and have the
    # model's migration rebuild the older ones from their crops.
    version: ClassVar[int] = 1
    starter: ClassVar[str | None] = None  # the packaged basis that a new model begins with
    grid: ClassVar[tuple[int, int]] = (1, 1)  # the places in the face, as the last axes of a row
    needs_basis: ClassVar[bool] = True  # False if the rows tell people apart as they are
    reads_window: ClassVar[bool] = False  # True for WindowFeatures, which are quick and can be drawn as a face
    row_type: ClassVar[type[np.number]] = np.float32  # the narrowest type that holds a row
    fixed_width: ClassVar[int | None] = None  # the width, where it is known without loading a file
    independent_components: ClassVar[int]  # the default number
    least_faces: ClassVar[int]  # that the basis must have seen before it is used

    width: int

    @abstractmethod
    def __call__(self, crops: np.ndarray) -> np.ndarray: ...

    @classmethod
    @abstractmethod
    def default_components(cls, width: int) -> int:
        """The usual size of a basis for rows of this width."""

    @classmethod
    def framing_for(cls, typical: Framing) -> Framing:
        """How a model should frame faces if its ready-cut pictures are framed like this. By default, as they are."""
        return typical

    def picture(self, row: np.ndarray) -> np.ndarray:
        """A row, or a direction among rows, as a square picture. By default its numbers are only folded up."""
        side = int(np.ceil(np.sqrt(len(row))))
        return np.pad(row, (0, side**2 - len(row))).reshape(side, side)

    def map_of(self, values: np.ndarray) -> np.ndarray:
        """Given a value for each feature, their mean at each place in the face."""
        return self.picture(values)


class WindowFeatures(Features):
    """Features of a small grey window on the face, which need no network."""

    reads_window = True
    width = fixed_width = WINDOW_SIDE**2
    independent_components = 32
    least_faces = 40

    @classmethod
    def default_components(cls, width: int) -> int:
        return 150

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        return self.of_windows(np.array([window_of(crop) for crop in crops]))

    @abstractmethod
    def of_windows(self, windows: np.ndarray) -> np.ndarray:
        """Rows for (n, 64, 64) grey pictures on a scale of 0 to 255."""
