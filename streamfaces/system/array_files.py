"""Whole HDF5 files of named arrays, replaced atomically. Models and checkpoints are kept in these."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py

from streamfaces.errors import StorageError
from streamfaces.system.arrays import Arrays, Parts, new_file, read_arrays, write_arrays
from streamfaces.system.atomic import replacing
from streamfaces.system.hdf5 import h5py_errors_as_damage, is_hdf5, reporting_damage, text_attribute, version_of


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


def read_file[T](path: Path, kind: str, newest: int, decode: Callable[[Arrays, int], T]) -> T:
    """Reads a file from `write_file`. `decode` gets its arrays and its version, which is `newest` at most."""
    what = kind.removeprefix("streamfaces-")
    try:
        stream = path.open("rb")
    except FileNotFoundError:
        raise StorageError(f"{path} does not exist. `streamfaces enroll` or `fit` makes a {what}.") from None
    except OSError as error:
        raise StorageError(f"{path} cannot be read: {error.strerror}. Check the path and its rights.") from None
    with reporting_damage(path, way_out="Restore it from a backup, or make it anew."):
        with stream, h5py_errors_as_damage():
            if not is_hdf5(path):
                raise StorageError(f"{path} is not a streamfaces {what}. Check the order of the arguments.")
            with h5py.File(stream, "r") as file:
                if text_attribute(file, "format") != kind:
                    raise StorageError(f"{path} is an HDF5 file, but no streamfaces {what}. Check the arguments.")
                version = version_of(file, newest)
                arrays = read_arrays(file)
        return decode(arrays, version)
