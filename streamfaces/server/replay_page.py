"""The page of `replay`: pause, step, seek and explain. It has no action that edits."""

import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from streamfaces.errors import DamagedFileError, StreamfacesError
from streamfaces.faces.crops import decode_crops
from streamfaces.live.pacing import Pacer
from streamfaces.live.results import Result
from streamfaces.recording.decision import decision_about
from streamfaces.recording.differences import changed_names, difference
from streamfaces.recording.replay import Replay
from streamfaces.recording.rotation import next_part
from streamfaces.server.pictures import inline
from streamfaces.server.state import PageState, Snapshot, listed_visits
from streamfaces.server.timeline import Timeline
from streamfaces.system.clock import clock_text
from streamfaces.system.files import printable
from streamfaces.system.process_settings import single_threaded

POLL_SECONDS = 0.25  # Windows lets Ctrl-C through only between waits


@dataclass(frozen=True, eq=False)
class Rerun(Snapshot):
    changed_names: list[tuple[str, str]]  # each as recorded, and as it is now


class ReplayPage(PageState):
    """`other_model` names the model that the replay uses in place of the recorded one."""

    def __init__(self, replay: Replay, speed: float, start: int, stop: int, other_model: str | None = None) -> None:
        if start >= stop:
            raise StreamfacesError("There is no frame to show. Choose a range inside the recording.")
        super().__init__(replay.model)
        actions = (self.toggle, self.seek, self.step, self.explain)
        self.actions = {action.__name__: action for action in actions}
        self.pictures = {"portrait": self.portrait}
        self._replay, self._speed, self._start, self._stop = replay, speed, start, stop
        self._other_model = other_model
        self._timeline = Timeline(replay.recording)
        self._first_difference: tuple[int, str] | None = None  # its position, and what it is
        self._damage: str | None = None
        self._ending: str | None = None  # why nothing follows the last frame
        self._kept: deque[Rerun] = deque(maxlen=2)  # the frame that is shown, and the one that is due next
        self._results: Iterator[Result] = iter(())
        self._next_result = -1  # the position that `_results` gives next
        self._asked = threading.Condition()
        self._wanted, self._playing = start, False
        self._touched = False

    def toggle(self) -> None:
        """Plays or pauses. At the end, it plays from the start."""
        with self._asked:
            again = not self._playing and self._wanted == self._stop - 1
            self._want(self._start if again else self._wanted, playing=not self._playing)

    def seek(self, position: int, play: bool) -> None:
        with self._asked:
            self._want(position, play)

    def step(self, frames: int) -> None:
        with self._asked:
            self._want(self._wanted + frames, playing=False)

    def explain(self, position: int, track: int) -> dict[str, Any]:
        """How a face of the frame that is shown was decided."""
        if (shown := self.snapshot) and shown.position == position:
            for face in shown.result.faces:
                if face.track == track:
                    return msgspec.to_builtins(decision_about(shown.model, shown.result, face), enc_hook=inline)
        raise StreamfacesError("That face is not in the frame that is shown. Click it again.")

    def portrait(self, visit: int) -> np.ndarray | None:
        picture = self._timeline.portraits.get(visit)
        return decode_crops([picture])[0] if picture else None

    def run(self) -> None:
        """Shows what is asked for, until interrupted."""
        pacer = Pacer()
        with single_threaded():
            while True:
                try:
                    self._show_wanted(pacer)
                except DamagedFileError as error:
                    # Each decision rests on all before it, so nothing after a damaged frame can be run.
                    if not self._start < self._next_result < self._stop:
                        raise
                    with self._asked:
                        self._stop, self._damage, self._next_result = self._next_result, str(error), -1
                        self._want(self._wanted, self._playing)

    def state(self, snapshot: Snapshot) -> dict[str, Any]:
        if not self._touched:
            self.toggle()  # not before a browser is there to see the beginning
        recording, position, wanted = self._replay.recording, snapshot.position, self._wanted
        state = super().state(snapshot) | listed_visits(*self._timeline[position], snapshot.model.gallery)
        return state | {
            "mode": "replay",
            "recording": printable(recording.path.name),
            "clock": clock_text(recording.index["clock"][position]),
            "now": snapshot.result.time,
            "start": self._start,
            "stop": self._stop,
            "last_time": float(self._replay.times[self._stop - 1]),
            "marks": self._timeline.marks(self._start, self._stop),
            "wanted": wanted,
            "playing": self._playing,
            "frames_to_run": max(wanted - len(self._timeline), 0),
            "ending": self._ending if position == self._stop - 1 else None,
            "caution": self._caution(position),
            "changed_names": snapshot.changed_names if isinstance(snapshot, Rerun) else [],
        }

    def _caution(self, position: int) -> str | None:
        """Why the names may not be those that were given when the frames were recorded."""
        if self._other_model:
            instead = ", not from the recorded run" if self._replay.recording.watched else ""
            return f"These names come from {self._other_model}{instead}."
        if not self._replay.recording.watched:
            return "This recording holds no model, so every face is unknown. Replay it with --model for names."
        if self._first_difference and self._first_difference[0] <= position:
            reason = self._replay.inexact or "A rerun is exact only with the same libraries and kind of processor"
            return f"This rerun differs from the recorded run. {self._first_difference[1]}. {reason}."
        return None

    def _want(self, position: int, playing: bool) -> None:
        self._wanted = min(max(position, self._start), self._stop - 1)
        self._playing, self._touched = playing and self._wanted < self._stop - 1, True
        self._asked.notify()

    def _show_wanted(self, pacer: Pacer) -> None:
        """One round: shows the wanted frame, and waits until the next is due or something else is asked for."""
        wanted = self._wanted
        if wanted == self._stop - 1:
            self._ending = self._why_it_ends()
        if self.snapshot is None or self.snapshot.position != wanted:
            if (snapshot := self._rerun_of(wanted)) is None:
                return
            self.show(snapshot)
        upcoming = self._rerun_of(wanted + 1) if self._playing and wanted + 1 < self._stop else None
        with self._asked:
            if self._wanted != wanted or (self._playing and not upcoming):
                return
            asked = self._asked.wait(pacer.wait_for(upcoming.result.time, self._speed) if upcoming else POLL_SECONDS)
            if upcoming and self._playing and not asked:
                self._want(wanted + 1, playing=True)

    def _rerun_of(self, position: int) -> Rerun | None:
        """None if an earlier frame is asked for while the frames before this one are still being run."""
        if kept := next((rerun for rerun in self._kept if rerun.position == position), None):
            return kept
        first = min(position, len(self._timeline))
        if first != self._next_result:
            self._results, self._next_result = self._replay.results(first, self._stop), first
        for place in range(first, position + 1):
            if place > self._wanted + 1:
                return None
            result = next(self._results)
            self._next_result += 1
            if place == len(self._timeline):
                self._note(place, result)
        recorded = self._replay.recording.notes(position).faces
        changes = [] if recorded is None else changed_names(recorded, result)
        self._kept.append(Rerun(position, result, self._replay.model, changes))
        return self._kept[-1]

    def _note(self, position: int, result: Result) -> None:
        """For a frame that is run for the first time."""
        replay = self._replay
        self._timeline.add(result, replay.model)
        if replay.as_recorded and not self._first_difference and (cause := difference(replay, position, result)):
            self._first_difference = position, f"In frame {result.frame}, {cause}"

    def _why_it_ends(self) -> str:
        recording = self._replay.recording
        if self._damage:
            return f"Playing ends here. {self._damage}"
        if self._stop < len(recording):
            return "The range that was chosen with --to ends here. The recording goes on."
        if recording.has_grown():
            return "More has been recorded since this replay began. Run `streamfaces replay` again to see it."
        if following := next_part(recording):
            return f"This file ends here. The series goes on in {printable(following.name)}."
        return "The recording ends here."
