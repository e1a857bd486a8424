"""Writing one recording so that it opens at every moment of its life."""

import errno
import io
import os
import zlib
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from streamfaces.live.tracker import Tracker
from streamfaces.model.changes import Change
from streamfaces.model.model import Model
from streamfaces.recording.codec import encode_change, encode_running_model, encode_tracker
from streamfaces.recording.layout import INDEX, VERSION, About, NotesRecord, row_checks
from streamfaces.system.arrays import joined, json_array, new_file, under, write_arrays
from streamfaces.system.atomic import draft_of
from streamfaces.system.hdf5 import RECORDING_FORMAT, open_shared

LOG_CHUNK = 2**16
INDEX_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Start:
    """What a file begins with. One of frames alone has no model and no tracker."""

    about: About
    model: Model | None = None
    tracker: Tracker | None = None


@dataclass(eq=False)
class Entry:
    """One frame, waiting to be written."""

    frame: int
    time: float
    clock: float
    gap: bool
    picture: bytes
    source: str | None = None  # where it is not the recording's
    faces: list[Any] | None = None
    changes: Sequence[Change] = ()
    tracker: Tracker | None = None  # as it was before this frame
    skipped: int = 0  # frames left out just before this one


def header_of(start: Start, series: str, part: int) -> bytes:
    """A whole recording of no frames. Built in memory, because HDF5 may crash on a full disk."""
    content = io.BytesIO()
    with new_file(content, RECORDING_FORMAT, VERSION) as file:
        write_arrays(file, {"about": json_array(replace(start.about, series=series, part=part))})
        if start.model and start.tracker:
            write_arrays(file, under("start", encode_running_model(start.model)))
            write_arrays(file, under("start/tracker", encode_tracker(start.tracker)))
        file.create_dataset("log", (0,), np.uint8, maxshape=(None,), chunks=(LOG_CHUNK,), fill_time="never")
        file.create_dataset("index", (0,), INDEX, maxshape=(None,), chunks=(INDEX_CHUNK,))
    return content.getvalue()


def encoded(entries: Sequence[Entry]) -> tuple[bytes, np.ndarray]:
    """The entries' bytes for the log, and their index rows with offsets from zero."""
    parts, rows, offset = list[bytes](), [], 0
    for entry in entries:
        picture, (notes, packed) = entry.picture, _notes_and_arrays(entry)
        sizes = len(packed), len(picture), len(notes)
        facts = entry.gap, entry.skipped, len(entry.faces or ())
        checks = zlib.crc32(picture), zlib.crc32(notes + packed), 0
        rows.append((entry.frame, entry.time, entry.clock, offset, *sizes, *facts, *checks))
        parts += [picture, notes, packed]
        offset += sum(sizes)
    return b"".join(parts), np.array(rows, INDEX)


def _notes_and_arrays(entry: Entry) -> tuple[bytes, bytes]:
    notes = NotesRecord(entry.faces, entry.source)
    parts: dict[str, np.ndarray | list[bytes]] = {}
    for number, change in enumerate(entry.changes):
        record, own = encode_change(change)
        notes.changes.append(record)
        parts |= under(f"changes/{number}", own)
    if entry.tracker:
        parts |= under("tracker", encode_tracker(entry.tracker))
    packed = io.BytesIO()
    if parts:
        np.savez(packed, allow_pickle=False, **joined(parts))
    return json_array(notes).tobytes(), packed.getvalue()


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
