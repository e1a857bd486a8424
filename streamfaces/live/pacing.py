"""Playing a file by the clock."""

import time

LONGEST_PAUSE = 1.0  # seconds of the source; a recording may skip hours in which nobody came
CATCH_UP = 0.1  # seconds of lateness that later frames make up for


class Pacer:
    def __init__(self) -> None:
        self._due, self._last = 0.0, 0.0

    def wait_for(self, source_time: float, speed: float = 1.0) -> float:
        """The seconds until the frame with this time is due."""
        now, step = time.monotonic(), min(max(source_time - self._last, 0), LONGEST_PAUSE)
        self._due, self._last = max(self._due + step / speed, now - CATCH_UP), source_time
        return max(self._due - now, 0)
