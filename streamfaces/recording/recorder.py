"""Recording a source, or a run of the engine with all that its replay needs."""

import errno
import logging
import os
import platform
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_info

from streamfaces.detection.cutting import is_cropped
from streamfaces.engine.session import Session
from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.model import Model
from streamfaces.recording.backlog import WriteQueue
from streamfaces.results import Result
from streamfaces.sources import Frame, Source
from streamfaces.sources.base import DEFAULT_FPS, log
from streamfaces.sources.recording import decoded
from streamfaces.sources.recording_file import INDEX
from streamfaces.storage.atomic import cannot_write
from streamfaces.storage.recording_series import Care, NoRoom, Series, size_text
from streamfaces.storage.recording_writer import Entry, Start

DEFAULT_QUALITY = 90
LARGEST_JPEG_SIDE = 65_000
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
BEFORE_FACES, AFTER_FACES = 1.0, 2.0  # seconds


class Recorder:
    """One recording, in one file or several.

    `care` takes `roll_size`, `roll_time`, `keep_size`, `keep_time` and `min_free`, in bytes and seconds.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, around_faces: bool = False, quality: int = DEFAULT_QUALITY, **care: Any
    ) -> None:
        self.series = Series(Path(path), Care(**care))
        self._around_faces, self._quality = around_faces, quality
        self._queue = WriteQueue(self.series)
        self._about: dict[str, Any] = {}
        self._edit: tuple[Model, Model] | None = None
        self._update: dict[str, Any] | None = None
        self._held: deque[Entry] = deque()  # the latest frames without a face, in case one comes
        self._skipped = 0
        self._face_at = float("-inf")
        self._file_began: float | None = None
        self._file_size = 0
        self._said: set[str] = set()

    @property
    def failure(self) -> str | None:
        """Why recording stopped before its source did."""
        return self._queue.failure

    def record(self, source: Source, has_face: Callable[[Frame], bool] | None = None) -> Generator[Frame]:
        """Stores the frames alone, and yields each. Around faces, `has_face` says where they are."""
        with self._recording(source, None):
            for frame in source:
                self._roll_if_due(frame, None)
                self._keep(self._entry(frame), has_face(frame) if has_face else True)
                if self.failure:
                    break
                yield frame
        if self.failure:
            raise StorageError(self.failure)

    @contextmanager
    def following(self, source: Source, session: Session) -> Iterator[None]:
        """Records the session's run. Within the block, frames go through `step`."""
        try:
            with self._recording(source, session):
                yield
        finally:
            if self.failure:
                self._say_once("failure", logging.WARNING, self.failure)

    def note_edit(self, before: Model, after: Model) -> None:
        self._edit = before, after

    def note_update(self, installed: bool, model: Model) -> None:
        self._update = update_facts(installed, model)

    def step(self, session: Session, frame: Frame) -> Result:
        """Labels the very pixels that are stored."""
        if self.failure:
            self._say_once("failure", logging.WARNING, f"{self.failure} Watching goes on.")
            return session.step(frame)
        self._roll_if_due(frame, session)
        entry, job = self._entry(frame), session.job
        entry.edit, self._edit = self._edit, None
        if self._update:
            entry.notes["update"], self._update = self._update, None
        if self._around_faces and (self._held or self._skipped):
            entry.state = session.state(reservoir=False)
        result = session.step(replace(frame, image=decoded(entry.picture)))
        entry.notes["faces"] = [face.to_dict() for face in result.faces]
        self._keep(entry, bool(result.faces), bool(entry.edit or "update" in entry.notes or session.job is not job))
        return result

    @contextmanager
    def _recording(self, source: Source, session: Session | None) -> Iterator[None]:
        if self._about:
            raise StreamfacesError(f"The recorder of {self.series.path} has been used. Make a new one for each run.")
        self._about = {
            "source": source.name,
            "fps": source.fps,
            "still": source.still,
            "options": asdict(session.engine.options) if session else None,
            "made_by": environment(),
        }
        self.series.begin(self._start(session))
        try:
            self.series.open()  # here, so that a wrong path fails at once
        except NoRoom as error:
            self._queue.fail(error)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise cannot_write(self.series.path, error) from error
            self._queue.fail(error)
        self._queue.start()
        try:
            yield
        finally:
            self._queue.close()

    def _start(self, session: Session | None) -> Start:
        return Start(self._about, session.model, session.state()) if session else Start(self._about)

    def _roll_if_due(self, frame: Frame, session: Session | None) -> None:
        """A learning step in flight puts it off, as the step's input is no part of a starting state."""
        if self._file_began is None or (session and session.job):
            return
        care = self.series.care
        if self._file_size >= care.largest or abs(frame.time - self._file_began) >= care.longest:
            self._queue.put(self._start(session))
            self._skipped += len(self._held)
            self._held.clear()
            self._edit, self._update, self._file_began, self._file_size = None, None, None, 0

    def _entry(self, frame: Frame) -> Entry:
        image = frame.image
        if is_cropped(image, None) or max(image.shape) > LARGEST_JPEG_SIDE:
            picture = cv2.imencode(".png", image)[1].tobytes()
        else:
            picture = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self._quality])[1].tobytes()
        if "rate" not in self._said and not self.failure:
            self._say_once("rate", logging.INFO, self._rate(len(picture)))
        clock = time.time() - (time.monotonic() - frame.arrived if frame.arrived else 0)
        notes = {} if frame.source == self._about["source"] else {"source": frame.source}
        return Entry(frame.index, frame.time, clock, frame.gap, picture, notes)

    def _keep(self, entry: Entry, has_face: bool, needed: bool = False) -> None:
        """A frame is `needed` if the model or the reservoir changes with it."""
        held = self._held
        if has_face:
            self._face_at = entry.time
        near = not self._around_faces or has_face or 0 <= entry.time - self._face_at <= AFTER_FACES
        while held and not (0 <= entry.time - held[0].time < BEFORE_FACES and (near or not needed)):
            held.popleft()
            self._skipped += 1
        held.append(entry)
        while held and (near or needed):
            kept = held.popleft()
            kept.skipped, kept.state, self._skipped = self._skipped, kept.state if self._skipped else None, 0
            self._queue.put(kept)
            self._file_size += len(kept.picture) + INDEX.itemsize
            if self._file_began is None:
                self._file_began = kept.time

    def _rate(self, size: int) -> str:
        text = f"Recording to {self.series.paths[0]}: about {size_text(size)} a frame"
        if self._about["still"]:
            return f"{text}."
        fps = self._about["fps"] or DEFAULT_FPS
        text += f", or {size_text(size * fps * 3600)} an hour and {size_text(size * fps * 86400)} a day"
        return f"{text} at {fps:.0f} frames a second{' while faces are in view' if self._around_faces else ''}."

    def _say_once(self, topic: str, level: int, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.log(level, "%s", message)


def update_facts(installed: bool, model: Model) -> dict[str, Any]:
    """How a learning step ended, which its replay must match."""
    return {"installed": installed, "faces_seen": model.basis.faces_seen, "ica_refreshes": model.basis.ica_refreshes}


def environment() -> str:
    """What the last bits of the arithmetic depend on."""
    from importlib.metadata import version

    kernels = "/".join(sorted({pool.get("architecture") or "" for pool in threadpool_info()} - {""}))
    machine = f"{platform.system()} {platform.machine()} {kernels}".strip()
    return f"streamfaces {version('streamfaces')}, OpenCV {cv2.__version__}, NumPy {np.__version__}, {machine}"
