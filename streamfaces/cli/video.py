"""A labelled video, encoded beside the frame loop."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
from av.video.reformatter import Colorspace, VideoReformatter

from streamfaces.errors import StorageError
from streamfaces.live.drawing import labelled
from streamfaces.live.results import Result
from streamfaces.system.atomic import replacing
from streamfaces.system.outputs import VIDEO_NOTE


@dataclass(frozen=True)
class Codec:
    name: str
    pixels: str
    options: dict[str, str]


# Each is set to keep up with labelling on one thread.
H264 = Codec("libx264", "yuv420p", {"preset": "ultrafast", "crf": "23"})
MJPEG = Codec("mjpeg", "yuvj420p", {"qmin": "4", "qmax": "4"})
VP8 = Codec("libvpx", "yuv420p", {"deadline": "realtime", "cpu-used": "8", "crf": "10", "b": "8M"})
CODECS = {".mp4": H264, ".mov": H264, ".mkv": H264, ".avi": MJPEG, ".webm": VP8}
QUEUED_FRAMES = 4


class _Encoder:
    """Every frame is scaled to the size of the first. A failed write raises OSError."""

    def __init__(self, path: Path, draft: Path, fps: float, live: bool) -> None:
        self.path, self.fps, self.live = path, fps, live
        self._file = av.open(draft, "w")
        self._file.metadata["comment"] = VIDEO_NOTE
        self._converter = VideoReformatter()
        self._stream: av.VideoStream | None = None
        self._position = self._last_slot = -1  # in frames: of the video, and of the source's time

    @property
    def is_empty(self) -> bool:
        return self._position < 0

    def write(self, result: Result) -> None:
        slot = round(result.time * self.fps)
        # A live source drops frames, and the video must still run at the speed of life. A pause shows for a second.
        step = min(slot - self._last_slot, round(self.fps) or 1) if self.live and not self.is_empty else 1
        if step < 1:
            return
        frame = av.VideoFrame.from_ndarray(labelled(result), "bgr24")
        stream = self._stream = self._stream or self._start(frame.width, frame.height)
        context = stream.codec_context
        frame = self._converter.reformat(
            frame, context.width, context.height, context.pix_fmt, dst_colorspace=Colorspace.ITU601, threads=1
        )
        frame.pts = self._position + step
        self._file.mux(stream.encode(frame))
        self._position, self._last_slot = frame.pts, slot

    def _start(self, width: int, height: int) -> av.VideoStream:
        codec, rate = CODECS[self.path.suffix.lower()], Fraction(self.fps).limit_denominator(1001) or 1
        stream = cast(av.VideoStream, self._file.add_stream(codec.name, rate, dict(codec.options)))
        context = stream.codec_context
        context.width, context.height = width + width % 2, height + height % 2  # the codecs want even sides
        context.pix_fmt, context.colorspace, context.thread_count = codec.pixels, Colorspace.ITU601, 1
        try:
            context.open()
        except av.FFmpegError:
            raise StorageError(
                f"{self.path} cannot hold frames of {width}x{height}. Try a name that ends in .avi."
            ) from None
        return stream

    def finish(self) -> None:
        if self._stream is None:
            raise StorageError(f"{self.path} was not written, because the source gave no frame.")
        self._file.mux(self._stream.encode(None))
        self._file.close()

    def close(self) -> None:
        """Windows does not delete a file that is open."""
        with suppress(av.FFmpegError):  # the failure that led here is the one to report
            self._file.close()


@contextmanager
def labelled_video(path: Path, fps: float, live: bool) -> Iterator[Callable[[Result], None]]:
    """Gives the function that adds a frame.

    If the block fails midway, the frames so far are kept. If writing fails, an older file at `path` is.
    """
    if path.suffix.lower() not in CODECS:
        raise StorageError(f"{path}: the name of a video must end in one of {', '.join(CODECS)}.")
    queued: deque[Future[None]] = deque()
    failure = None
    with replacing(path) as draft, closing(_Encoder(path, draft, fps, live)) as encoder:
        with ThreadPoolExecutor(1, "video") as worker:

            def add(result: Result) -> None:
                queued.append(worker.submit(encoder.write, result))
                if len(queued) > QUEUED_FRAMES:
                    queued[0].result()  # a write that failed stays queued, and stops the video below
                    queued.popleft()

            try:
                yield add
            except BaseException as error:
                failure = error
        for frame in queued:
            frame.result()
        if failure and encoder.is_empty:
            raise failure
        encoder.finish()
    if failure:
        raise failure
