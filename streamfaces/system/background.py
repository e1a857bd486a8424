"""Background threads that end in order, also when the program does."""

import atexit
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

EXIT_SECONDS = 12.0  # longer than any time-out of a stream

_running: dict[threading.Thread, Callable[[], object]] = {}


def start_thread(name: str, work: Callable[[], object], stop: Callable[[], object]) -> threading.Thread:
    """Runs `work` in a thread. If the program ends first, `stop` is called and the thread awaited."""

    def run() -> None:
        try:
            work()
        finally:
            del _running[thread]

    thread = threading.Thread(target=run, name=f"streamfaces {name}", daemon=True)
    _running[thread] = stop
    thread.start()
    return thread


def wait_for(thread: threading.Thread, seconds: float | None = None) -> None:
    """Joins a thread where that is possible. Use it in place of `join`.

    The garbage collector closes an abandoned generator wherever it happens to run: on the very thread that the
    generator waits for, or while Python shuts down and other threads no longer run.
    """
    if thread.is_alive() and thread is not threading.current_thread() and not sys.is_finalizing():
        thread.join(seconds)


@atexit.register
def _stop_threads() -> None:
    # A daemon thread that returns from OpenCV while the interpreter shuts down aborts the process.
    running = _running.copy()
    for stop in running.values():
        stop()
    with suppress(KeyboardInterrupt):
        for thread in running:
            wait_for(thread, EXIT_SECONDS)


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
    thread = start_thread("reader", make, stop)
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
        wait_for(thread, EXIT_SECONDS)
