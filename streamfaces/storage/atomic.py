"""Files that appear whole or not at all, and that only their owner can read."""

import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamfaces.errors import StorageError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a private draft beside `path` to write, which replaces `path` if the block succeeds."""
    path = path.resolve()  # a link keeps pointing at the file
    draft = None
    try:
        handle, name = tempfile.mkstemp(f".draft{path.suffix}", f".{path.name}.", path.parent)
        os.close(handle)
        draft = Path(name)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
        with suppress(OSError):  # Windows cannot open a folder, and needs no such step
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        if draft:
            draft.unlink(missing_ok=True)


def cannot_write(path: Path, error: OSError) -> StorageError:
    cause = os.strerror(error.errno) if error.errno else str(error)
    return StorageError(
        f"{path} cannot be written: {cause}. What was saved before is unchanged. "
        "Check that the folder exists, is writable and has free space."
    )


def remove_drafts(path: Path) -> None:
    """Deletes what killed writers left beside `path`. Only the holder of its lock may."""
    path = path.resolve()
    for draft in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.draft{glob.escape(path.suffix)}"):
        draft.unlink(missing_ok=True)
