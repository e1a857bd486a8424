"""Video files."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import cv2

from streamfaces.errors import SourceError
from streamfaces.sources.base import DEFAULT_FPS, Frame, Source
from streamfaces.sources.opencv import check_frame_size, configure_opencv, frame_rate
from streamfaces.system.background import read_ahead
from streamfaces.system.files import open_file, printable
from streamfaces.system.log import log

AHEAD_FRAMES = 8
AHEAD_BYTES = 64 * 2**20
# The end of a file and a damaged frame look alike; this many failures in a row are the end.
FAILURES_AT_END = 1000
# Up to this size one thread decodes faster than faces are labelled, and more only compete with that.
ONE_THREAD_PIXELS = 1280 * 720


class VideoSource(Source):
    """Every frame of a video, upright, with the file's own times."""

    def __init__(self, path: Path) -> None:
        super().__init__(printable(path))
        self.path = path
        configure_opencv()
        with self._capture(threads=1) as capture:
            self._pixels = max(1, check_frame_size(capture, self.name))
            self.fps = frame_rate(capture)
            count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
            self.length = int(count) if self.fps and 0 < count < 2**40 else None

    @contextmanager
    def _capture(self, threads: int) -> Iterator[cv2.VideoCapture]:
        # Given a name, OpenCV reads "%d" as a pattern and "x:" as a protocol, and crashes unless it is UTF-8.
        with open_file(self.path) as file:
            reader = cast(cv2.IStreamReader, file)
            capture = cv2.VideoCapture(reader, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads])
            try:
                if not capture.isOpened():
                    raise SourceError(
                        f"{self.name}: not a picture, video or HDF5 file that can be read. It is of another "
                        "kind, damaged or cut off. Copy it again, or convert it to JPEG or MP4."
                    )
                yield capture
            finally:
                capture.release()

    def _frames(self) -> Generator[Frame]:
        return read_ahead(self._decode(), max(1, min(AHEAD_FRAMES, AHEAD_BYTES // (3 * self._pixels))))

    def _decode(self) -> Generator[Frame]:
        interval = 1 / (self.fps or DEFAULT_FPS)
        index, failures, time, shape = 0, 0, 0.0, None
        self.damaged = 0
        with self._capture(threads=1 if self._pixels <= ONE_THREAD_PIXELS else 0) as capture:
            while failures < FAILURES_AT_END:
                decoded, image = capture.read()
                if not decoded:
                    failures += 1
                    continue
                self.damaged += failures
                index += failures
                stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                # Bare streams carry no times, and joined files start theirs again.
                time = max(stamp, 0.0) if stamp > time or shape is None else time + interval
                yield Frame(image, index, time, self.name, gap=shape not in (None, image.shape))
                index, failures, shape = index + 1, 0, image.shape
        if shape is None:
            raise SourceError(
                f"{self.name}: no frame can be decoded. The video is damaged, or its codec is not supported. "
                "Copy it again, or convert it to H.264."
            )
        self._report_losses(index, time + interval)

    def _report_losses(self, frames: int, seconds: float) -> None:
        if self.damaged:
            log.warning("%s: skipped %d damaged frames.", self.name, self.damaged)
        if self.length and self.fps:
            declared = self.length / self.fps
            if frames < self.length - 2 and declared - seconds > max(0.25, 0.02 * declared):
                log.warning(
                    "%s: the frames end after %.1f of %.1f seconds; the video seems to be cut off.",
                    self.name,
                    seconds,
                    declared,
                )
