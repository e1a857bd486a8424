"""The speed of recording while labelling, and of replay."""

import tempfile
import time
from collections import deque
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import best_time, data_folder, headline, table
from streamfaces import Recognizer, open_source
from streamfaces.recording.reader import describe_recording
from streamfaces.recording.replay import Replay
from tests.support.servers import MjpegServer

FPS = 30
LIVE_FRAMES = 450


def _live_row(recognizer: Recognizer, pictures: list[np.ndarray], path: Path) -> list[object]:
    wide = [cv2.resize(picture[:360], (1280, 720), interpolation=cv2.INTER_CUBIC) for picture in pictures]
    delays, dropped_at_start = [], 0
    with MjpegServer(wide, fps=FPS) as server, open_source(server.url) as source:
        for result in recognizer.watch(source, record=path):
            if result.frame == 1:
                dropped_at_start = source.dropped  # while the networks were loading
            elif result.frame > 1:
                delays.append(1000 * (time.monotonic() - result.arrived))
            if len(delays) == LIVE_FRAMES:
                source.close()
    facts = describe_recording(path)
    median, late = np.percentile(delays, (50, 99))
    return [facts["frames"], source.dropped - dropped_at_start, f"{median:.1f}", f"{late:.1f}"]


def _replayed(path: Path) -> None:
    with Replay(path, seeking=False) as replay:
        deque(replay.results(), 0)


def report() -> str:
    clips = sorted((data_folder() / "signers").glob("*.mkv"))
    pictures = [frame.image for clip in clips for frame in open_source(clip)]
    enrolled = Recognizer.create()
    enrolled.enroll("Signer", clips[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clips.h5"
        plain, _ = best_time(lambda: deque(Recognizer(enrolled.model).watch(pictures), 0), 1)
        recorded, _ = best_time(lambda: deque(Recognizer(enrolled.model).watch(pictures, record=path), 0), 1)
        replayed, _ = best_time(lambda: _replayed(path), 2)
        size = path.stat().st_size / len(pictures)
        live = _live_row(Recognizer(enrolled.model), pictures[:LIVE_FRAMES], Path(folder) / "live.h5")
    timed = {"Labelling": plain, "Labelling and recording": recorded, "Replay": replayed}
    return "\n\n".join(
        [
            "## Recording and replay",
            headline("Replaying a 640x480 recording", f"{len(pictures) / replayed:.0f} frames/s"),
            f"The signers' clips joined ({len(pictures):,} frames of 640x480 at {FPS} a second), learning on, through "
            f"the Python interface. Replay includes opening and decoding. The file takes {size / 1000:.0f} kB a frame.",
            table(
                ["", "Frames/s", "Times real time"],
                [[name, f"{len(pictures) / s:.0f}", f"{len(pictures) / s / FPS:.1f}"] for name, s in timed.items()],
            ),
            f"The same clips enlarged to 1280x720, from a local MJPEG server at {FPS} frames a second, labelled and "
            "recorded. The delay runs from a frame's arrival to its result.",
            table(["Frames recorded", "Dropped", "Median delay, ms", "99th percentile, ms"], [live]),
        ]
    )


if __name__ == "__main__":
    print(report())
