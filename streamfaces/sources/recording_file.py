"""The layout of a recording, and reading its checked bytes, also while it is written or after a crash."""

import ctypes
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.sources.files import open_file, printable

FORMAT = "streamfaces-recording"
VERSION = 1
# An entry of the log is a picture file, JSON notes and an .npz file of arrays, in this order.
INDEX = np.dtype(
    [
        ("frame", "<i8"),
        ("time", "<f8"),
        ("clock", "<f8"),
        ("offset", "<u8"),
        ("arrays_size", "<u8"),
        ("picture_size", "<u4"),
        ("notes_size", "<u4"),
        ("gap", "<u4"),
        ("skipped", "<u4"),
        ("faces", "<u4"),
        ("picture_crc", "<u4"),
        ("notes_crc", "<u4"),
        ("check", "<u4"),
    ]
)
READ_ATTEMPTS = 26  # some 70 ms in all
DAMAGE = (OSError, RuntimeError, LookupError, TypeError, ValueError, ArithmeticError, AttributeError, StreamfacesError)


def is_recording(path: Path) -> bool:
    """By the `format` attribute at the file's start, since a file in use opens in one way only."""
    if not path.is_file():
        return False
    with open_file(path) as file:
        start = file.read(512)
    return start.startswith(b"\x89HDF") and FORMAT.encode() in start


def row_checks(rows: np.ndarray) -> np.ndarray:
    words = rows.view("<u4").reshape(len(rows), INDEX.itemsize // 4)
    return ~words[:, :-1].sum(axis=1, dtype=np.uint32)


def open_shared(path: Path, flags: int) -> h5py.File:
    """Opens for one writer and many readers. Without a chunk cache, a full disk is an error and no crash."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_V110, h5py.h5f.LIBVER_V110)
    access.set_cache(0, 0, 0, 0.0)
    access.set_file_locking(False, True)
    # HDF5 takes a wrong checksum for a write in progress and retries 100 times, each after twice the wait:
    # a flipped byte would hang for ever. h5py has no setting for that.
    library = ctypes.PyDLL("hdf5.dll" if os.name == "nt" else h5py.h5p.__file__)
    with h5py._objects.phil:
        library.H5Pset_metadata_read_attempts(ctypes.c_int64(access.id), READ_ATTEMPTS)
    return h5py.File(h5py.h5f.open(os.fsencode(path), flags, access))


class RecordingFile:
    """The frames that a recording held when it was opened, by their position in it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self.name = Path(path), printable(path)
        if not self.path.exists():
            raise StorageError(f"{self.name} does not exist. `streamfaces record` or `watch --record` makes one.")
        if not is_recording(self.path):
            raise StorageError(
                f"{self.name} is not a streamfaces recording, or its start is damaged. Check the arguments; "
                "`streamfaces record` makes a recording of any source."
            )
        with self.checking():
            self.file = open_shared(self.path, h5py.h5f.ACC_RDONLY | h5py.h5f.ACC_SWMR_READ)
        try:
            with self.checking():
                self._read_header()
        except BaseException:
            self.close()
            raise

    def _read_header(self) -> None:
        if (version := int(self.file.attrs["version"])) != VERSION:
            raise StorageError(
                f"{self.name} has format version {version}, and this streamfaces reads version {VERSION}. "
                "Install a newer streamfaces."
            )
        about = json.loads(self._whole("about", np.dtype(np.uint8)).tobytes())
        self.about: dict[str, Any] = about
        self.source, self.still = str(about["source"]), bool(about["still"])
        self.fps = float(about["fps"]) if about["fps"] else None
        # The index comes first, since the writer flushes it last.
        self.index = self._whole("index", INDEX)
        self._log = self._dataset("log", np.dtype(np.uint8))
        self._log_size = min(len(self._log), self.path.stat().st_size)
        self.sound = (self.index["check"] == row_checks(self.index)) & np.isfinite(self.index["time"])
        if not self.sound.all():  # a damaged row takes a neighbour's numbers, so that searches stay right
            first = int(self.sound.argmax())
            neighbours = np.maximum.accumulate(np.where(self.sound, np.arange(len(self)), first))
            self.index = self.index[neighbours] if self.sound.any() else np.zeros_like(self.index)

    def _dataset(self, name: str, dtype: np.dtype) -> h5py.Dataset:
        if not isinstance(self.file.get(name, getlink=True), h5py.HardLink):
            raise ValueError(f"{name} is missing or a link")
        data = self.file[name]
        if data.dtype != dtype or data.ndim != 1 or data.external or data.is_virtual or data.compression:
            raise ValueError(f"{name} is not what a recording holds")
        return data

    def _whole(self, name: str, dtype: np.dtype) -> np.ndarray:
        data = self._dataset(name, dtype)
        if data.nbytes > self.path.stat().st_size:
            raise ValueError(f"{name} declares more than the file holds")
        return data[()]

    def __len__(self) -> int:
        return len(self.index)

    def picture(self, position: int) -> bytes:
        row = self.index[position]
        return self._checked(position, 0, int(row["picture_size"]), row["picture_crc"])

    def notes_and_arrays(self, position: int) -> tuple[bytes, bytes]:
        row = self.index[position]
        size = int(row["notes_size"])
        both = self._checked(position, int(row["picture_size"]), size + int(row["arrays_size"]), row["notes_crc"])
        return both[:size], both[size:]

    def _checked(self, position: int, skip: int, size: int, crc: int) -> bytes:
        with self.checking(position):
            start = int(self.index["offset"][position]) + skip
            if not self.sound[position] or start + size > self._log_size:
                raise ValueError("its index is wrong, or it is cut off")
            content = self._log[start : start + size].tobytes()
            if zlib.crc32(content) != crc:
                raise ValueError("a checksum is wrong")
            return content

    @contextmanager
    def checking(self, position: int | None = None) -> Iterator[None]:
        """Whatever the block cannot make sense of counts as damage."""
        try:
            yield
        except StorageError:
            raise
        except DAMAGE as error:
            if "already open" in str(error):
                raise StorageError(
                    f"{self.name} is open elsewhere in this program. Close it there, or read it from another process."
                ) from error
            if position is None:
                raise StorageError(f"{self.name} is damaged ({error}). Restore it from a backup.") from error
            place = "at" if self.sound[position] else "next to"
            raise StorageError(
                f"{self.name} is damaged {place} frame {self.index['frame'][position]} ({error}). Restore it from a "
                "backup, or give it to `streamfaces watch` as a source, which skips damaged frames."
            ) from error

    def close(self) -> None:
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
