"""Files that appear whole or not at all, and that only their owner can read."""

import glob
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamfaces.errors import StorageError

IN_USE = (5, 32)  # Windows' codes for a file that someone has open: access denied, sharing violation
READER_SECONDS = 20.0  # far longer than loading the largest model takes
RETRY_SECONDS = 0.02


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty private file beside `path`, which is gone after the block."""
    handle, name = tempfile.mkstemp(f".draft{path.suffix}", f".{path.name}.", path.parent)
    os.close(handle)
    try:
        yield Path(name)
    finally:
        _remove(Path(name))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a private draft beside `path` to write, which replaces `path` if the block succeeds."""
    path = path.resolve()  # a link keeps pointing at the file
    try:
        with draft_of(path) as draft:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            _rename_over(draft, path)
        with suppress(OSError):  # Windows cannot open a folder, and needs no such step
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise cannot_write(path, error) from error


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def _rename_over(draft: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open, so they are waited for."""
    end = time.monotonic() + READER_SECONDS
    while True:
        try:
            draft.replace(path)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in IN_USE:
                raise
            if time.monotonic() > end:
                raise StorageError(
                    f"{path} is read-only or open in another program. What was saved before is unchanged. "
                    "Close it there and try again."
                ) from error
        time.sleep(RETRY_SECONDS)


def cannot_write(path: Path, error: OSError) -> StorageError:
    cause = os.strerror(error.errno) if error.errno else str(error)
    return StorageError(
        f"{path} cannot be written: {cause}. What was saved before is unchanged. "
        "Check that the folder exists, is writable and has free space."
    )


def drafts_of(path: Path) -> list[Path]:
    """The drafts beside `path`: that of a running writer, and those that killed ones left."""
    path = path.resolve()
    return list(path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.draft{glob.escape(path.suffix)}"))


def remove_drafts(path: Path) -> None:
    """Only the holder of the lock of `path` may call this."""
    for draft in drafts_of(path):
        _remove(draft)


def _remove(draft: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # Windows keeps an open file; the next writer takes it
        draft.unlink()
