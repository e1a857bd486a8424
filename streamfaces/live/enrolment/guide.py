"""Telling a person at the camera what to do, until there are enough varied views of them."""

STEPS = (
    "Look straight at the camera",
    "Turn your head a little to the left",
    "Turn your head a little to the right",
    "Raise and lower your chin a little",
    "Smile, or say something",
)
STEP_SECONDS = 1.6  # of a good face
PATIENCE = 30.0  # seconds without one
ADVICE = {
    "no face": "Face the camera",
    "several": "Only one person should be near the camera",
    "small": "Come closer",
    "cut off": "Move to the middle of the picture",
    "turned": "Turn back a little",
    "blurred": "Hold still",
    "dark": "Turn on a light",
}


class Guide:
    def __init__(self) -> None:
        self.instruction = STEPS[0]
        self.progress = 0.0  # from 0 to 1
        self.finished = False
        self._last_frame: float | None = None
        self._last_good = 0.0

    def observe(self, time: float, problem: str | None) -> None:
        if self._last_frame is None:
            self._last_frame = self._last_good = time
        if problem is None:
            elapsed = min(time - self._last_frame, 0.5)
            self.progress, self._last_good = (
                min(self.progress + elapsed / (STEP_SECONDS * len(STEPS)), 1),
                time,
            )
            self.instruction = STEPS[min(int(self.progress * len(STEPS)), len(STEPS) - 1)]
        elif time - self._last_good > 0.5:
            self.instruction = next((advice for key, advice in ADVICE.items() if key in problem), problem)
        self._last_frame = time
        self.finished = self.progress >= 1 or time - self._last_good > PATIENCE
