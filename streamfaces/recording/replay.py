"""Running a recording through the engine again, with what it knew then or with another model."""

import os
from collections import OrderedDict
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2

from streamfaces.creation import new_model
from streamfaces.engine.core import Options
from streamfaces.engine.session import Job, Session
from streamfaces.errors import StorageError
from streamfaces.model import Model, Progress
from streamfaces.recording.recorder import update_facts
from streamfaces.results import Face, Result
from streamfaces.sources import Frame
from streamfaces.sources.background import read_ahead
from streamfaces.sources.base import log
from streamfaces.sources.recording import AHEAD_FRAMES, frame_at
from streamfaces.storage.arrays import Arrays, within
from streamfaces.storage.exact_model import edited, exact_model, plain_model
from streamfaces.storage.model_file import load_model
from streamfaces.storage.recording import Notes, Recording
from streamfaces.storage.values import value_from
from streamfaces.threads import single_threaded

CHECKPOINT_EVERY = 100  # frames
CHECKPOINTS = 12  # each may hold a reservoir and a basis of its own, some 20 MB
REMEMBERED_FRAMES = 300
UNFIT = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError, cv2.error)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    model: Model
    state: dict[str, Any]
    job: Job | None


class Replay:
    """Frames go by their position in the recording. It changes no file, and serves one thread at a time.

    Without `seeking` it keeps no states to go back to, and so takes less memory.
    """

    def __init__(
        self, path: str | os.PathLike[str], model: Model | str | os.PathLike[str] | None = None, seeking: bool = True
    ) -> None:
        other = model if model is None or isinstance(model, Model) else load_model(Path(model))
        self.recording = Recording(path)
        self.times = self.recording.index["time"]
        self.as_recorded = other is None and self.recording.watched  # with its edits and learning steps
        self.inexact: str | None = None  # why this version cannot take up the recorded state
        self.updates: dict[int, dict[str, Any]] = {}  # how each learning step ended, by position
        try:
            with single_threaded():
                self._session = self._first_session(other)
        except BaseException:
            self.recording.close()
            raise
        self.model = self._session.model  # in force at the latest result
        self._seeking, self._position = seeking, 0
        self._checkpoints = {0: self._checkpoint()}
        self._remembered = OrderedDict[int, tuple[tuple[Face, ...], Model]]()
        self._readers: set[Generator[Any]] = set()

    def __len__(self) -> int:
        return len(self.recording)

    def results(self, start: int = 0, stop: int | None = None, progress: Progress | None = None) -> Generator[Result]:
        """Runs up to `start` silently, from the nearest state that it has kept."""
        position, stop, _ = slice(start, stop).indices(len(self))
        with single_threaded():
            while position < stop:
                if position in self._remembered:
                    (faces, self.model), (frame, _) = self._remembered[position], self._read(position)
                    position += 1
                    yield Result(frame.source, frame.index, frame.time, faces, frame.image)
                    continue
                self._approach(position)
                with closing(self._run(stop)) as run:
                    for at, result in run:
                        if progress:
                            progress(1)
                        if at == position:
                            position, self.model = position + 1, self._session.model
                            yield result

    def close(self) -> None:
        for reader in list(self._readers):
            reader.close()
        self._session.close()
        self.recording.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _first_session(self, other: Model | None) -> Session:
        recording = self.recording
        with recording.checking():
            stored = dict(recording.about["options"] or {})
            options = Options(**{name: stored[name] for name in vars(Options()) if name in stored})
        if not self.as_recorded:
            return Session(other or new_model(), options)
        with recording.checking():
            model = plain_model(recording.start)
        try:
            model = exact_model(recording.start, model)
        except UNFIT as error:
            self._note_inexact(error)
        session = Session(model, options)
        self._restore(session, within(recording.start, "state"))
        del recording.start
        return session

    def _restore(self, session: Session, arrays: Arrays) -> bool:
        try:
            session.restore(value_from(arrays, like={"reservoir": session.engine.reservoir}))
        except UNFIT as error:
            self._note_inexact(error)
            return False
        return True

    def _note_inexact(self, error: Exception) -> None:
        if not self.inexact:
            self.inexact = f"{self.recording.name} holds the state of another version of the engine ({error})"
            log.warning("%s. The replay does without, so its results may differ from the recorded ones.", self.inexact)

    def _run(self, stop: int) -> Generator[tuple[int, Result]]:
        """Goes on from the present position, until `stop` or until another run has moved it."""
        positions = range(self._position, stop)
        reader = read_ahead(((position, *self._read(position)) for position in positions), AHEAD_FRAMES)
        self._readers.add(reader)
        try:
            for position, frame, notes in reader:
                if position != self._position:
                    return
                if self._seeking and position % CHECKPOINT_EVERY == 0 and position not in self._checkpoints:
                    self._add_checkpoint()
                self._position = -1  # a step that is cut short leaves no state to go on from
                result = self._step(position, frame, notes)
                self._position = position + 1
                if self._seeking:
                    self._remembered[position] = result.faces, self._session.model
                    if len(self._remembered) > REMEMBERED_FRAMES:
                        self._remembered.popitem(last=False)
                yield position, result
        finally:
            self._readers.discard(reader)
            reader.close()

    def _read(self, position: int) -> tuple[Frame, Notes]:
        notes = self.recording.notes(position)
        resumes = bool(self.recording.index["skipped"][position]) and not self.as_recorded
        return frame_at(self.recording, position, notes.source, gap=resumes), notes

    def _step(self, position: int, frame: Frame, notes: Notes) -> Result:
        session = self._session
        if not self.as_recorded:
            if session.update_due(live=False):
                session.install_update()
            return session.step(frame)
        try:
            if notes.edit:
                session.edit(edited(session.model, notes.edit))
            if notes.update:
                if not notes.update["installed"]:
                    session.job = None
                self.updates[position] = update_facts(session.install_update(), session.model)
            if notes.state and not self._restore(session, notes.state):
                frame = replace(frame, gap=True)
            return session.step(frame)
        except UNFIT as error:
            raise StorageError(
                f"{self.recording.name} cannot be rerun at frame {frame.index} by this version ({error}). It was made "
                f"by {self.recording.about.get('made_by')}. Use that, or replay it with --recorded or --model."
            ) from error

    def _approach(self, position: int) -> None:
        nearest = max(at for at in self._checkpoints if at <= position)
        if not nearest <= self._position <= position:
            checkpoint, session = self._checkpoints[nearest], self._session
            session.engine.install(checkpoint.model)
            session.restore(checkpoint.state)
            session.job, self._position = checkpoint.job and replace(checkpoint.job), nearest

    def _checkpoint(self) -> Checkpoint:
        session = self._session
        return Checkpoint(session.model, session.state(), session.job and replace(session.job))

    def _add_checkpoint(self) -> None:
        """They are thinned so as to lie densely nearby and ever more sparsely further away."""
        here = self._position
        self._checkpoints[here] = self._checkpoint()
        if len(self._checkpoints) > CHECKPOINTS:
            places = sorted(self._checkpoints)
            losses = {
                at: (after - before) / abs(at - here) ** 0.5
                for before, at, after in zip(places, places[1:], places[2:], strict=False)
                if at != here
            }
            del self._checkpoints[min(losses, key=losses.__getitem__)]
