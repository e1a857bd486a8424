"""Running a recording through a stream again, with what it knew then or with another model."""

import os
from collections import OrderedDict
from collections.abc import Generator
from contextlib import closing
from copy import replace
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from streamfaces.live.engine import RULES_VERSION, Options
from streamfaces.live.learner import Learner, LearnerState
from streamfaces.live.observation import Observer
from streamfaces.live.results import Face, Result
from streamfaces.live.stream import Stream, StreamState
from streamfaces.live.tracker import Tracker
from streamfaces.model.changes import LearningStep, applied
from streamfaces.model.creation import new_model
from streamfaces.model.model import Model
from streamfaces.model.storage.file import load_model
from streamfaces.model.store import ModelStore
from streamfaces.recording.codec import decode_change, decode_running_model, decode_tracker
from streamfaces.recording.layout import LearningRecord
from streamfaces.recording.reader import Notes, Recording
from streamfaces.recording.source import AHEAD_FRAMES, frame_at
from streamfaces.sources import Frame
from streamfaces.system.arrays import Arrays, within
from streamfaces.system.background import read_ahead
from streamfaces.system.log import log
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Progress

BOOKMARK_EVERY = 100  # frames
BOOKMARKS = 12  # each may hold a basis of its own, some 20 MB
REMEMBERED_FRAMES = 300


@dataclass(frozen=True, eq=False)
class Bookmark:
    """A moment that a replay can go back to."""

    stream: StreamState
    learner: LearnerState


class Replay:
    """Frames go by their position in the recording. It changes no file, and serves one thread at a time.

    Args:
        path: The recording.
        model: A model, or the path of one, to use in place of the recorded model and its changes.
        seeking: Whether to keep states to go back to. Without them it takes less memory.
    """

    def __init__(
        self, path: str | os.PathLike[str], model: Model | str | os.PathLike[str] | None = None, seeking: bool = True
    ) -> None:
        other = model if model is None or isinstance(model, Model) else load_model(Path(model))
        self.recording = Recording(path)
        self.times = self.recording.index["time"]
        self.as_recorded = other is None and self.recording.watched  # with its edits and learning steps
        self.inexact: str | None = None  # why the results may differ from the recorded ones
        self.learned: dict[int, list[LearningRecord]] = {}  # how each recorded learning step ended here, by position
        try:
            self._open_stream(other)
        except BaseException:
            self.recording.close()
            raise
        self.model = self._store.model  # in force at the latest result
        self._seeking, self._position = seeking, 0
        self._bookmarks = {0: self._bookmark()}
        self._remembered = OrderedDict[int, tuple[tuple[Face, ...], Model]]()
        self._readers: set[Generator[Any]] = set()

    def __len__(self) -> int:
        return len(self.recording)

    def results(self, start: int = 0, stop: int | None = None, progress: Progress | None = None) -> Generator[Result]:
        """The results of the frames from position `start` up to `stop`, by default the end.

        The frames before `start` are run silently, from the nearest state that was kept. `progress` is called with 1
        for each frame that is run.
        """
        position, stop, _ = slice(start, stop).indices(len(self))
        while position < stop:
            if position in self._remembered:
                faces, self.model = self._remembered[position]
                frame, _ = self._read(position)
                position += 1
                yield Result(frame.source, frame.index, frame.time, faces, frame.image)
                continue
            self._approach(position)
            with closing(self._run(stop)) as run:
                for at, result in run:
                    if progress:
                        progress(1)
                    if at == position:
                        self.model = self._stream.engine.model
                        position += 1
                        yield result

    def close(self) -> None:
        for reader in list(self._readers):
            reader.close()
        self._learner.restore(LearnerState())  # or closing the stream would learn what nobody will see
        self._stream.close()
        self.recording.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_stream(self, other: Model | None) -> None:
        recording, stored = self.recording, self.recording.about.options
        options = Options(stored.learn, stored.cropped, stored.wrong_names) if stored else Options()
        tracker = Tracker()
        if self.as_recorded:
            start = recording.start()
            with recording.checking():
                model = decode_running_model(start)
            tracker = self._tracker_from(within(start, "tracker"), model, None) or tracker
            if recording.has_learning_steps:
                options = replace(options, learn=False)  # the recorded steps take the place of its own
            self._check_rules()
        else:
            model = other or new_model()
        self._store = ModelStore(model)
        self._learner = Learner(self._store)
        self._stream = Stream(recording.about.source, self._store, self._learner, options)
        self._stream.engine.tracker = tracker

    def _check_rules(self) -> None:
        about = self.recording.about
        if about.rules != RULES_VERSION:
            self.inexact = (
                f"{self.recording.name} was recorded by another version ({about.made_by.partition(',')[0]}), "
                "which decided by other rules"
            )
            log.warning(
                "%s. The replay may be inexact; `replay --recorded` gives the results as they were.", self.inexact
            )

    def _tracker_from(self, arrays: Arrays, model: Model, position: int | None) -> Tracker | None:
        if not arrays:
            return None
        with self.recording.checking(position), single_threaded():
            return decode_tracker(arrays, Observer(model, None))

    def _run(self, stop: int) -> Generator[tuple[int, Result]]:
        """Goes on from the present position, until `stop` or until another run has moved it."""
        positions = range(self._position, stop)
        reader = read_ahead(((position, *self._read(position)) for position in positions), AHEAD_FRAMES)
        self._readers.add(reader)
        try:
            for position, frame, notes in reader:
                if position != self._position:
                    return
                if self._seeking and position % BOOKMARK_EVERY == 0 and position not in self._bookmarks:
                    self._add_bookmark()
                self._position = -1  # a step that is cut short leaves no state to go on from
                result = self._step(position, frame, notes)
                self._position = position + 1
                if self._seeking:
                    self._remembered[position] = result.faces, self._stream.engine.model
                    if len(self._remembered) > REMEMBERED_FRAMES:
                        self._remembered.popitem(last=False)
                yield position, result
        finally:
            self._readers.discard(reader)
            reader.close()

    def _read(self, position: int) -> tuple[Frame, Notes]:
        notes = self.recording.notes(position)
        # After frames that were left out, tracks go on only if the recorded ones can be taken up.
        resumes = bool(self.recording.index["skipped"][position]) and not (self.as_recorded and notes.tracker)
        return frame_at(self.recording, position, notes.source, gap=resumes), notes

    def _step(self, position: int, frame: Frame, notes: Notes) -> Result:
        if self.as_recorded:
            if notes.changes:
                self._apply_changes(position, notes)
            if tracker := self._tracker_from(notes.tracker, self._store.model, position):
                self._stream.engine.tracker = tracker
        return self._stream.step(frame, live=False)

    def _apply_changes(self, position: int, notes: Notes) -> None:
        learned = []
        for record, arrays in notes.changes:
            with self.recording.checking(position):
                change = decode_change(record, arrays, self._store.model)
                basis = self._store.edit(partial(applied, change=change)).basis
            if isinstance(change, LearningStep):
                learned.append(LearningRecord(basis.faces_seen, basis.ica_refreshes))
        if learned:
            self.learned[position] = learned

    def _approach(self, position: int) -> None:
        nearest = max(at for at in self._bookmarks if at <= position)
        if not nearest <= self._position <= position:
            bookmark = self._bookmarks[nearest]
            self._store.edit(lambda _: bookmark.stream.model)
            self._stream.restore(bookmark.stream)
            self._learner.restore(bookmark.learner)
            self._position = nearest

    def _bookmark(self) -> Bookmark:
        return Bookmark(self._stream.state(), self._learner.state())

    def _add_bookmark(self) -> None:
        """If there are too many, one goes, so that they lie densely near this position and sparsely far from it."""
        here = self._position
        self._bookmarks[here] = self._bookmark()
        if len(self._bookmarks) > BOOKMARKS:
            places = sorted(self._bookmarks)
            losses = {
                at: (after - before) / abs(at - here) ** 0.5
                for before, at, after in zip(places, places[1:], places[2:], strict=False)
                if at != here
            }
            del self._bookmarks[min(losses, key=losses.__getitem__)]
