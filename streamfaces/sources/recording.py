"""A recording's frames as a source."""

from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np

from streamfaces.errors import SourceError, StorageError
from streamfaces.sources.background import read_ahead
from streamfaces.sources.base import Frame, Source, log
from streamfaces.sources.recording_file import RecordingFile

AHEAD_FRAMES = 4


def decoded(picture: bytes) -> np.ndarray:
    """The one way from stored bytes to pixels, for the recorded run and for every replay."""
    try:
        image = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise ValueError("a picture cannot be decoded")
    return image


def frame_at(file: RecordingFile, position: int, source: str, gap: bool = False) -> Frame:
    row = file.index[position]
    with file.checking(position):
        image = decoded(file.picture(position))
    return Frame(image, int(row["frame"]), float(row["time"]), source, gap or bool(row["gap"]))


class RecordingSource(Source):
    """Frames keep the numbers and times that they had when they were recorded."""

    def __init__(self, path: Path) -> None:
        with RecordingFile(path) as file:
            super().__init__(file.name, length=len(file), fps=file.fps)
            self.path, self.still, times = path, file.still, file.index["time"]
        if not self.fps and len(times) > 1 and (interval := np.median(np.diff(times))) > 0:
            self.fps = float(1 / interval)

    def _frames(self) -> Generator[Frame, None, None]:
        return read_ahead(self._decode(), AHEAD_FRAMES)

    def _decode(self) -> Generator[Frame, None, None]:
        self.damaged, gap = 0, False
        with RecordingFile(self.path) as file:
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
