"""The engine with learning beside it.

All that is not decided by the frames themselves is when a learning step is installed and when the model is
edited. A recording that notes those two can be replayed exactly.
"""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from streamfaces.engine.core import Engine, Options
from streamfaces.engine.learning import learn
from streamfaces.model import Model
from streamfaces.results import Result
from streamfaces.sources import Frame

# Blocks start small, so that learning shows soon, and grow, since a step's cost hardly depends on its size.
FIRST_BLOCK, LARGEST_BLOCK = 32, 256
LONGEST_WAIT = 20.0  # seconds of the source that a part of a block waits for the rest
INSTALL_AFTER = 120  # frames, on a file
# With the model and the reservoir, all that the engine carries from frame to frame.
ENGINE_STATE = ("follower",)

log = logging.getLogger("streamfaces")


@dataclass(eq=False)
class Job:
    future: Future[Model]
    frames: int = 0  # labelled since


class Session:
    def __init__(self, model: Model, options: Options) -> None:
        self.engine = Engine(model, options)
        self.job: Job | None = None  # one at most
        self.waiting_since: float | None = None  # the time of the oldest pending face
        self._worker = ThreadPoolExecutor(1, "learning")

    @property
    def model(self) -> Model:
        return self.engine.model

    def state(self, reservoir: bool = True) -> dict[str, Any]:
        """A copy of what the next frames depend on, apart from the model and a learning step in flight."""
        names = (*ENGINE_STATE, "reservoir") if reservoir else ENGINE_STATE
        return deepcopy({name: getattr(self.engine, name) for name in names}) | {"waiting_since": self.waiting_since}

    def restore(self, state: dict[str, Any]) -> None:
        if state.keys() - {"reservoir"} != {*ENGINE_STATE, "waiting_since"}:
            raise ValueError("its parts are others")
        for name, value in deepcopy(state).items():
            setattr(self if name == "waiting_since" else self.engine, name, value)

    def edit(self, model: Model) -> None:
        """Takes a model that was changed from outside."""
        if model.settings != self.model.settings or model.basis is not self.model.basis:
            self.job = None  # it builds on a basis that is gone
        self.engine.install(model)

    def update_due(self, live: bool) -> bool:
        """A live source never waits for learning. A file does, at a fixed frame, to label alike every time."""
        return self.job is not None and (self.job.future.done() if live else self.job.frames >= INSTALL_AFTER)

    def install_update(self) -> bool:
        """Waits for the learning step in flight, and uses its basis with the gallery as it is now. Says if it did."""
        job, self.job = self.job, None
        return job is not None and self._install(job.future.result)

    def _install(self, outcome: Callable[[], Model]) -> bool:
        try:
            learned = outcome().with_gallery(self.model.gallery)
        except Exception as error:  # whatever went wrong, labelling can go on
            log.warning("A learning step failed, so the last good model stays: %s", error)
            return False
        self.engine.install(learned)
        return True

    def step(self, frame: Frame) -> Result:
        result = self.engine.step(frame)
        reservoir = self.engine.reservoir
        if not reservoir.pending:
            self.waiting_since = None
        elif self.waiting_since is None:
            self.waiting_since = frame.time
        if self.job:
            self.job.frames += 1
        elif self.waiting_since is not None:
            full = reservoir.pending >= min(max(FIRST_BLOCK, reservoir.learned), LARGEST_BLOCK)
            if full or frame.time - self.waiting_since >= LONGEST_WAIT:
                self._start_job()
        return result

    def finish(self) -> None:
        """Learns what is left, on this thread, since the worker takes no job once Python is shutting down."""
        self.install_update()
        if self.engine.reservoir.pending:
            self._install(lambda: learn(self.model, self.engine.reservoir.take_lesson()))
        self.close()

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _start_job(self) -> None:
        self.waiting_since = None
        self.job = Job(self._worker.submit(learn, self.model, self.engine.reservoir.take_lesson()))
