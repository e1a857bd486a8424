"""Keeping the numeric libraries on the calling thread."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import cv2
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_restore = ExitStack()
_users = 0


@contextmanager
def single_threaded() -> Iterator[None]:
    """Work on one face is too small to share out, and results must not depend on the number of cores.

    The limits hold for the whole process, so they stay until the last user has left.
    """
    global _users
    with _lock:
        _users += 1
        if _users == 1:
            _restore.enter_context(_controller().limit(limits=1, user_api="blas"))
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()
