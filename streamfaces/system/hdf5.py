"""Recognising and opening HDF5 files, and saying what is wrong with one of our own."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from streamfaces.errors import DamagedFileError, StorageError
from streamfaces.system.files import open_file

# The root attribute `format` of each kind of file that we write.
MODEL_FORMAT = "streamfaces-model"
RECORDING_FORMAT = "streamfaces-recording"
CHECKPOINT_FORMAT = "streamfaces-checkpoint"
COEFFICIENTS_FORMAT = "streamfaces-coefficients"

SIGNATURE = b"\x89HDF\r\n\x1a\n"
SIGNATURE_OFFSETS = (0, *(512 * 2**power for power in range(8)))  # MATLAB and others put a header first
# h5py maps the library's errors onto all of these, and a damaged file can cause any.
HDF5_ERRORS = (OSError, KeyError, RuntimeError, ValueError, TypeError, OverflowError)
READ_ATTEMPTS = 26  # some 70 ms in all


class FromNewerRelease(Exception):
    """A file holds something that a later release has added. The message names it."""


def is_hdf5(path: Path) -> bool:
    """Whether a path is an HDF5 file, by its content."""
    start = _first_bytes(path, SIGNATURE_OFFSETS[-1] + len(SIGNATURE))
    return any(start.startswith(SIGNATURE, offset) for offset in SIGNATURE_OFFSETS)


def is_recording(path: Path) -> bool:
    """Looks for the `format` attribute in the first bytes, since HDF5 refuses to open a file that we are writing."""
    start = _first_bytes(path, 512)
    return start.startswith(SIGNATURE) and RECORDING_FORMAT.encode() in start


def format_of(path: Path) -> str | None:
    """The root attribute `format`, or None if the file has none or cannot be opened."""
    if is_recording(path):
        return RECORDING_FORMAT
    with suppress(*HDF5_ERRORS), h5py.File(path, "r") as file:
        return text_attribute(file, "format")
    return None


def text_attribute(item: Any, *names: str) -> str | None:
    """The first of these attributes that holds text."""
    for name in names:
        value = item.attrs.get(name)
        if isinstance(value, bytes | str):
            return value.decode(errors="replace") if isinstance(value, bytes) else value
    return None


def version_of(file: h5py.File, newest: int) -> int:
    """The format version of one of our files, if this release can read it."""
    version = int(file.attrs["version"])
    if version > newest:
        raise FromNewerRelease(f"format version {version}, and this one reads up to version {newest}")
    if version < 1:
        raise ValueError(f"there is no format version {version}")
    return version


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


@contextmanager
def h5py_errors_as_damage() -> Iterator[None]:
    """For calls of h5py inside `reporting_damage`. Elsewhere, most of these errors would be bugs of our own."""
    try:
        yield
    except HDF5_ERRORS as error:
        raise ValueError(str(error)) from error


@contextmanager
def reporting_damage(name: object, where: str = "", way_out: str = "Restore it from a backup.") -> Iterator[None]:
    """Turns what a decoder cannot make sense of, a ValueError or LookupError, into a message about the file."""
    try:
        yield
    except FromNewerRelease as error:
        raise StorageError(
            f"{name} was written by a newer release: it has {error}. Install a newer streamfaces."
        ) from None
    except (ValueError, LookupError) as error:
        raise DamagedFileError(f"{name} is damaged{where} ({error}). {way_out}") from error


def _first_bytes(path: Path, count: int) -> bytes:
    if not path.is_file():
        return b""
    with open_file(path) as file:
        return file.read(count)
