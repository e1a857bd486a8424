"""Videos like those of IP cameras, and serving them through MediaMTX at known times."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import cycle, islice, zip_longest
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.common import data_folder
from benchmarks.protocols import signers
from streamfaces import Recognizer, open_source
from tests.support.servers import RtspServer

FPS, SIZE = 15, (1280, 720)
EMPTY, PRESENT = 4 * FPS, 4 * FPS  # frames before each visit, and of it
KEY_FRAME_EVERY = 2 * FPS
ENROLLED = 4  # of the five signers
NOISE = 3  # grey levels


def save_model(path: Path) -> None:
    recognizer = Recognizer.create()
    recognizer.enroll_many({name: clips[:1] for name, clips in list(signers().items())[:ENROLLED]})
    recognizer.save(path)


def visitors() -> list[tuple[str | None, Path]]:
    """The clips that were not enrolled, with the people taking turns. The stranger has no name."""
    own = [
        [(name, clip) for clip in clips[1:]] if place < ENROLLED else [(None, clip) for clip in clips]
        for place, (name, clips) in enumerate(signers().items())
    ]
    return [visitor for turn in zip_longest(*own) for visitor in turn if visitor]


def corridor() -> Iterator[np.ndarray]:
    for frame in open_source(data_folder() / "scenes" / "corridor.mp4"):
        yield cv2.resize(frame.image, SIZE)


def scene(kind: str) -> Iterator[np.ndarray]:
    room = next(corridor())
    if kind == "visits":
        for _, clip in visitors():
            frames = [cv2.resize(frame.image, (960, 720)) for frame in islice(open_source(clip), 0, None, 2)]
            yield from [room] * EMPTY
            for frame in islice(cycle(frames + frames[::-1]), PRESENT):
                yield np.hstack([room[:, :160], frame, room[:, 1120:]])
    for number in range(20 * FPS) if kind != "visits" else ():
        frame = room.copy()
        if kind == "clock":
            cv2.putText(frame, f"2027-05-01 09:02:{number // FPS:02}", (20, 40), 0, 1, (255, 255, 255), 2)
        if kind == "moving":  # as a plant does in the wind
            frame[200:600, 800:1200] = np.roll(room, round(25 * np.sin(number * np.pi / FPS)), 1)[200:600, 800:1200]
        yield frame


def video_of(kind: str, folder: Path, size: tuple[int, int] = SIZE) -> Path:
    """H.264 without B-frames at 2 Mbit/s for 720p, with a sensor's noise. A file that is there already is kept."""
    path = folder / f"{kind}-{size[1]}.mp4"
    if not path.exists():
        noise = 0 if kind == "frozen" else NOISE
        _encode((cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in scene(kind)), path, size, noise)
    return path


def _encode(frames: Iterable[np.ndarray], path: Path, size: tuple[int, int], noise_level: int) -> None:
    noises = (
        np.random.default_rng(0).normal(0, noise_level, (7, size[1], size[0], 1)).astype(np.int16).repeat(3, axis=3)
    )
    with av.open(path, "w") as file:
        options = {"preset": "superfast", "tune": "zerolatency", "g": str(KEY_FRAME_EVERY), "sc_threshold": "0"}
        stream = file.add_stream("libx264", FPS, options, width=size[0], height=size[1])
        stream.codec_context.thread_count = 1
        stream.codec_context.bit_rate = 2_000_000 * size[1] // 720 if noise_level else 0  # 0 goes by quality
        for frame, noise in zip(frames, cycle(noises)):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.add(frame, noise, dtype=cv2.CV_8U), "bgr24")))
        file.mux(stream.encode(None))


class RtspCamera:
    """Plays a video in a loop from frame `first`. `sent` holds the time and number of each frame that has left."""

    def __init__(self, video: Path, folder: Path, first: int = 0, password: str | None = None) -> None:
        folder.mkdir(exist_ok=True)
        self._server = RtspServer(None, folder, password=password)
        self.url, self.sent = self._server.url, []
        self._video, self._first = video, first

    def start(self) -> None:
        self._server.start()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._publish, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._server.stop()
        self._thread.join()

    def __enter__(self) -> RtspCamera:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _publish(self) -> None:
        target = av.open(self._server.publish_url, "w", "rtsp", container_options={"rtsp_transport": "tcp"})
        with suppress(av.FFmpegError), av.open(self._video) as source, target:
            stream = target.add_stream_from_template(source.streams.video[0])
            packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
            began = time.monotonic()
            for count, (number, (content, is_key)) in enumerate(islice(cycle(enumerate(packets)), self._first, None)):
                if self._stop.wait(began + count / FPS - time.monotonic()):
                    return
                packet = av.Packet(content)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, FPS), is_key
                packet.pts = packet.dts = count
                self.sent.append((time.monotonic(), number))
                target.mux(packet)
