"""When and where to look for new faces: a few times a second, and only where the picture has changed."""

from dataclasses import dataclass

import cv2
import numpy as np

from streamfaces.faces.detection.detector import Region

INTERVAL = 0.22  # seconds
WHOLE_FRAME_INTERVAL = 2.0
# Both are this many times as long while a face is in view, whose owner keeps the picture changing.
WHILE_FOLLOWING = 1.6
CELLS = 40  # along the longer side
CHANGE = 6  # grey levels, in a cell's mean
MARGIN = 3  # cells, so that a face is whole when only its edge has moved


@dataclass(eq=False)
class DetectionScheduler:
    reference: np.ndarray | None = None  # each cell as it was when last searched
    scanned_at: float = 0.0
    whole_at: float = 0.0

    @property
    def quick(self) -> bool:
        """Whether the last region was one of the frequent looks, and not the thorough one at the whole frame."""
        return self.whole_at != self.scanned_at

    def region(self, image: np.ndarray, time: float, urgent: bool, following: bool = False) -> Region | None:
        """Where to look in this frame, if anywhere."""
        stretch = WHILE_FOLLOWING if following else 1
        if self.reference is not None and not urgent and 0 <= time - self.scanned_at < stretch * INTERVAL:
            return None
        self.scanned_at = time
        height, width = image.shape[:2]
        cell = max(height, width) / CELLS
        down, across = cell_grid((height, width))
        cells = cv2.resize(cv2.resize(image, (4 * across, 4 * down)), (across, down), interpolation=cv2.INTER_AREA)
        if self.reference is None or not 0 <= time - self.whole_at < stretch * WHOLE_FRAME_INTERVAL:
            self.reference, self.whole_at = cells, time
            return 0, 0, width, height
        changed = cv2.absdiff(cells, self.reference).max(axis=2) > CHANGE
        if not changed.any():
            return None
        self.reference = np.where(changed[..., None], cells, self.reference)
        x, y, columns, rows = cv2.boundingRect(changed.view(np.uint8))
        left, top = max(int((x - MARGIN) * cell), 0), max(int((y - MARGIN) * cell), 0)
        return (
            left,
            top,
            min(int((x + columns + MARGIN) * cell), width),
            min(int((y + rows + MARGIN) * cell), height),
        )


def cell_grid(frame_size: tuple[int, int]) -> tuple[int, int]:
    """The rows and columns of cells in a frame of this height and width."""
    height, width = frame_size
    cell = max(height, width, 1) / CELLS
    return max(round(height / cell), 1), max(round(width / cell), 1)
