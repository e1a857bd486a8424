"""Recording a source, or a stream with all that its replay needs."""

import errno
import os
import platform
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy, replace
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_info

from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.faces.alignment import is_cropped
from streamfaces.live.engine import RULES_VERSION, Engine, Options
from streamfaces.live.results import Result
from streamfaces.model.changes import Change
from streamfaces.recording.around_faces import AroundFaces
from streamfaces.recording.layout import INDEX, About, OptionsRecord
from streamfaces.recording.rotation import NoRoom, RetentionPolicy, RotatingFiles, size_text
from streamfaces.recording.write_queue import WriteQueue
from streamfaces.recording.writer import Entry, Start
from streamfaces.sources import Frame, Source
from streamfaces.sources.base import DEFAULT_FPS
from streamfaces.sources.stored_pictures import decoded
from streamfaces.system.atomic import cannot_write
from streamfaces.system.log import log

DEFAULT_QUALITY = 90
LARGEST_JPEG_SIDE = 65_000
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Recorder:
    """One recording, in one file or several. Give it to `watch` or `stream` as `record`.

    Args:
        path: The first file. It must not exist, unless it is part of a series that rolls over.
        around_faces: Keeps only the frames from a second before a face to two after it.
        quality: The frames' JPEG quality, from 1 to 100.
        roll_size: Begins a new file after this many bytes of frames.
        roll_time: Begins a new file after this many seconds.
        keep_size: Deletes the oldest files of the series beyond this many bytes in all.
        keep_time: Deletes files of the series at this age in seconds.
        min_free: Stops recording when the disk has only this many bytes free.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        around_faces: bool = False,
        quality: int = DEFAULT_QUALITY,
        roll_size: int | None = None,
        roll_time: float | None = None,
        keep_size: int | None = None,
        keep_time: float | None = None,
        min_free: int | None = None,
    ) -> None:
        if quality not in range(1, 101):
            raise StreamfacesError(f"quality={quality!r} is not possible. Give a whole number from 1 to 100.")
        self.files = RotatingFiles(Path(path), RetentionPolicy(roll_size, roll_time, keep_size, keep_time, min_free))
        self._around_faces = AroundFaces() if around_faces else None
        self._quality = int(quality)
        self._queue = WriteQueue(self.files)
        self._about: About | None = None
        self._file_began: float | None = None  # the time of the present file's first frame
        self._file_size = 0
        self._rate_said = self._failure_said = False

    @property
    def failure(self) -> str | None:
        """Why recording stopped before its source did."""
        return self._queue.failure

    def record(self, source: Source, has_face: Callable[[Frame], bool] | None = None) -> Generator[Frame]:
        """Stores the frames alone, and yields each. Around faces, `has_face` says where they are."""
        with self._recording(None, source.name, source):
            for frame in source:
                self._roll_if_due(frame, None)
                self._keep(self._entry(frame), has_face(frame) if has_face else True)
                if self.failure:
                    break
                yield frame
        if self.failure:
            raise StorageError(self.failure)

    @contextmanager
    def following(self, engine: Engine, name: str, source: Source | None) -> Iterator[None]:
        """Records a stream's run. Within the block, its frames go through `step`."""
        try:
            with self._recording(engine, name, source):
                yield
        finally:
            self._say_failure()

    def step(self, engine: Engine, frame: Frame, changes: Sequence[Change]) -> Result:
        """Labels the very pixels that are stored. `changes` have led to the engine's model since the last frame."""
        if self.failure:
            self._say_failure(" Watching goes on.")
            return engine.step(frame)
        began_file = self._roll_if_due(frame, engine)
        entry = self._entry(frame)
        if not began_file:  # otherwise the file starts with the changed model
            entry.changes = changes
        if self._around_faces and self._around_faces.may_follow_a_gap:
            entry.tracker = deepcopy(engine.tracker)
        result = engine.step(replace(frame, image=decoded(entry.picture)))
        entry.faces = [face.to_dict() for face in result.faces]
        self._keep(entry, bool(result.faces))
        return result

    @contextmanager
    def _recording(self, engine: Engine | None, name: str, source: Source | None) -> Iterator[None]:
        if self._about:
            raise StreamfacesError(f"The recorder of {self.files.path} has been used. Make a new one for each run.")
        self._about = About(
            source=name,
            fps=source.fps if source else None,
            still=source.still if source else False,
            options=_options_record(engine.options) if engine else None,
            made_by=environment(),
            rules=RULES_VERSION,
        )
        self.files.begin(self._start(engine))
        try:
            self.files.open()  # here, so that a wrong path fails at once
        except NoRoom as error:
            self._queue.fail(error)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise cannot_write(self.files.path, error) from error
            self._queue.fail(error)
        self._queue.start()
        try:
            yield
        finally:
            self._queue.close()

    def _start(self, engine: Engine | None) -> Start:
        assert self._about
        if engine is None:
            return Start(self._about)
        engine.describe_singly()
        return Start(self._about, engine.model, deepcopy(engine.tracker))

    def _roll_if_due(self, frame: Frame, engine: Engine | None) -> bool:
        """Says whether this frame begins a new file."""
        if self._file_began is None:
            return False
        retention = self.files.retention
        if self._file_size < retention.largest and abs(frame.time - self._file_began) < retention.longest:
            return False
        self._queue.put(self._start(engine))
        if self._around_faces:
            self._around_faces.drop_held()
        self._file_began, self._file_size = None, 0
        return True

    def _entry(self, frame: Frame) -> Entry:
        assert self._about
        image = frame.image
        if is_cropped(image, None) or max(image.shape) > LARGEST_JPEG_SIDE:
            picture = cv2.imencode(".png", image)[1].tobytes()
        else:
            picture = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self._quality])[1].tobytes()
        if not self._rate_said and not self.failure:
            self._rate_said = True
            log.info("%s", self._rate(self._about, len(picture)))
        clock = time.time() - (time.monotonic() - frame.arrived if frame.arrived else 0)
        own_source = None if frame.source == self._about.source else frame.source
        return Entry(frame.index, frame.time, clock, frame.gap, picture, own_source)

    def _keep(self, entry: Entry, has_face: bool) -> None:
        for kept in self._around_faces.offer(entry, has_face) if self._around_faces else [entry]:
            self._queue.put(kept)
            self._file_size += len(kept.picture) + INDEX.itemsize
            if self._file_began is None:
                self._file_began = kept.time

    def _rate(self, about: About, size: int) -> str:
        text = f"Recording to {self.files.paths[0]}: about {size_text(size)} a frame"
        if about.still:
            return f"{text}."
        fps = about.fps or DEFAULT_FPS
        text += f", or {size_text(size * fps * 3600)} an hour and {size_text(size * fps * 86400)} a day"
        return f"{text} at {fps:.0f} frames a second{' while faces are in view' if self._around_faces else ''}."

    def _say_failure(self, addition: str = "") -> None:
        if self.failure and not self._failure_said:
            self._failure_said = True
            log.warning("%s%s", self.failure, addition)


def _options_record(options: Options) -> OptionsRecord:
    cropped = None if options.cropped is None else bool(options.cropped)
    return OptionsRecord(bool(options.learn), cropped, float(options.wrong_names))


def environment() -> str:
    """What the last bits of the arithmetic depend on."""
    from importlib.metadata import version

    kernels = "/".join(sorted({pool.get("architecture") or "" for pool in threadpool_info()} - {""}))
    machine = f"{platform.system()} {platform.machine()} {kernels}".strip()
    return f"streamfaces {version('streamfaces')}, OpenCV {cv2.__version__}, NumPy {np.__version__}, {machine}"
