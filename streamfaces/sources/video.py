"""Video files."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

import av

from streamfaces.errors import SourceError
from streamfaces.sources.base import DEFAULT_FPS, Frame, Source
from streamfaces.sources.dates import time_filmed
from streamfaces.sources.ffmpeg import SELF_CONTAINED, VideoDecoder
from streamfaces.system.background import read_ahead
from streamfaces.system.files import open_file, printable
from streamfaces.system.log import log

AHEAD_FRAMES = 4
AHEAD_SPACED_FRAMES = 64  # their reader skips some and dwells on others, which a longer queue evens out
AHEAD_BYTES = 64 * 2**20
UNREADABLE_AT_END = 1000  # a file that gives so many errors in a row has ended
JPEG_START = b"\xff\xd8"


class _VideoFile(FileIO):
    def seek(self, offset: int, whence: int = 0) -> int:
        """A damaged file can ask for an impossible place. FFmpeg copes with -1, but PyAV would print an exception."""
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


class VideoSource(Source):
    """Every frame of a video, upright, with the file's own times."""

    # Seconds. A frame that follows the last one sooner is left out, and the indices may then miss some of those.
    spacing = 0.0

    def __init__(self, path: Path) -> None:
        super().__init__(printable(path))
        self.path = path
        with self._decoder() as decoder:
            self._pixels, self.fps = decoder.pixels, decoder.fps
            self.filmed = time_filmed({**decoder.track.metadata, **decoder.container.metadata})
            count = _declared_frames(decoder)
            self.length = count if self.fps and 0 < count < 2**40 else None

    @contextmanager
    def _decoder(self) -> Iterator[VideoDecoder]:
        unreadable = SourceError(
            f"{self.name}: not a picture, video, dataset or archive that can be read. It is of another "
            "kind, damaged or cut off. Copy it again, or convert it to JPEG or MP4."
        )
        # FFmpeg must not learn the name: it goes by the ending, and reads "%d" as a pattern and "x:" as a protocol.
        with open_file(self.path) as named, _VideoFile(named.fileno(), closefd=False) as file:
            begins_as_jpeg = file.read(len(JPEG_START)) == JPEG_START
            file.seek(0)
            try:
                container = av.open(file, "r", container_options=SELF_CONTAINED)
            except av.FFmpegError, OSError:
                raise unreadable from None
            with container:
                # FFmpeg finds a video in any file that has JPEG files inside, such as a PDF or a disk image.
                if container.format.name == "mjpeg" and not begins_as_jpeg:
                    raise unreadable
                yield VideoDecoder(container, self.name)

    def check_decodes(self) -> None:
        """Raises now what reading the first frame would."""
        with closing(self._decode()) as frames:
            next(frames)

    def _frames(self) -> Generator[Frame]:
        frames = AHEAD_SPACED_FRAMES if self.spacing else AHEAD_FRAMES
        return read_ahead(self._decode(), max(1, min(frames, AHEAD_BYTES // (3 * self._pixels))))

    def _decode(self) -> Generator[Frame]:
        interval = 1 / (self.fps or DEFAULT_FPS)
        index, failures, time, shape = 0, 0, 0.0, None
        self.damaged, due = 0, 0.0
        with self._decoder() as decoder:
            packets = _readable_packets(decoder)
            if self.spacing > interval:
                packets = _worth_decoding(packets, decoder, self.spacing)
            start, tick = decoder.track.start_time, float(decoder.track.time_base)
            for frame in decoder.frames(packets):
                if frame is None:
                    failures += 1
                    continue
                self.damaged += failures
                index += failures
                start = frame.pts if start is None else start
                stamp = 0.0 if frame.pts is None else (frame.pts - (start or 0)) * tick
                # Bare streams carry no times, and joined files start theirs again.
                time = max(stamp, 0.0) if stamp > time or shape is None else time + interval * (1 + failures)
                if time >= due:
                    image = decoder.picture(frame)
                    yield Frame(image, index, time, self.name, gap=shape not in (None, image.shape))
                    shape, due = image.shape, time + self.spacing
                index, failures = index + 1, 0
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


def _readable_packets(decoder: VideoDecoder) -> Iterator[av.Packet[Any]]:
    """Reads on past damage."""
    failures = 0
    while failures < UNREADABLE_AT_END:
        try:
            for packet in decoder.container.demux(decoder.track):
                failures = 0
                yield packet
            return
        except av.FFmpegError:
            failures += 1


def _worth_decoding(
    packets: Iterator[av.Packet[Any]], decoder: VideoDecoder, spacing: float
) -> Iterator[av.Packet[Any]]:
    """For a reader of few frames: passes over those that no other frame needs.

    Only where each frame has its time stamp, since elsewhere a frame's time is worked out by counting.
    """
    codec, container = decoder.track.codec_context, decoder.container.format.name
    if codec.name == "h264" and container.startswith(("mov", "matroska")):
        codec.skip_frame = "NONREF"
    each_stands_alone = codec.name == "mjpeg" and container.startswith(("mov", "matroska", "avi"))
    last, ticks = -math.inf, spacing / decoder.track.time_base
    for packet in packets:
        if each_stands_alone and packet.pts is not None:
            if 0 < packet.pts - last < ticks:
                continue
            last = packet.pts
        yield packet


def _declared_frames(decoder: VideoDecoder) -> int:
    """Where a file declares no count, it follows from the duration."""
    track = decoder.track
    if track.frames:
        return track.frames
    seconds = (
        track.duration * float(track.time_base) if track.duration else (decoder.container.duration or 0) / av.time_base
    )
    return round(seconds * (decoder.fps or 0))
