"""Reading a recording's checked bytes, also while it is written or after a crash."""

import os
import zlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from streamfaces.errors import StorageError
from streamfaces.recording.layout import INDEX, VERSION, About, row_checks
from streamfaces.system.arrays import json_value
from streamfaces.system.files import printable
from streamfaces.system.hdf5 import h5py_errors_as_damage, is_recording, open_shared, reporting_damage, version_of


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
        with self.checking(), h5py_errors_as_damage():
            self.file = self._opened()
        try:
            with self.checking(), h5py_errors_as_damage():
                self._read_header()
        except BaseException:
            self.close()
            raise

    def _opened(self) -> h5py.File:
        try:
            return open_shared(self.path, h5py.h5f.ACC_RDONLY | h5py.h5f.ACC_SWMR_READ)
        except OSError as error:
            if "already open" not in str(error):  # HDF5 has no code for this
                raise
            raise StorageError(
                f"{self.name} is open elsewhere in this program. Close it there, or read it from another process."
            ) from error

    def _read_header(self) -> None:
        self.version = version_of(self.file, VERSION)
        self.about = json_value(self._whole("about", np.dtype(np.uint8)), About)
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

    def has_grown(self) -> bool:
        """Whether frames have been recorded since it was opened."""
        with self.checking(), h5py_errors_as_damage():
            index = self.file["index"]
            index.refresh()
            return len(index) > len(self)

    def picture(self, position: int) -> bytes:
        row = self.index[position]
        return self._checked(position, 0, int(row["picture_size"]), row["picture_crc"])

    def notes_and_arrays(self, position: int) -> tuple[bytes, bytes]:
        row = self.index[position]
        size = int(row["notes_size"])
        both = self._checked(position, int(row["picture_size"]), size + int(row["arrays_size"]), row["notes_crc"])
        return both[:size], both[size:]

    def _checked(self, position: int, skip: int, size: int, crc: int) -> bytes:
        with self.checking(position), h5py_errors_as_damage():
            start = int(self.index["offset"][position]) + skip
            if not self.sound[position] or start + size > self._log_size:
                raise ValueError("its index is wrong, or it is cut off")
            content = self._log[start : start + size].tobytes()
            if zlib.crc32(content) != crc:
                raise ValueError("a checksum is wrong")
            return content

    def checking(self, position: int | None = None) -> AbstractContextManager[None]:
        """Reports what the block cannot decode as damage to the file, or to the frame at `position`."""
        if position is None:
            return reporting_damage(self.name)
        return reporting_damage(
            self.name,
            f" {'at' if self.sound[position] else 'next to'} frame {self.index['frame'][position]}",
            "Restore it from a backup, or give it to `streamfaces watch` as a source, which skips damaged frames.",
        )

    def close(self) -> None:
        self.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
