"""Letting a camera rest while its scene is empty and still, so that it costs little more than its decoding."""

import cv2
import numpy as np

from streamfaces.live.scheduler import CHANGE, INTERVAL, WHOLE_FRAME_INTERVAL, cell_grid

# The engine goes by the colour that has changed most, and brightness alone shows less of that.
FAINTEST_CHANGE = CHANGE * 2 // 3
COMPARE_EVERY = 0.11  # seconds
LONGEST_REST = 20.0  # seconds, in case a face has come without a change that counts
SAMPLES = 4  # pixels along each side of a cell


class Rest:
    """Chooses the frames that the engine gets. It runs on the receiving thread, before a frame is converted."""

    def __init__(self) -> None:
        self.awake_until = 0.0  # up to this time of the monotonic clock, every frame is wanted
        self.frames = 0  # that were not wanted
        self._reference: np.ndarray = np.empty(0, np.uint8)  # the cells of the last frame that was wanted for a change
        self._compared_at = self._looked_at = self._next_look = 0.0

    def wants(self, picture: np.ndarray, time: float) -> bool:
        wanted = time < self.awake_until or self._is_worth_a_look(picture, time)
        self.frames += not wanted
        return wanted

    def _is_worth_a_look(self, picture: np.ndarray, time: float) -> bool:
        # After a look, the engine would not search again so soon.
        if time - self._looked_at < INTERVAL or time - self._compared_at < COMPARE_EVERY:
            return False
        self._compared_at = time
        down, across = cell_grid(picture.shape[:2])
        samples = cv2.resize(picture, (SAMPLES * across, SAMPLES * down))
        cells = cv2.resize(samples, (across, down), interpolation=cv2.INTER_AREA)
        if cells.shape != self._reference.shape or cv2.norm(cells, self._reference, cv2.NORM_INF) > FAINTEST_CHANGE:
            # Once the scene has settled, the engine's thorough search finds what its quick one has missed.
            self._reference, self._next_look = cells, time + WHOLE_FRAME_INTERVAL
        elif time >= self._next_look:
            self._next_look = time + LONGEST_REST
        else:
            return False
        self._looked_at = time
        return True
