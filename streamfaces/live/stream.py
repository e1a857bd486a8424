"""One camera's or file's frames, one at a time. `watch` and `replay` are loops over this."""

import atexit
import math
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from time import monotonic
from typing import Protocol, Self

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.live.engine import Engine, Options
from streamfaces.live.learner import Learner
from streamfaces.live.results import Result
from streamfaces.live.selection import FaceSelector
from streamfaces.live.tracker import Tracker
from streamfaces.model.changes import Change
from streamfaces.model.model import Model
from streamfaces.model.store import ModelStore
from streamfaces.sources import Frame, Source
from streamfaces.sources.arrays import checked_picture
from streamfaces.system.process_settings import single_threaded


class StreamClosedError(StreamfacesError):
    """A frame came after the stream's end."""


class StreamRecorder(Protocol):
    """What a stream needs of a `recording.recorder.Recorder`."""

    def following(self, engine: Engine, name: str, source: Source | None) -> AbstractContextManager[None]: ...

    def step(self, engine: Engine, frame: Frame, changes: Sequence[Change]) -> Result: ...


@dataclass(frozen=True, eq=False)
class StreamState:
    """All that a stream carries from one frame to the next."""

    model: Model
    tracker: Tracker
    selector: FaceSelector
    last_time: float | None


class Stream:
    """Follows and labels the faces in a sequence of frames. `Recognizer.stream` makes one; close it when done.

    Any number can be open on one recognizer, each on any thread. They share its people, and all teach its basis.
    """

    def __init__(
        self,
        name: str,
        store: ModelStore,
        learner: Learner,
        options: Options,
        *,
        autosave: bool = False,
        recorder: StreamRecorder | None = None,
        source: Source | None = None,
    ) -> None:
        self.name = name
        self.closed = False
        self._store = store
        self._learner = learner if options.learn else None
        self._recorder = recorder
        self._lock = threading.RLock()
        self._frames = 0
        self._first_arrival: float | None = None
        self._last_time: float | None = None
        with ExitStack() as stack, single_threaded():
            self.engine = Engine(store.model, options)
            self.engine.observer.warm_up()
            if autosave:
                store.save()
                if options.learn:
                    store.check_writable()
                stack.callback(store.save)
            stack.enter_context(store.following_file(autosave))
            if self._learner:
                stack.enter_context(self._learner.fed_by_a_stream())
            if recorder:
                self._change_log = stack.enter_context(store.logging_changes())
                self.engine.install(self._change_log.take()[0])
                stack.enter_context(recorder.following(self.engine, name, source))
            self._resources = stack.pop_all()
        # Later, when abandoned objects are collected, the threads that closing waits for no longer run.
        atexit.register(self.close)

    def update(self, image: np.ndarray, time: float | None = None) -> Result:
        """Labels the next frame.

        Args:
            image: A uint8 array: (height, width) for grey, (height, width, 3) for BGR or (height, width, 4) for BGRA.
            time: The frame's time in seconds. Given times, the same frames get the same labels on every run, which
                may mean a wait for a learning step. By default it is the time since the first frame, by the clock,
                and nothing is waited for.

        Raises:
            StreamfacesError: For any other image or time, or if the stream is closed.
        """
        image = checked_picture(image)
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise StreamfacesError(f"{time!r} is no time. Pass a number of seconds, or leave it out for now.")
        with self._lock:
            now = monotonic()
            if self._first_arrival is None:
                self._first_arrival = now
            if time is None:
                frame = Frame(image, self._frames, now - self._first_arrival, self.name, arrived=now)
            else:
                frame = Frame(image, self._frames, float(time), self.name)
            return self.step(frame, live=time is None)

    def step(self, frame: Frame, live: bool) -> Result:
        """Labels a frame that comes from a source. A `live` one does not wait for learning."""
        with self._lock, single_threaded():
            if self.closed:
                raise StreamClosedError(f"The stream {self.name} is closed. Open another with `recognizer.stream`.")
            if self._learner:
                self._learner.before_frame(live)
            result = self._label(frame)
            if self._learner:
                seconds = 0.0 if self._last_time is None else max(frame.time - self._last_time, 0.0)
                self._learner.after_frame(
                    self.engine.selector.take_examples(), self.engine.model.settings, seconds, live
                )
            self._frames += 1
            self._last_time = frame.time
            return result

    def state(self) -> StreamState:
        """What a replay must keep in order to come back to this moment."""
        engine = self.engine
        return StreamState(engine.model, deepcopy(engine.tracker), deepcopy(engine.selector), self._last_time)

    def restore(self, state: StreamState) -> None:
        """Goes back to an earlier `state`."""
        self.engine.install(state.model)
        self.engine.tracker, self.engine.selector = deepcopy(state.tracker), deepcopy(state.selector)
        self._last_time = state.last_time

    def close(self) -> None:
        """Learns the faces that are still pending, ends a recording, and saves if `autosave` was asked for."""
        with self._lock:
            self.closed = True
            atexit.unregister(self.close)
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _label(self, frame: Frame) -> Result:
        """Between two frames is the only moment at which the engine's model changes."""
        if self._recorder is None:
            self.engine.install(self._store.model)
            return self.engine.step(frame)
        model, changes = self._change_log.take()
        self.engine.install(model)
        return self._recorder.step(self.engine, frame, changes)
