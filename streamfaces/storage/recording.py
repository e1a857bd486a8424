"""Reading what a recording holds beside its frames: the starting state, the results and what happened between."""

import io
import json
import os
import zipfile
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from streamfaces.sources.recording_file import FORMAT, VERSION, RecordingFile, is_recording
from streamfaces.storage.arrays import Arrays, read_arrays, within

__all__ = ["Notes", "Recording", "describe_recording", "is_recording"]


@dataclass(frozen=True)
class Notes:
    """What goes with one frame. `edit`, `update` and `state` took effect before it, in this order."""

    source: str
    faces: list[dict[str, Any]] | None  # as in the JSON lines; None if nothing was labelled
    edit: Arrays
    update: dict[str, Any] | None  # a learning step's end
    state: Arrays  # after frames that were left out


class Recording(RecordingFile):
    @property
    def watched(self) -> bool:
        """Whether it holds a run of the engine, or only frames."""
        return self.about.get("options") is not None

    @cached_property
    def start(self) -> Arrays:
        with self.checking():
            if not isinstance(self.file.get("start", getlink=True), h5py.HardLink):
                raise ValueError("start is missing or a link")
            return read_arrays(self.file["start"])

    def notes(self, position: int) -> Notes:
        text, packed = self.notes_and_arrays(position)
        with self.checking(position):
            notes, arrays = json.loads(text), _unzipped(packed) if packed else {}
            source, faces = str(notes.get("source", self.source)), notes["faces"] if self.watched else None
            return Notes(source, faces, within(arrays, "edit"), notes.get("update"), within(arrays, "state"))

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
            "format": FORMAT,
            "version": VERSION,
            "source": recording.source,
            "frames": len(index),
            "frames_with_faces": int(np.count_nonzero(index["faces"])) if recording.watched else None,
            "frames_left_out": int(index["skipped"].sum()),
            "first_frame": None if first is None else int(first["frame"]),
            "last_frame": None if last is None else int(last["frame"]),
            "first_time": None if first is None else round(float(first["time"]), 3),
            "last_time": None if last is None else round(float(last["time"]), 3),
            "began": None if first is None else clock_text(first["clock"]),
            "ended": None if last is None else clock_text(last["clock"]),
            "bytes": recording.path.stat().st_size,
            "has_results": recording.watched,
            "part": about["part"],
            "made_by": about["made_by"],
        }


def clock_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def _unzipped(packed: bytes) -> Arrays:
    try:
        with np.load(io.BytesIO(packed)) as arrays:
            if sum(item.file_size for item in arrays.zip.infolist()) > len(packed):
                raise ValueError("arrays declare more than they hold")
            return dict(arrays)
    except (zipfile.BadZipFile, EOFError) as error:
        raise ValueError(error) from error
