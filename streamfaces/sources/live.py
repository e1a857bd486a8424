"""Cameras and streams: only the newest frame is kept, and a lost connection is made again."""

import threading
import time
import weakref
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.sources.base import Frame, Source
from streamfaces.sources.connection import Connection, Skipped, Unconverted
from streamfaces.system.background import start_thread, wait_for
from streamfaces.system.log import log

# Whether to hand a frame over, given its picture or only its brightness, and its time of arrival.
type Filter = Callable[[np.ndarray, float], bool]

FIRST_RETRY_SECONDS = 0.1
LAST_RETRY_SECONDS = 1.0
POLL_SECONDS = 0.05  # closing only sets a flag, because a signal handler must not take a lock
IDLE_POLL_SECONDS = 0.25  # while frames flow, the receiver sees that flag sooner and says so
RELEASE_SECONDS = 0.25
DAMAGED_AT_START = 100


class Receiver:
    """The reading thread's side. It does not refer to the source, so that a forgotten source is collected."""

    def __init__(self, name: str, connect: Callable[[], Connection], reconnect: bool) -> None:
        self.name = name
        self.changed = threading.Condition()
        self.newest: tuple[np.ndarray, float] | None = None
        self.gap = False
        self.dropped = self.damaged = self.reconnects = 0
        self.online: bool | None = None  # None until the first attempt to connect has ended
        self.problem: str | None = None
        self.first_arrival = 0.0
        self.last_arrival = time.monotonic()
        self.wanted: Filter | None = None
        self.stopped = self.ended = False
        self.failure: Exception | None = None
        self._connect = connect
        self._reconnect = reconnect
        self._shape: tuple[int, ...] | None = None

    def connect(self) -> Connection:
        """A connection that has proved itself with one picture."""
        connection = self._connect()
        for damaged, frame in enumerate(connection):
            if isinstance(frame, np.ndarray | Unconverted):
                self.damaged += damaged
                again = self._shape is not None
                self.reconnects += again
                self.online, self.problem = True, None
                self._offer(frame, gap=again)
                return connection
            if damaged >= DAMAGED_AT_START or self.stopped:
                break
        connection.close()
        raise SourceError(f"{self.name}: sends no picture that can be decoded. Check the address and the camera.")

    def run(self, connection: Connection | None) -> None:
        """Without a connection, it makes the first one too."""
        try:
            connection = connection or self._keep_trying(delay=0)
            while connection is not None:
                self._receive(connection)
                connection = self._connect_again()
        except Exception as error:  # raised again where the frames are consumed
            self.failure = error
        finally:
            with self.changed:
                self.ended = True
                self.changed.notify_all()

    def stop(self) -> None:
        self.stopped = True

    def _receive(self, connection: Connection) -> None:
        with closing(connection), suppress(SourceError):
            for frame in connection:
                if self.stopped:
                    return
                if frame is None:
                    self.damaged += 1
                elif isinstance(frame, Skipped):
                    self.dropped += 1
                else:
                    self._offer(frame)

    def _connect_again(self) -> Connection | None:
        if self.stopped or not self._reconnect:
            return None
        self.online, self.problem = False, f"{self.name}: no more frames arrive."
        log.warning("%s Reconnecting until they do.", self.problem)
        return self._keep_trying(FIRST_RETRY_SECONDS)

    def _keep_trying(self, delay: float) -> Connection | None:
        began, reported = time.monotonic(), set()
        while self._wait(delay):
            was_offline = self.online is False
            try:
                connection = self.connect()
            except SourceError as error:
                self.online, self.problem = False, str(error)
                if self.problem not in reported and not self.stopped:
                    reported.add(self.problem)
                    log.warning("Still trying. %s", self.problem)
                delay = min(max(2 * delay, FIRST_RETRY_SECONDS), LAST_RETRY_SECONDS)
            else:
                if was_offline:
                    log.warning("%s: back after %.1f seconds.", self.name, time.monotonic() - began)
                return connection
        return None

    def _wait(self, seconds: float) -> bool:
        """Sleep, and say whether to go on."""
        end = time.monotonic() + seconds
        while not self.stopped and time.monotonic() < end:
            time.sleep(POLL_SECONDS)
        return not self.stopped

    def _offer(self, frame: np.ndarray | Unconverted, gap: bool = False) -> None:
        raw = frame.brightness if isinstance(frame, Unconverted) else frame
        gap |= self._shape not in (None, raw.shape)
        self._shape, self.last_arrival = raw.shape, time.monotonic()
        self.first_arrival = self.first_arrival or self.last_arrival
        if self.wanted and not self.wanted(raw, self.last_arrival) and not gap:
            return
        image = frame.picture() if isinstance(frame, Unconverted) else frame
        with self.changed:
            self.dropped += self.newest is not None
            self.newest = image, self.last_arrival
            self.gap |= gap  # it outlives a dropped frame
            self.changed.notify_all()


def _outlasting(name: str, connect: Callable[[], Connection]) -> Connection:
    """The connection, with any failure turned into a SourceError, after which it is made again."""
    try:
        yield from connect()
    except SourceError:
        raise
    except Exception as error:  # its message may quote the address
        raise SourceError(f"{name}: cannot be read ({type(error).__name__}). Check the camera's settings.") from None


class LiveSource(Source):
    """Frames as they arrive, numbered in the order in which they are handed over.

    A `patient` one connects in the background, and so waits for a camera that is down at the start. It takes any
    failure for a lost connection, since other cameras may share its process.
    """

    live = True

    def __init__(
        self, name: str, connect: Callable[[], Connection], *, reconnect: bool = True, patient: bool = False
    ) -> None:
        super().__init__(name)
        self.receiver = receiver = Receiver(
            name, partial(_outlasting, name, connect) if patient else connect, reconnect
        )
        # In the caller's thread: a mistake fails at once, and macOS asks for permission on the main one only.
        connection = None if patient else receiver.connect()
        self._index = 0
        self._thread = start_thread("receiver", lambda: receiver.run(connection), receiver.stop)
        weakref.finalize(self, receiver.stop)

    def _frames(self) -> Generator[Frame]:
        receiver = self.receiver
        while not self.closed:
            with receiver.changed:
                receiver.changed.wait_for(lambda: receiver.newest or receiver.ended, IDLE_POLL_SECONDS)
                newest, gap, ended = receiver.newest, receiver.gap, receiver.ended
                receiver.newest, receiver.gap = None, False
                self.dropped, self.damaged, self.reconnects = receiver.dropped, receiver.damaged, receiver.reconnects
            if newest:
                image, arrived = newest
                self._index += 1
                yield Frame(image, self._index - 1, arrived - receiver.first_arrival, self.name, gap, arrived)
            elif receiver.failure:
                raise receiver.failure
            elif ended:
                return

    def close(self) -> None:
        super().close()
        self.receiver.stop()

    def __exit__(self, *exception: object) -> None:
        self.close()
        wait_for(self._thread, RELEASE_SECONDS)  # so that the camera can be opened again at once
