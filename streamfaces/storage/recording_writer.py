"""Writing one recording so that it opens at every moment of its life."""

import errno
import io
import json
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from streamfaces.model import Model
from streamfaces.sources.recording_file import FORMAT, INDEX, VERSION, open_shared, row_checks
from streamfaces.storage.arrays import json_array, new_file, under, write_arrays
from streamfaces.storage.atomic import draft_of
from streamfaces.storage.exact_model import edit_arrays, exact_arrays
from streamfaces.storage.values import value_arrays

LOG_CHUNK = 2**16
INDEX_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Start:
    """What a file begins with. One of frames alone has no model and no state."""

    about: dict[str, Any]
    model: Model | None = None
    state: dict[str, Any] | None = None


@dataclass(eq=False)
class Entry:
    frame: int
    time: float
    clock: float
    gap: bool
    picture: bytes
    notes: dict[str, Any]
    edit: tuple[Model, Model] | None = None  # before and after
    state: dict[str, Any] | None = None
    skipped: int = 0  # frames left out just before this one


def header_of(start: Start, **naming: object) -> bytes:
    """A whole recording of no frames. Built in memory, because HDF5 may crash on a full disk."""
    content = io.BytesIO()
    with new_file(content, FORMAT, VERSION) as file:
        write_arrays(file, {"about": json_array(start.about | naming)})
        if start.model:
            write_arrays(
                file, under("start", {**exact_arrays(start.model), **under("state", value_arrays(start.state))})
            )
        file.create_dataset("log", (0,), np.uint8, maxshape=(None,), chunks=(LOG_CHUNK,), fill_time="never")
        file.create_dataset("index", (0,), INDEX, maxshape=(None,), chunks=(INDEX_CHUNK,))
    return content.getvalue()


def encoded(entries: Sequence[Entry]) -> tuple[bytes, np.ndarray]:
    """The entries' bytes for the log, and their index rows with offsets from zero."""
    parts, rows, offset = list[bytes](), [], 0
    for entry in entries:
        picture, notes, packed = entry.picture, json.dumps(entry.notes, separators=(",", ":")).encode(), _zipped(entry)
        sizes = len(packed), len(picture), len(notes)
        facts = entry.gap, entry.skipped, len(entry.notes.get("faces", ()))
        checks = zlib.crc32(picture), zlib.crc32(notes + packed), 0
        rows.append((entry.frame, entry.time, entry.clock, offset, *sizes, *facts, *checks))
        parts += [picture, notes, packed]
        offset += sum(sizes)
    return b"".join(parts), np.array(rows, INDEX)


def _zipped(entry: Entry) -> bytes:
    arrays: dict[str, Any] = under("edit", edit_arrays(*entry.edit)) if entry.edit else {}
    if entry.state:
        arrays |= under("state", value_arrays(entry.state))
    if not arrays:
        return b""
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


class RecordingWriter:
    """Raises OSError or RuntimeError when the disk refuses."""

    def __init__(self, path: Path, header: bytes) -> None:
        _create(path, header)
        self._file = open_shared(path, h5py.h5f.ACC_RDWR | h5py.h5f.ACC_SWMR_WRITE)
        self._log, self._index = self._file["log"], self._file["index"]

    def append(self, content: bytes, rows: np.ndarray) -> None:
        """The log is flushed before the index, so a row never points at bytes that are not there."""
        rows["offset"] += len(self._log)
        rows["check"] = row_checks(rows)
        for data, new in ((self._log, np.frombuffer(content, np.uint8)), (self._index, rows)):
            end = len(data)
            data.resize((end + len(new),))
            data[end:] = new
            data.flush()

    def close(self) -> None:
        self._file.close()


def _create(path: Path, content: bytes) -> None:
    """The file appears whole, private, and never in another's place."""
    with draft_of(path) as draft:
        draft.write_bytes(content)
        try:
            path.hardlink_to(draft)
        except OSError as error:  # also where there are no links, as on a memory card
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from error
            draft.rename(path)
