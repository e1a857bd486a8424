"""A recording's frames as a source."""

import io
from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np

from streamfaces.errors import SourceError, StorageError
from streamfaces.limits import MAX_PICTURE_PIXELS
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
        image = decoded_within(file.picture(position), MAX_PICTURE_PIXELS)
    return Frame(image, int(row["frame"]), float(row["time"]), source, gap or bool(row["gap"]))


def decoded_within(picture: bytes, pixels: int) -> np.ndarray:
    """For bytes from a file, whose header may declare any size."""
    from streamfaces.sources.decoding import Image  # Pillow, with its own limit raised to ours

    try:
        with Image.open(io.BytesIO(picture), formats=("JPEG", "PNG")) as header:
            if header.width * header.height > pixels:
                raise Image.DecompressionBombError
    except Image.DecompressionBombError:
        raise ValueError(f"a picture is past the limit of {pixels:,} pixels") from None
    return decoded(picture)


class RecordingSource(Source):
    """Frames keep the numbers and times that they had when they were recorded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            super().__init__(file.name, length=len(file), fps=file.fps)
            self.still, times = file.still, file.index["time"]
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
