"""Doing pieces of work side by side, and handing the results over in order."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Protocol

_per_thread = threading.local()


class Runner(Protocol):
    """Runs tasks elsewhere. Each result stands for one task, or for several neighbours joined by `merge`."""

    def __call__[T](self, tasks: Iterable[Callable[[], T]], merge: Callable[[T, T], T]) -> Generator[T]: ...


def on_threads[T](tasks: Iterable[Callable[[], T]], threads: int) -> Generator[T]:
    """Each task's result. Only a few tasks are drawn ahead, so memory stays bounded."""
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(threads, "streamfaces worker", setattr, (_per_thread, "cancelled", cancelled))
    running = deque[Future[T]]()
    try:
        for task in tasks:
            running.append(pool.submit(task))
            while running and (len(running) > threads + 1 or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def leave_if_cancelled() -> None:
    """Long tasks call this now and then, so that Ctrl-C or an error need not wait for them."""
    if (cancelled := getattr(_per_thread, "cancelled", None)) and cancelled.is_set():
        raise CancelledError
