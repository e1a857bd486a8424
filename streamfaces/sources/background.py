"""Reading in a background thread."""

import atexit
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

EXIT_SECONDS = 12.0  # longer than any time-out of a stream

_running: dict[threading.Thread, Callable[[], None]] = {}


def start_reader(read: Callable[[], None], stop: Callable[[], None]) -> threading.Thread:
    """Run `read` in a thread. At exit `stop` is called and the thread awaited."""

    def run() -> None:
        try:
            read()
        finally:
            del _running[thread]

    thread = threading.Thread(target=run, name="streamfaces-reader", daemon=True)
    _running[thread] = stop
    thread.start()
    return thread


@atexit.register
def _stop_readers() -> None:
    # A daemon thread that returns from OpenCV while the interpreter shuts down aborts the process.
    running = _running.copy()
    for stop in running.values():
        stop()
    with suppress(KeyboardInterrupt):
        for thread in filter(threading.Thread.is_alive, running):
            thread.join(EXIT_SECONDS)


def read_ahead[T](items: Generator[T], depth: int) -> Generator[T]:
    """Yield `items`, made in another thread at most `depth` ahead. An error arrives in its turn."""
    made: SimpleQueue[tuple[bool, Any]] = SimpleQueue()
    permits: SimpleQueue[bool] = SimpleQueue()
    stopped = False

    def make() -> None:
        failure = None
        try:
            while permits.get() and not stopped:
                made.put((True, next(items)))
        except StopIteration:
            pass
        except Exception as error:
            failure = error
        finally:
            items.close()
            made.put((False, failure))

    def stop() -> None:
        nonlocal stopped
        stopped = True
        permits.put(False)

    for _ in range(depth):
        permits.put(True)
    thread = start_reader(make, stop)
    try:
        while True:
            is_item, value = made.get()
            if not is_item:
                if value is not None:
                    raise value
                return
            permits.put(True)
            yield value
    finally:
        stop()
        # The garbage collector may close an abandoned generator from the reader's own thread.
        if thread is not threading.current_thread():
            thread.join(EXIT_SECONDS)
