"""The model file: versioned HDF5, replaced atomically under one lock."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from filelock import FileLock, Timeout

from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.gallery import Gallery
from streamfaces.model import Model
from streamfaces.storage.arrays import Arrays, read_arrays, write_arrays
from streamfaces.storage.atomic import cannot_write, remove_drafts, replacing
from streamfaces.storage.model_arrays import model_arrays, model_from

FORMAT = "streamfaces-model"
VERSION = 1
LOCK_TIMEOUT = 120  # seconds


def write_file(path: Path, kind: str, version: int, arrays: Arrays) -> None:
    # Built in memory, because HDF5 may crash on a full disk where Python only raises.
    content = io.BytesIO()
    with h5py.File(content, "w", libver=("v110", "v110")) as file:
        file.attrs["format"], file.attrs["version"] = np.bytes_(kind), version
        write_arrays(file, arrays)
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())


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
    except (
        OSError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
        OverflowError,
        StreamfacesError,
    ) as error:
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
        real = self.path.resolve()
        self._lock = FileLock(real.with_name(f".{real.name}.lock"), LOCK_TIMEOUT, mode=0o600)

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
            write_file(self.path, FORMAT, VERSION, model_arrays(model))
            self.model, self._stamp = model, self._stamp_now()

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            self.path.resolve().parent.stat()  # the lock would create a mistyped folder
            self._lock.acquire()
        except Timeout:
            raise StorageError(f"{self.path} is held by another process. Try again when that is done.") from None
        except OSError as error:
            raise cannot_write(self.path, error) from error
        try:
            yield
        finally:
            self._lock.release()

    def _stamp_now(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
