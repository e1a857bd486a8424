"""Taking the events to a receiver that may be away, without any camera waiting for it."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from streamfaces.service.events import EventLog
from streamfaces.sources.connection import cause_of
from streamfaces.system.log import log

FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.25, 5.0
FAREWELL_SECONDS = 4.0  # for the last events, when the service ends


class Undelivered(Exception):
    """The receiver is not taking events. The message says why, and holds no secret."""


class Courier(ABC):
    """Has a thread of its own, on which it tries for as long as the service runs."""

    def __init__(self, name: str, events: EventLog) -> None:
        self.name, self.reader = name, events.reader(name)
        self.woken = threading.Event()  # by each new event, and at the end
        self.closing = threading.Event()
        self._events = events
        self._problem: str | None = None
        self._delay = FIRST_RETRY_SECONDS

    @abstractmethod
    def deliver(self) -> None:
        """Sends the events of `reader` as they come, until `closing`. Raises if the receiver fails."""

    def succeeded(self) -> None:
        if self._problem:
            log.warning("%s: reached again.", self.name)
        self._problem, self._delay = None, FIRST_RETRY_SECONDS

    def run(self) -> None:
        with self._events.waking(self.woken.set):
            while True:
                is_last_try = self.closing.is_set()
                try:
                    return self.deliver()
                except Exception as error:  # a library's own message may quote the address, which holds secrets
                    problem = str(error) if isinstance(error, Undelivered) else cause_of(error)
                if is_last_try:
                    return None
                if problem != self._problem:
                    log.warning("%s: %s. Its events are kept while it is tried again.", self.name, problem)
                self.closing.wait(self._delay)
                self._problem, self._delay = problem, min(2 * self._delay, LAST_RETRY_SECONDS)

    def rounds(self, seconds: float | None = None) -> Iterator[None]:
        """Once now, and again whenever it is woken or so many seconds have passed. The last is after `closing`."""
        while True:
            self.woken.clear()
            is_last = self.closing.is_set()
            yield
            if is_last:
                return
            self.woken.wait(seconds)


@contextmanager
def delivering(couriers: Sequence[Courier]) -> Iterator[None]:
    threads = [threading.Thread(target=one.run, name="streamfaces courier", daemon=True) for one in couriers]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        for courier in couriers:
            courier.closing.set()
            courier.woken.set()
        end = time.monotonic() + FAREWELL_SECONDS
        for courier, thread in zip(couriers, threads, strict=True):
            thread.join(max(end - time.monotonic(), 0))
            if waiting := courier.reader.waiting:
                log.warning("%s: events that were never delivered: %d.", courier.name, waiting)
