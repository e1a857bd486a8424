"""Decoding with FFmpeg, for files and streams alike, and showing each frame as a player would."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Discard, Disposition
from av.video.reformatter import VideoReformatter

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.connection import Connection, Skipped, Unconverted
from streamfaces.sources.pixels import square_size

# Up to this size one thread decodes faster than faces are labelled, and more only compete with that.
ONE_THREAD_PIXELS = 1280 * 720
# The matrices of ITU-T H.273 that FFmpeg can undo. It refuses YCgCo and some for HDR.
CONVERTIBLE_COLOURS, UNSPECIFIED_COLOURS = (0, 1, 2, 4, 5, 6, 7, 9), 2
# For what is read through a file object: FFmpeg may open nothing itself, so a playlist cannot send it elsewhere.
SELF_CONTAINED = {"protocol_whitelist": "none"}
# The pixel formats of cameras, whose first plane is the brightness at a byte a pixel.
BRIGHTNESS_FIRST = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p")
LONGEST_LAG = 1.5  # seconds by which decoding may fall behind a live stream


class VideoDecoder:
    """The main video track of an open container. `most_threads` 0 stands for all cores."""

    def __init__(self, container: InputContainer, name: str, most_threads: int = 0) -> None:
        tracks = [
            track
            for track in container.streams.video
            if track.codec_context and not track.disposition & Disposition.attached_pic  # a cover is no video
        ]
        if not tracks:
            raise SourceError(f"{name}: holds no video that can be decoded. Name a video, or convert it to H.264.")
        self.container, self.track, self._name = container, tracks[0], name
        for other in container.streams:
            if other is not self.track:
                other.discard = Discard.all
        self._codec = codec = self.track.codec_context
        self._check_size(codec.width, codec.height)
        self.pixels = max(codec.width * codec.height, 1)
        codec.options = {"max_pixels": str(2 * limits.MAX_FRAME_PIXELS)}  # a later frame may declare another size
        codec.thread_type, codec.thread_count = "AUTO", 1 if self.pixels <= ONE_THREAD_PIXELS else most_threads
        # The container's ratio overrules the codec's. Where they agree, the codec's is followed as it changes.
        declared = self.track.sample_aspect_ratio
        self._fixed_ratio = declared if declared != codec.sample_aspect_ratio else None
        self._converter = VideoReformatter()
        self._orientation: np.ndarray | None = None

    @property
    def fps(self) -> float | None:
        """The declared frames per second, unless it is really a time base or missing."""
        is_bare = self.container.format.flags & av.format.Flags.no_timestamps.value  # its average is a stand-in
        rate = float((None if is_bare else self.track.average_rate) or self.track.guessed_rate or 0)
        return rate if 0 < rate < 1000 else None

    def frames(self, packets: Iterable[av.Packet[Any]]) -> Iterator[av.VideoFrame | None]:
        """Each frame of the track's packets, or None for a damaged one."""
        for packet in packets:
            yield from self._decoded(packet)
        yield from self._held_back()

    def live_frames(self, packets: Iterable[av.Packet[Any]]) -> Connection:
        """The frames of a stream. If decoding falls behind it, packets are skipped up to a key frame of the present."""
        behind, skipping, last_stamp = 0.0, False, None  # behind by so many seconds
        for packet in packets:
            if packet.dts is not None and last_stamp is not None and packet.dts > last_stamp:
                behind = max(behind - float((packet.dts - last_stamp) * packet.time_base), 0)
            else:
                behind = 0  # without steady time stamps there is no telling
            last_stamp = packet.dts
            skipping = behind > LONGEST_LAG or (skipping and not (packet.is_keyframe and behind == 0))
            if skipping:
                yield Skipped()
                continue
            began = time.monotonic()
            yield from map(self._unconverted, self._decoded(packet))
            behind += time.monotonic() - began
        yield from map(self._unconverted, self._held_back())

    def picture(self, frame: av.VideoFrame) -> np.ndarray:
        """The frame in BGR, upright and with square pixels."""
        ratio = self._fixed_ratio or self._codec.sample_aspect_ratio
        width, height = square_size(frame.width, frame.height, float(ratio) if ratio else 1)
        self._check_size(width, height)
        if self._orientation is None:
            self._orientation = _orientation_of(frame)
        if frame.colorspace not in CONVERTIBLE_COLOURS:
            frame.colorspace = UNSPECIFIED_COLOURS  # the hues may be off, which matters little here
        try:
            image = self._converter.reformat(
                frame, width, height, "bgr24", interpolation="BICUBIC", threads=1
            ).to_ndarray()
        except av.FFmpegError:
            raise SourceError(
                f"{self._name}: its pixel format {frame.format.name} is not supported. Convert it to H.264."
            ) from None
        return np.ascontiguousarray(_upright(image, self._orientation))

    def _decoded(self, packet: av.Packet[Any]) -> Sequence[av.VideoFrame | None]:
        try:
            return self._codec.decode(packet) if packet.size else []
        except av.FFmpegError:
            return [None]

    def _held_back(self) -> Iterator[av.VideoFrame]:
        with suppress(av.FFmpegError):
            yield from self._codec.decode(None)

    def _unconverted(self, frame: av.VideoFrame | None) -> np.ndarray | Unconverted | None:
        if frame is None:
            return None
        if frame.format.name not in BRIGHTNESS_FIRST:
            return self.picture(frame)
        plane = frame.planes[0]
        brightness = np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
        return Unconverted(brightness, partial(self.picture, frame))

    def _check_size(self, width: int, height: int) -> None:
        if width * height > limits.MAX_FRAME_PIXELS:
            raise SourceError(
                f"{self._name}: its frames of {width}x{height} are past the limit of "
                f"{limits.MAX_FRAME_PIXELS:,} pixels. Scale the video down."
            )


def _orientation_of(frame: av.VideoFrame) -> np.ndarray:
    """The 2x2 part of the display matrix: a stored point (x, y) is shown at (x, y) @ matrix."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].astype(float) if matrix else np.eye(2)


def _upright(image: np.ndarray, orientation: np.ndarray) -> np.ndarray:
    """Applies the nearest of the eight ways to turn and mirror a picture."""
    (across, to_down), (to_across, down) = orientation.tolist()
    if abs(to_down) > abs(across):
        image, across, down = cv2.transpose(image), to_across, to_down
    if across < 0:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if down < 0 else image
