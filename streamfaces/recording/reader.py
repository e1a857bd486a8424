"""Reading what a recording holds beside its frames: the starting state, the results and what happened between."""

import io
import os
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from streamfaces.recording.frame_log import RecordingFile
from streamfaces.recording.layout import ChangeRecord, FaceRecord, NotesRecord
from streamfaces.recording.migration import changes_from_version_1, start_from_version_1
from streamfaces.system.arrays import Arrays, json_value, read_arrays, within
from streamfaces.system.clock import clock_text
from streamfaces.system.hdf5 import RECORDING_FORMAT, h5py_errors_as_damage


@dataclass(frozen=True)
class Notes:
    """What goes with one frame. `changes` and then `tracker` took effect before it."""

    source: str
    faces: list[FaceRecord] | None  # None if nothing was labelled
    changes: Sequence[tuple[ChangeRecord, Arrays]]
    tracker: Arrays  # after frames that were left out


class Recording(RecordingFile):
    """Whatever its format version, it is handed out in the present one."""

    @property
    def watched(self) -> bool:
        """Whether it holds a run of the engine, or only frames."""
        return self.about.options is not None

    @property
    def has_learning_steps(self) -> bool:
        """Whether the faces that each step learned from were recorded."""
        return self.version > 1

    def start(self) -> Arrays:
        """The model and the tracker before the first frame."""
        with self.checking():
            with h5py_errors_as_damage():
                linked = not isinstance(self.file.get("start", getlink=True), h5py.HardLink)
                if linked or not isinstance(self.file["start"], h5py.Group):
                    raise ValueError("start is missing or a link")
                arrays = read_arrays(self.file["start"])
            return start_from_version_1(arrays) if self.version == 1 else arrays

    def notes(self, position: int) -> Notes:
        text, packed = self.notes_and_arrays(position)
        with self.checking(position):
            record, arrays = json_value(text, NotesRecord), _unzipped(packed) if packed else {}
            if self.version == 1:
                record.changes, arrays = changes_from_version_1(arrays)
        changes = [(change, within(arrays, f"changes/{number}")) for number, change in enumerate(record.changes)]
        return Notes(record.source or self.about.source, record.faces, changes, within(arrays, "tracker"))

    def recorded(self, position: int) -> dict[str, Any]:
        """The JSON line that the recorded run gave for this frame."""
        notes, row = self.notes(position), self.index[position]
        time = round(float(row["time"]), 4)
        return {"source": notes.source, "frame": int(row["frame"]), "time": time, "faces": notes.faces}


def describe_recording(path: str | os.PathLike[str]) -> dict[str, Any]:
    with Recording(path) as recording, recording.checking():
        index, about = recording.index, recording.about
        if not recording.sound.all():
            recording.picture(int(recording.sound.argmin()))  # says where the damage is
        first, last = (index[0], index[-1]) if len(index) else (None, None)
        return {
            "format": RECORDING_FORMAT,
            "version": recording.version,
            "source": about.source,
            "frames": len(index),
            "frames_with_faces": int(np.count_nonzero(index["faces"])) if recording.watched else None,
            "frames_left_out": int(index["skipped"].sum()),
            "first_frame": None if first is None else int(first["frame"]),
            "last_frame": None if last is None else int(last["frame"]),
            "first_time": None if first is None else round(float(first["time"]), 3),
            "last_time": None if last is None else round(float(last["time"]), 3),
            "began": None if first is None else clock_text(first["clock"], "seconds"),
            "ended": None if last is None else clock_text(last["clock"], "seconds"),
            "bytes": recording.path.stat().st_size,
            "has_results": recording.watched,
            "part": about.part,
            "made_by": about.made_by,
        }


def _unzipped(packed: bytes) -> Arrays:
    try:
        with np.load(io.BytesIO(packed)) as arrays:
            if sum(item.file_size for item in arrays.zip.infolist()) > len(packed):
                raise ValueError("arrays declare more than they hold")
            return dict(arrays)
    except (zipfile.BadZipFile, EOFError) as error:
        raise ValueError(error) from error
