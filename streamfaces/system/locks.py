"""One process at a time. The system lets go of the lock of a process that dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from streamfaces.errors import StorageError
from streamfaces.system.atomic import cannot_write


class LockedError(StorageError):
    """Another process did not let go of a lock in time."""


class Lock:
    """The hidden file `.NAME.ending` beside `path`. The thread that holds it may take it again."""

    def __init__(self, path: Path, ending: str, seconds: float, busy: str) -> None:
        self._path, self._real, self._busy = path, path.resolve(), busy
        self._lock = FileLock(self._real.with_name(f".{self._real.name}.{ending}"), seconds, mode=0o600)

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            self._real.parent.stat()  # the lock would create a mistyped folder
            self._lock.acquire()
        except Timeout:
            raise LockedError(
                f"{self._path} is {self._busy} by another process. Try again when that is done."
            ) from None
        except OSError as error:
            raise cannot_write(self._path, error) from error
        try:
            yield
        finally:
            self._lock.release()
