"""A recording's frames as a source."""

from collections.abc import Generator
from pathlib import Path

import numpy as np

from streamfaces.errors import SourceError, StorageError
from streamfaces.limits import MAX_PICTURE_PIXELS
from streamfaces.recording.frame_log import RecordingFile
from streamfaces.sources.base import Frame, Source
from streamfaces.sources.stored_pictures import decoded_within
from streamfaces.system.background import read_ahead
from streamfaces.system.log import log

AHEAD_FRAMES = 4


def frame_at(file: RecordingFile, position: int, source: str, gap: bool = False) -> Frame:
    row = file.index[position]
    with file.checking(position):
        image = decoded_within(file.picture(position), MAX_PICTURE_PIXELS)
    return Frame(image, int(row["frame"]), float(row["time"]), source, gap or bool(row["gap"]))


class RecordingSource(Source):
    """Frames keep the numbers and times that they had when they were recorded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            super().__init__(file.name, length=len(file), fps=file.about.fps)
            self.still, times = file.about.still, file.index["time"]
        if not self.fps and len(times) > 1 and (interval := np.median(np.diff(times))) > 0:
            self.fps = float(1 / interval)

    def _opened(self) -> RecordingFile:
        try:
            return RecordingFile(self.path)
        except StorageError as error:
            raise SourceError(str(error)) from error

    def _frames(self) -> Generator[Frame]:
        return read_ahead(self._decode(), AHEAD_FRAMES)

    def _decode(self) -> Generator[Frame]:
        self.damaged, gap = 0, False
        with self._opened() as file:
            for position in range(len(file)):
                gap |= bool(file.index["skipped"][position])
                try:
                    frame = frame_at(file, position, self.name, gap)
                except StorageError:
                    self.damaged, gap = self.damaged + 1, True
                else:
                    yield frame
                    gap = False
        if self.damaged and self.damaged == len(file):
            raise SourceError(f"{self.name}: every frame is damaged. Restore it from a backup.")
        if self.damaged:
            log.warning("%s: skipped %d damaged frames.", self.name, self.damaged)
