"""Settings of the whole process, which we change only while our own code runs."""

import ctypes
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
LARGE_ARRAY, LARGEST_ON_HEAP = 1 << 20, 32 << 20  # bytes; glibc allows no more than the second

_allocator: ctypes.CDLL | None = None  # glibc, once a command has asked for one heap


class TemporarySetting:
    """Keeps `setting` in force from when the first thread enters until the last has left."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting = setting
        self._lock = threading.RLock()
        self._restore = ExitStack()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._restore.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._restore.close()


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    # This runs for every frame, and threadpoolctl's own `limit` takes several times as long.
    counts = [(library, library.num_threads) for library in _blas_libraries()]
    for library, _ in counts:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in counts:
            library.set_num_threads(count)


_single_threaded = TemporarySetting(_one_blas_thread)


def single_threaded() -> TemporarySetting:
    """Holds BLAS to one thread: work on one face is too small to share, and results must not depend on the cores."""
    return _single_threaded


@cache
def keep_large_blocks_on_heap() -> None:
    """Spares a detector's working arrays the fresh pages that glibc would give them in each scan, at twice the time.

    By itself, glibc keeps freed blocks for reuse up to the size of the largest that it has taken back. So this changes
    no setting, and touches no memory: it only hands back a large block.
    """
    np.empty(LARGEST_ON_HEAP - LARGE_ARRAY, np.uint8)


def use_one_heap() -> None:
    """Lets each thread reuse what the others have freed, where glibc would keep a heap for each.

    This cannot be undone, so it is for a command and not for the library. Call it before threads are started.
    """
    global _allocator
    if platform.libc_ver()[0] == "glibc":
        _allocator = ctypes.CDLL(None)
        _allocator.mallopt(M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """For a command that works through many large pictures, a third of whose time would go into fresh pages.

    It implies `use_one_heap`, and cannot be undone either.
    """
    use_one_heap()
    if _allocator:
        _allocator.mallopt(M_MMAP_THRESHOLD, LARGEST_ON_HEAP)
        _allocator.mallopt(M_TRIM_THRESHOLD, 16 * LARGEST_ON_HEAP)


def trim_heap() -> None:
    """Gives the holes in the heap back to the system. Only after `use_one_heap`."""
    if _allocator:
        _allocator.malloc_trim(0)


@contextmanager
def returning_freed_memory() -> Iterator[None]:
    """For a rare burst of large arrays, which would leave holes in the heap for good. Only after `use_one_heap`.

    Frames stay on the heap at other times, since fresh pages for each would be slow.
    """
    if _allocator is None:
        yield
        return
    _allocator.malloc_trim(0)
    _allocator.mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_ON_HEAP)
    _allocator.mallopt(M_MMAP_THRESHOLD, LARGE_ARRAY)
    try:
        yield
    finally:
        _allocator.mallopt(M_MMAP_THRESHOLD, LARGEST_ON_HEAP)
        _allocator.malloc_trim(0)
