"""The latest events, which each broker, webhook and client of the API reads at its own pace."""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from streamfaces.system.log import log

KEPT_EVENTS = 10_000

type Line = dict[str, Any]  # an event as its JSON object


class EventLog:
    """Adding never waits for a reader. One that falls too far behind loses the oldest events."""

    def __init__(self) -> None:
        self.run = secrets.token_hex(4)  # tells these numbers from those before a restart
        self.count = 0  # events are numbered from 1
        self._kept: deque[Line] = deque(maxlen=KEPT_EVENTS)
        self._wakers: set[Callable[[], object]] = set()
        self._lock = threading.Lock()

    def add(self, line: Line) -> None:
        with self._lock:
            self._kept.append(line)
            self.count += 1
            for wake in self._wakers:
                wake()

    def after(self, number: int) -> tuple[int, Line] | None:
        """The first event after this one that is still kept, with its own number."""
        with self._lock:
            waiting = min(self.count - number, len(self._kept))
            return (self.count - waiting + 1, self._kept[-waiting]) if waiting > 0 else None

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Calls `wake`, which must not block, whenever an event is added."""
        with self._lock:
            self._wakers.add(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakers.remove(wake)

    def reader(self, name: str, start: int = 0) -> Reader:
        return Reader(self, name, start)


class Reader:
    """One receiver's place in the log."""

    def __init__(self, events: EventLog, name: str, start: int) -> None:
        self.done = start  # the number of the last event that was dealt with
        self.current = start  # and of the one that was given last
        self._events, self._name = events, name
        self._losing = False

    @property
    def waiting(self) -> int:
        return self._events.count - self.done

    def __iter__(self) -> Iterator[Line]:
        """The events that wait. One whose loop body raises or breaks is given again the next time."""
        while found := self._events.after(self.done):
            self.current, line = found
            if self.current > self.done + 1 and not self._losing:
                self._losing = True
                log.warning("%s: more than %d events were waiting, so the oldest are lost.", self._name, KEPT_EVENTS)
            yield line
            self.done = self.current
        self._losing = False
