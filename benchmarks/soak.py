"""Whether a long watch stays level: `python -m benchmarks.soak [FRAMES]`."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.common import table
from benchmarks.protocols import lfw_people, signers
from benchmarks.watch import signers_model
from streamfaces import Recognizer, open_source
from streamfaces.live.visits import Visits

PARTS = 10


def comings_and_goings() -> Iterator[np.ndarray]:
    """The signers in turn, and between their clips an empty room or a passer-by who has never been seen."""
    clips = [
        [frame.image[:360, 120:520].copy() for frame in open_source(clip)] for p in signers().values() for clip in p
    ]
    photos, empty = [photo for photos in lfw_people().values() for photo in photos], np.full_like(clips[0][0], 170)
    for turn in range(sys.maxsize):
        yield from clips[turn % len(clips)]
        yield from [empty] * 5
        photo = cv2.imread(str(photos[turn % len(photos)]))
        for step in range(15):
            frame = empty.copy()
            frame[90:260, 3 * step + 60 : 3 * step + 230] = photo
            yield frame


def report(frames: int = 50_000) -> str:
    process, rows, visits = psutil.Process(), [], Visits()
    with tempfile.TemporaryDirectory() as folder:
        recognizer = Recognizer.load(signers_model(Path(folder, "model.h5")))
        results, memory = recognizer.watch(comings_and_goings(), autosave=True), []
        clock = time.thread_time()
        for count, result in enumerate(results, 1):
            visits.update(result, recognizer.model)
            if count % 100 == 0:
                memory.append(process.memory_info().rss / 1e6)
            if count % (frames // PARTS) == 0:
                spent = (time.thread_time() - clock) / (frames // PARTS) * 1e3
                seen = recognizer.model.basis.faces_seen
                rows.append([f"{count:,}", f"{seen:,}", f"{np.median(memory):.0f}", process.num_fds(), f"{spent:.2f}"])
                clock, memory = time.thread_time(), []
            if count == frames:
                break
        results.close()
    header = ["Frames", "Faces learned", "Memory, MB", "Open files", "CPU ms a frame"]
    return (
        "## A long run\n\nOne `watch` with learning and saving on, of the signers with a new passer-by after every "
        "clip. Each row covers a tenth of the run: the median memory, which includes about 600 MB of source "
        "frames, and the frame loop's CPU time. The first tenth is the warm-up.\n\n"
        + table(header, [rows[i] for i in (1, 4, 7, 9)])
    )


if __name__ == "__main__":
    print(report(*map(int, sys.argv[1:])))
