"""The one learner of a model. Every stream hands it faces, and it turns them into learning steps in the background."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import replace
from dataclasses import dataclass, field

import numpy as np

from streamfaces.live.selection import Example
from streamfaces.model.learning import TrainingBatch, learn
from streamfaces.model.model import Model
from streamfaces.model.settings import Settings
from streamfaces.model.store import ModelStore
from streamfaces.system.background import start_thread, wait_for
from streamfaces.system.log import log
from streamfaces.system.process_settings import returning_freed_memory, single_threaded

# Batches start small, so that learning shows soon, and grow, since a step's cost hardly depends on its size.
FIRST_BATCH, LARGEST_BATCH = 32, 256
MOST_PENDING = 1024  # faces; past this a live stream's are dropped, and any other waits for the learner
LONGEST_WAIT = 20.0  # seconds of the source that a part of a batch waits for the rest
INSTALL_AFTER = 120  # frames of streams that are not live


@dataclass(frozen=True)
class LearningBuffer:
    """The faces that wait for the next learning step."""

    settings: Settings | None = None  # of the model that described them
    pending: tuple[Example, ...] = ()
    waited: float = 0.0  # seconds since the oldest came
    faces_taken: int = 0  # into earlier batches

    @property
    def due(self) -> bool:
        full = len(self.pending) >= min(max(FIRST_BATCH, self.faces_taken), LARGEST_BATCH)
        return full or self.waited >= LONGEST_WAIT


@dataclass(eq=False)
class Job:
    """A learning step in flight."""

    settings: Settings | None
    batch: TrainingBatch
    frames: int = 0  # labelled since it began
    cancelled: bool = False
    may_install: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None


@dataclass(frozen=True)
class LearnerState:
    buffer: LearningBuffer = field(default_factory=LearningBuffer)
    job: Job | None = None


class Learner:
    """A live stream never waits for it. Any other does, at a fixed frame, so as to get the same labels every time."""

    def __init__(self, store: ModelStore) -> None:
        self._store = store
        self._buffer = LearningBuffer()
        self._job: Job | None = None  # one at most
        self._streams = 0
        self._lock = threading.RLock()

    @contextmanager
    def fed_by_a_stream(self) -> Iterator[None]:
        """At the end of the block, all that is pending is learned."""
        with self._lock:
            self._streams += 1
        try:
            yield
        finally:
            self._finish()

    def before_frame(self, live: bool) -> None:
        """Lets a finished learning step into the model, if it is time."""
        if (job := self._job) is None:
            return
        if live:
            job.may_install.set()
        elif job.frames >= INSTALL_AFTER or len(self._buffer.pending) >= MOST_PENDING:
            self._await(job)

    def after_frame(self, examples: Sequence[Example], settings: Settings, seconds: float, live: bool) -> None:
        """Takes a frame's faces, described under `settings`. It came `seconds` after its stream's last frame."""
        with self._lock:
            buffer = self._buffer
            if settings != buffer.settings:
                if settings != self._store.model.settings:
                    return  # the model was rebuilt during the frame
                buffer = LearningBuffer(settings)
            if buffer.pending:
                # Streams run side by side, so each one's time stands for its share only.
                buffer = replace(buffer, waited=buffer.waited + seconds / self._streams)
            if examples and not (live and len(buffer.pending) >= MOST_PENDING):
                buffer = replace(buffer, pending=(*buffer.pending, *examples))
            self._buffer = buffer
            if self._job:
                self._job.frames += 1
            elif buffer.due:
                self._start(self._take_pending())

    def state(self) -> LearnerState:
        """What a replay must keep in order to come back to this moment."""
        with self._lock:
            return LearnerState(self._buffer, self._job and replace(self._job))

    def restore(self, state: LearnerState) -> None:
        """Drops what is pending or in flight, and goes on from `state`."""
        with self._lock:
            if self._job:
                self._job.cancelled = True
                self._job.may_install.set()
            self._buffer, self._job = state.buffer, None
            if state.job:
                self._start(Job(state.job.settings, state.job.batch, state.job.frames))

    def _take_pending(self) -> Job:
        buffer = self._buffer
        rows, weights = zip(*buffer.pending, strict=True)
        self._buffer = LearningBuffer(buffer.settings, faces_taken=buffer.faces_taken + len(rows))
        return Job(buffer.settings, TrainingBatch(np.array(rows), np.array(weights, np.float32)))

    def _start(self, job: Job) -> None:
        job.thread = start_thread("learning", lambda: self._run(job), job.may_install.set)
        self._job = job

    def _await(self, job: Job) -> None:
        assert job.thread
        job.may_install.set()
        wait_for(job.thread)

    def _finish(self) -> None:
        if job := self._job:
            self._await(job)
        with self._lock:
            self._streams -= 1
            last_job = self._take_pending() if self._buffer.pending else None
        if last_job:
            last_job.may_install.set()
            self._run(last_job)  # on this thread, since no other can be started once the program is ending
        if not self._streams:
            self.restore(LearnerState())
            self._store.edit(_without_recent_rows)

    def _run(self, job: Job) -> None:
        try:
            self._learn(job)
        except Exception as error:  # whatever went wrong, labelling can go on
            log.warning("A learning step failed, so the last good model stays: %s", error)
        job.may_install.wait()
        with self._lock:
            if self._job is job:
                self._job = None

    def _learn(self, job: Job) -> None:
        """The step is worked out beforehand, and again if the model has been edited meanwhile."""
        before = self._store.model
        if before.settings != job.settings:
            return
        with single_threaded(), returning_freed_memory():
            after = learn(before, job.batch)

        def install(model: Model) -> Model:
            if job.cancelled or model.settings != job.settings:
                return model
            return after if model is before else learn(model, job.batch)

        job.may_install.wait()
        self._store.edit(install, batch=job.batch)


def _without_recent_rows(model: Model) -> Model:
    return replace(model, basis=replace(model.basis, recent=None)) if model.basis.recent else model
