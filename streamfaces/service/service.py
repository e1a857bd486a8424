"""Several cameras on one model. Each has its own thread, so none waits for another."""

import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import ExitStack, closing
from itertools import count, repeat
from typing import Any, Self

from streamfaces.history import History
from streamfaces.history.visit_log import VisitLog
from streamfaces.live.observation import Observer
from streamfaces.live.visits import Event, Visits
from streamfaces.live.visits.following import TICK
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.opener import open_source
from streamfaces.recognizer import Recognizer
from streamfaces.recording.recorder import Recorder
from streamfaces.service.camera import Camera
from streamfaces.service.events import EventLog, Line
from streamfaces.sources.opening import open_camera_or_stream
from streamfaces.system.background import start_thread
from streamfaces.system.clock import clock_text
from streamfaces.system.process_settings import returning_freed_memory, trim_heap

type Listener = Callable[[Camera, Event, Line], object]

STARTING_TICKS = 32  # in which the cameras connect and search their first frames
TICKS_A_TRIM = 12  # freed pages are slow to get again, so more often would cost time


class Service:
    """Add cameras and listeners, and then `run`. Leaving its `with` block closes the sources and the history.

    Args:
        recognizer: Its model is saved every minute and at the end.
        thorough: As for `Visits`.
        wrong_names: The share of strangers that may get a name.
        **options: As for `Recognizer.watch`.
    """

    def __init__(
        self, recognizer: Recognizer, *, thorough: bool = True, wrong_names: float = DEFAULT_WRONG_NAMES, **options: Any
    ) -> None:
        self.recognizer, self.wrong_names = recognizer, wrong_names
        self.cameras: list[Camera] = []
        self.events = EventLog()
        # They hear of each visit's begin and end on its camera's thread, one event at a time, before `events` does.
        self.listeners: list[Listener] = []
        self.history: History | None = None
        self.stopped = False
        self._thorough, self._options = thorough, options
        self._visit_numbers = count(1)
        self._told_online: dict[Camera, bool | None] = {}
        self._resources = ExitStack()
        self._lock, self._loading = threading.Lock(), threading.Lock()

    def add_camera(
        self,
        spec: int | str,
        *,
        name: str | None = None,
        patient: bool = False,
        follow_links: bool = False,
        recorder: Recorder | None = None,
    ) -> Camera:
        """Opens a source. If it is down, a `patient` camera keeps trying, and any other raises."""
        source = open_camera_or_stream(spec, True, name, patient) or open_source(spec, follow_links=follow_links)
        self._resources.enter_context(source)
        name, taken = name or source.name, {camera.name for camera in self.cameras}
        if name in taken:  # addresses may differ only in what is hidden of them
            name = f"{name} ({len(self.cameras) + 1})"
        visits = Visits(lambda event: self._tell(camera, event), thorough=self._thorough, numbers=self._visit_numbers)
        camera: Camera = Camera(name, source, visits, recorder)
        self.cameras.append(camera)
        return camera

    def keep_history(self, keep: float | None) -> None:
        """Stores the visits beside the model. For `keep`, see `VisitLog`."""
        store = self.recognizer.store
        visit_log = self._resources.enter_context(VisitLog(store, keep))
        assert store.file
        # A connection of its own, so that the page and the API need not wait while a visit is being stored.
        self.history = self._resources.enter_context(History(store.file.path))
        self.listeners.append(lambda camera, event, line: visit_log.listener(camera.name)(event))

    def run(self, tick: Callable[[], object] = lambda: None) -> None:
        """Until every source has ended, `stop` is called, or a camera fails. `tick` is called meanwhile."""
        runs = [self._started(camera) for camera in self.cameras]
        try:
            with closing(_keeping_memory_down()) as chores:
                while runs := _still_running(runs):
                    for camera in self.cameras:
                        self._tell_connection(camera)
                        camera.tick()
                    if len(runs) > 1:
                        next(chores)
                    tick()
        except Exception:
            self.stop()
            wait(runs)  # so that the other cameras' visits and files end in order
            raise

    def stop(self) -> None:
        """Takes no lock, so a signal handler may call it."""
        self.stopped = True
        for camera in self.cameras:
            camera.source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._resources.close()

    def _started(self, camera: Camera) -> Future[None]:
        outcome = Future[None]()

        def run() -> None:
            try:
                with self._loading:  # side by side, each camera would load its own copy of the network
                    Observer(self.recognizer.model, self._options.get("cropped")).warm_up()
                results = self.recognizer.watch(
                    camera.source, wrong_names=self.wrong_names, autosave=True, record=camera.recorder, **self._options
                )
                camera.run(results, self.recognizer)
                outcome.set_result(None)
            except BaseException as error:
                outcome.set_exception(error)

        start_thread("camera", run, self.stop)
        return outcome

    def _tell(self, camera: Camera, event: Event) -> None:
        self._tell_connection(camera)  # so that no visit begins at a camera that was last said to be offline
        line = event.to_dict() | {"camera": camera.name}
        with self._lock:
            for listener in self.listeners:
                listener(camera, event, line)
            self.events.add(line)

    def _tell_connection(self, camera: Camera) -> None:
        with self._lock:
            if camera.source.live and (online := camera.online) != self._told_online.get(camera):
                self._told_online[camera] = online
                kind = "online" if online else "offline"
                self.events.add({"event": kind, "camera": camera.name, "clock": clock_text(time.time())})


def _keeping_memory_down() -> Generator[None]:
    """Takes a step each tick. Threads that all pass large pictures would leave hundreds of megabytes of holes."""
    with returning_freed_memory():  # each camera's first frame is searched at full size
        yield from repeat(None, STARTING_TICKS)
    while True:
        yield from repeat(None, TICKS_A_TRIM)
        trim_heap()


def _still_running(runs: list[Future[None]]) -> list[Future[None]]:
    """Waits for a tick, and raises what any of them has raised."""
    ended, running = wait(runs, TICK, FIRST_EXCEPTION)
    for run in ended:
        run.result()
    return list(running)
