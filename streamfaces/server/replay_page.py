"""The page of `replay`: pause, step, seek and explain. It has no action that edits."""

import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.live.pacing import Pacer
from streamfaces.live.results import Result
from streamfaces.recording.explain import explanation
from streamfaces.recording.replay import Replay
from streamfaces.server.state import PageState, Snapshot

# The frames just before the one shown say who is present, and can still be explained after a late click.
KEPT_SNAPSHOTS = 45
POLL_SECONDS = 0.25  # Windows lets Ctrl-C through only between waits


class ReplayPage(PageState):
    def __init__(self, replay: Replay, speed: float, start: int, stop: int) -> None:
        if start >= stop:
            raise StreamfacesError("There is no frame to show. Choose a range inside the recording.")
        super().__init__(replay.model)
        self.actions = {action.__name__: action for action in (self.play, self.pause, self.seek, self.step)}
        self.pictures["explanation"] = self.explanation
        self._replay, self._speed, self._start, self._stop = replay, speed, start, stop
        self._times = float(replay.times[start]), float(replay.times[stop - 1])
        self._kept: deque[Snapshot] = deque(maxlen=KEPT_SNAPSHOTS)
        self._results: Iterator[Result] = iter(())
        self._asked = threading.Condition()
        self._wanted, self._playing = start, False
        self._touched = False

    def play(self) -> None:
        with self._asked:
            self._want(self._start if self._wanted == self._stop - 1 else self._wanted, playing=True)

    def pause(self) -> None:
        with self._asked:
            self._want(self._wanted, playing=False)

    def seek(self, position: int) -> None:
        with self._asked:
            self._want(position, self._playing)

    def step(self, frames: int) -> None:
        with self._asked:
            self._want(self._wanted + frames, playing=False)

    def run(self) -> None:
        """Shows what is asked for, until interrupted."""
        pacer = Pacer()
        while True:
            wanted = self._wanted
            if self.snapshot is None or self.snapshot.position != wanted:
                self._go_to(wanted)
            upcoming = self._snapshot_at(wanted + 1) if self._playing else None
            with self._asked:
                if self._wanted != wanted:
                    continue
                asked = self._asked.wait(
                    pacer.wait_for(upcoming.result.time, self._speed) if upcoming else POLL_SECONDS
                )
                if upcoming and self._playing and not asked:
                    self._want(wanted + 1, playing=True)

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        if not self._touched:
            self.play()  # not before a browser is there to see the beginning
        place = {"start": self._start, "stop": self._stop, "wanted": self._wanted, "times": self._times}
        seeking = abs(self._wanted - snapshot.position) > 1
        return super().state(snapshot) | place | {"mode": "replay", "playing": self._playing, "seeking": seeking}

    def explanation(self, position: int, track: int) -> np.ndarray:
        for snapshot in list(self._kept):
            for face in snapshot.result.faces:
                if (snapshot.position, face.track) == (position, track):
                    return explanation(snapshot.model, snapshot.result, face)
        raise StreamfacesError("That face is not in the frame that is shown. Click it again.")

    def _want(self, position: int, playing: bool) -> None:
        self._wanted = min(max(position, self._start), self._stop - 1)
        self._playing, self._touched = playing and self._wanted < self._stop - 1, True
        self._asked.notify()

    def _go_to(self, position: int) -> None:
        snapshot = self._snapshot_at(position)
        if self.snapshot is None or position != self.snapshot.position + 1:
            self.restart_visits([earlier.result for earlier in self._kept if earlier.position < position])
        self.show(snapshot)

    def _snapshot_at(self, position: int) -> Snapshot:
        kept = self._kept
        if kept and kept[0].position <= position < kept[-1].position + KEPT_SNAPSHOTS - 1:
            following = kept[-1].position + 1
        else:
            kept.clear()
            following = max(position - KEPT_SNAPSHOTS + 2, self._start)
            self._results = self._replay.results(following, self._stop)
        for place in range(following, position + 1):
            result = next(self._results)
            kept.append(Snapshot(place, result, self._replay.model))
        return kept[position - kept[0].position]
