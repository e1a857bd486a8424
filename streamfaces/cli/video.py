"""A labelled video, encoded beside the frame loop."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

import cv2

from streamfaces.errors import StorageError
from streamfaces.live.drawing import labelled
from streamfaces.live.results import Result
from streamfaces.sources.opencv import configure_opencv
from streamfaces.system.atomic import replacing

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
QUEUED_FRAMES = 16


@contextmanager
def _quiet() -> Iterator[None]:
    """OpenCV prints straight to standard error that WebM has no codec tags, and then writes the video."""
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


class _Encoder:
    def __init__(self, path: Path, draft: Path, fps: float, live: bool) -> None:
        self.path, self.draft, self.fps, self.live = path, draft, fps, live
        self.writer: cv2.VideoWriter | None = None
        self.written = 0
        self._open = ExitStack()
        self._size, self._last_slot = (0, 0), -1

    def open(self, first: Result) -> None:
        """On the caller's thread, so that none of its messages is lost while standard error is shut."""
        height, width = first.image.shape[:2]
        self._size = (width + width % 2, height + height % 2)  # the codecs want even sides
        self._last_slot = round(first.time * self.fps) - 1
        codec = cv2.VideoWriter.fourcc(*CODECS[self.path.suffix.lower()])
        configure_opencv()
        with _quiet() if self.path.suffix.lower() == ".webm" else nullcontext():
            self.writer = cv2.VideoWriter(self._name(), cv2.CAP_FFMPEG, codec, self.fps, self._size)
        self._open.callback(self.writer.release)
        if not self.writer.isOpened():
            raise StorageError(f"{self.path} cannot hold frames of {self._size}. Try a name that ends in .avi.")

    def write(self, result: Result) -> None:
        assert self.writer
        image, slot = labelled(result), round(result.time * self.fps)
        if image.shape[1::-1] != self._size:  # the writer would drop it silently
            image = cv2.resize(image, self._size)
        # A live source drops frames, and the video must still run at the speed of life.
        for _ in range(min(slot - self._last_slot, int(self.fps)) if self.live else 1):
            self.writer.write(image)
            self.written += 1
        self._last_slot = max(slot, self._last_slot)

    def _name(self) -> str:
        """OpenCV hands a name on as UTF-8, and crashes on one that is not. Such a file is reached through a link."""
        try:
            return os.fsencode(self.draft).decode()
        except UnicodeDecodeError:
            link = Path(self._open.enter_context(tempfile.TemporaryDirectory()), f"video{self.path.suffix}")
            link.symlink_to(self.draft)
            return str(link)

    def close(self) -> None:
        """Windows neither renames nor deletes a file that is open."""
        self._open.close()

    def finish(self) -> None:
        if self.writer is None:
            raise StorageError(f"{self.path} was not written, because the source gave no frame.")
        self.close()
        if not self.draft.stat().st_size:
            raise StorageError(f"{self.path} was not written. Check the free space, or try a path of plain letters.")
        # The writer reports no failure, so a full disk is found by trying.
        with tempfile.TemporaryFile(dir=self.draft.parent, buffering=0) as probe:
            probe.write(bytes(1 << 16))


@contextmanager
def labelled_video(path: Path, fps: float, live: bool) -> Iterator[Callable[[Result], None]]:
    """Gives the function that adds a frame. If the block fails midway, the frames so far are kept."""
    if path.suffix.lower() not in CODECS:
        raise StorageError(f"{path}: the name of a video must end in one of {', '.join(CODECS)}.")
    queued: deque[Future[None]] = deque()
    failure = None
    with replacing(path) as draft, closing(_Encoder(path, draft, fps, live)) as encoder:
        with ThreadPoolExecutor(1, "video") as worker:

            def add(result: Result) -> None:
                if encoder.writer is None:
                    encoder.open(result)
                queued.append(worker.submit(encoder.write, result))
                if len(queued) > QUEUED_FRAMES:
                    queued.popleft().result()

            try:
                yield add
            except BaseException as error:
                failure = error
        for frame in queued:
            frame.result()
        if failure and not encoder.written:
            raise failure
        encoder.finish()
    if failure:
        raise failure
