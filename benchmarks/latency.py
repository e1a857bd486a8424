"""How long a live frame waits for its labels with the page open, and a new face for its box."""

import shutil
import sys
import tempfile
import time
from contextlib import closing
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.common import data_folder, headline, table
from streamfaces import Recognizer, open_source
from streamfaces.live import learner
from streamfaces.live.visits import Visits
from streamfaces.server.live_page import LivePage
from streamfaces.server.page import Page
from tests.support.browser import chromium
from tests.support.servers import MjpegServer

FPS = 30
CLIP_FRAMES = 60
WARM_UP = 3 * FPS  # frames of the empty room, while the browser loads the page
BITS, CELL = 12, 8  # each frame carries its number as a row of squares, to tell which were dropped
IN_TIME = 0.033


def stream() -> tuple[list[bytes], list[int]]:
    """The frames as JPEG files, and those at which a face appears."""
    with open_source(data_folder() / "scenes" / "corridor.mp4") as corridor:
        room = cv2.resize(next(iter(corridor)).image, (640, 480))
    frames, entrances = [], []

    def add(image: np.ndarray) -> None:
        image = image.copy()
        image[:CELL, : BITS * CELL] = 255 * (len(frames) >> np.arange(BITS) & 1).repeat(CELL)[:, None]
        frames.append(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes())

    for number, clip in enumerate(sorted((data_folder() / "signers").glob("*.mkv"))):
        # Pauses of different lengths let faces appear at every phase of the search for new ones.
        for _ in range(32 + number % 7 if number else WARM_UP):
            add(room)
        entrances.append(len(frames))
        with open_source(clip) as source:
            for frame, _ in zip(source, range(CLIP_FRAMES), strict=False):
                add(frame.image)
    for _ in range(FPS):
        add(room)
    return frames, entrances


def number_of(image: np.ndarray) -> int:
    return int((image[CELL // 2, CELL // 2 : BITS * CELL : CELL, 1] > 127) @ (1 << np.arange(BITS)))


def surroundings(pipe: Connection, frames: list[bytes], program: str) -> None:
    """The camera and the browser, in a process of their own."""
    with MjpegServer(frames, fps=FPS) as camera, chromium(program) as browser:
        tab = browser.new_page(viewport={"width": 1120, "height": 720})
        pipe.send(camera.url)
        tab.goto(pipe.recv())
        pipe.recv()
        pipe.send(tab.locator("#status").inner_text())


def measure(frames: list[bytes], folder: Path) -> tuple[np.ndarray, np.ndarray, list[tuple[float, float]]]:
    """When each frame arrived and was labelled (NaN if dropped), whether it had a box, and the learning steps."""
    program = shutil.which("chromium") or sys.exit("The latency benchmark needs the program chromium on PATH.")
    recognizer = Recognizer.open(folder / "model.h5")
    recognizer.enroll("A", data_folder() / "signers" / "again.mkv")
    times, boxed, steps = np.full((len(frames), 2), np.nan), np.zeros(len(frames), bool), []
    learn = learner.learn

    def timed_learn(*arguments):
        began, model = time.monotonic(), learn(*arguments)
        steps.append((began, time.monotonic()))
        return model

    pipe, other_end = get_context("spawn").Pipe()
    process = get_context("spawn").Process(target=surroundings, args=(other_end, frames, program), daemon=True)
    process.start()
    other_end.close()
    visits = Visits()
    feed = LivePage(recognizer, visits, live=True)
    with (
        Page(feed) as page,
        patch.object(learner, "learn", timed_learn),
        closing(recognizer.watch(pipe.recv(), autosave=True)) as results,
    ):
        page.start()
        pipe.send(page.link)
        for result in results:
            visits.update(result, recognizer.model)
            feed.add(result)
            number = number_of(result.image)
            times[number], boxed[number] = (result.arrived, time.monotonic()), bool(result.faces)
            if number >= len(frames) - FPS:
                break
        pipe.send("done")
        if (status := pipe.recv()) != "Live":
            sys.exit(f"The page was not live at the end, but said: {status}")
    process.join()
    return times[:-FPS], boxed[:-FPS], steps


def report() -> str:
    frames, entrances = stream()
    with tempfile.TemporaryDirectory() as folder:
        times, boxed, steps = measure(frames, Path(folder))
    numbers, kept = np.arange(len(times)), ~np.isnan(times[:, 0])
    arrived = np.interp(numbers, numbers[kept], times[kept, 0])
    delays = np.where(kept, times[:, 1] - arrived, np.inf)
    learning = np.zeros(len(times), bool)
    for began, ended in steps:  # with the frame before which the step is installed
        learning |= (arrived >= began - IN_TIME) & (arrived <= ended + 1 / FPS)
    groups = {"All": numbers >= WARM_UP, "With a face": boxed, f"During {len(steps)} learning steps": learning}
    rows = [
        (
            name,
            f"{chosen.sum():,}",
            (chosen & ~kept).sum(),
            *(f"{1000 * delay:.1f}" for delay in np.percentile(delays[chosen & kept], [50, 99, 100])),
            f"{np.mean(delays[chosen] <= IN_TIME):.1%}",
        )
        for name, chosen in groups.items()
    ]
    waits = [times[at + boxed[at:].argmax(), 1] - arrived[at] for at in entrances if boxed[at : at + CLIP_FRAMES].any()]
    return (
        f"## Delay of a live stream\n\n{headline('A live camera', f'{rows[0][-1]} of frames are done in 33 ms')}\n\n"
        "The signers' clips, with an empty room between them, come as 640x480 MJPEG at "
        f"{FPS} frames/s from another process. Learning and saving are on, and headless Chromium shows the page on the "
        "same machine. The delay runs from a decoded frame's arrival to its labels; a dropped frame counts as late.\n\n"
        + table(["Frames", "Number", "Dropped", "Median, ms", "99%, ms", "Longest, ms", "Within 33 ms"], rows)
        + f"\n\n{len(waits)} of {len(entrances)} new faces got a box, after a median of {np.median(waits):.2f} s and "
        f"at most {max(waits):.2f} s."
    )


if __name__ == "__main__":
    print(report())
