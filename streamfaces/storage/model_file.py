"""The model file: versioned HDF5, replaced atomically under one lock."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from streamfaces.errors import StorageError
from streamfaces.gallery import Gallery
from streamfaces.model import Model
from streamfaces.sources.recording_file import DAMAGE
from streamfaces.storage.arrays import Arrays, Parts, new_file, read_arrays, write_arrays
from streamfaces.storage.atomic import remove_drafts, replacing
from streamfaces.storage.locks import Lock
from streamfaces.storage.model_arrays import model_from, model_parts

FORMAT = "streamfaces-model"
VERSION = 1
LOCK_TIMEOUT = 120  # seconds


class _Draft(io.FileIO):
    """Keeps a failure from HDF5, which may crash on a full disk."""

    failure: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error.with_traceback(None)  # its frames would point into HDF5's buffers
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0


def write_file(path: Path, kind: str, version: int, arrays: Parts) -> None:
    with replacing(path) as draft, _Draft(draft, "r+") as stream:
        try:
            with new_file(stream, kind, version) as file:
                write_arrays(file, arrays)
        finally:
            if stream.failure:
                raise stream.failure


@contextmanager
def reading(path: Path, kind: str, version: int) -> Iterator[Arrays]:
    """The arrays of a file from `write_file`. Whatever the block cannot make sense of counts as damage."""
    what = kind.removeprefix("streamfaces-")
    try:
        with path.open("rb") as stream:
            if stream.read(8) != b"\x89HDF\r\n\x1a\n":
                raise StorageError(f"{path} is not a streamfaces {what}. Check the order of the arguments.")
            with h5py.File(stream, "r") as file:
                if not np.array_equal(file.attrs.get("format"), kind.encode()):
                    raise StorageError(f"{path} is an HDF5 file, but no streamfaces {what}. Check the arguments.")
                if (found := int(file.attrs["version"])) != version:
                    raise StorageError(
                        f"{path} has format version {found}, and this streamfaces reads version {version}. "
                        "Install a newer streamfaces."
                    )
                arrays = read_arrays(file)
        yield arrays
    except StorageError:
        raise
    except FileNotFoundError:
        raise StorageError(f"{path} does not exist. `streamfaces enroll` or `fit` makes a {what}.") from None
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}. Check the path and its rights.") from None
    except DAMAGE as error:
        raise StorageError(f"{path} is damaged ({error}). Restore it from a backup, or make it anew.") from error


def load_model(path: Path) -> Model:
    with reading(path, FORMAT, VERSION) as arrays:
        return model_from(arrays)


def checkpoint_of(path: Path) -> Path:
    """Where an unfinished `fit` of this model keeps its state."""
    return path.with_name(f"{path.name}.checkpoint")


class ModelFile:
    """A model on disk that other processes may change too. Its gallery is the authority."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.model: Model | None = None  # as last read or written
        self._stamp: tuple[int, ...] | None = None
        self._lock = Lock(self.path, "lock", LOCK_TIMEOUT, "held")

    def changed(self) -> bool:
        return self._stamp_now() not in (None, self._stamp)

    def load(self) -> Model:
        stamp = self._stamp_now()  # taken first, so that a save during the read is noticed later
        self.model, self._stamp = load_model(self.path), stamp
        return self.model

    def pull(self, model: Model) -> Model:
        """`model`, which descends from the one last read or written, with what others have saved since."""
        if not self.changed():
            return model
        base = self.model.gallery if self.model else Gallery()
        return self.load().merged(base, model)

    def write(self, model: Model) -> None:
        with self.locked():
            remove_drafts(self.path)
            write_file(self.path, FORMAT, VERSION, model_parts(model))
            self.model, self._stamp = model, self._stamp_now()

    def locked(self) -> AbstractContextManager[None]:
        return self._lock.held()

    def _stamp_now(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
