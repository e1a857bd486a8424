"""`watch` on 4K videos with a hundred faces in view, beside an OpenCV loop of YuNet and SFace."""

import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.clip_trials import frames_of
from benchmarks.common import headline, table
from benchmarks.protocols import london, signers
from benchmarks.watch import SFace, ours, signers_model

FACES, FRAMES = 100, 300
HEIGHT, WIDTH = 2160, 3840
COLUMNS, SIDE = 13, 256  # of the grid, and of each person's tile in pixels
PEER_FRAMES = 3


def swaying_portrait(person: int, frame: int) -> np.ndarray:
    sway = round(15 * np.sin(frame / 10 + person)), round(10 * np.cos(frame / 13 + person))
    return np.roll(_portraits()[person], sway, axis=(1, 0))


def signer(person: int, frame: int) -> np.ndarray:
    """The clips run forwards and backwards, each copy from another frame."""
    clips = _clips()
    clip = clips[person % len(clips)]
    there_and_back = clip + clip[::-1]
    return there_and_back[(frame + 13 * (person // len(clips))) % len(there_and_back)]


@cache
def _portraits() -> list[np.ndarray]:
    return [_tile(photo.image) for photo in london() if photo.role == "enrol"]


@cache
def _clips() -> list[list[np.ndarray]]:
    clips = [clip for clips in signers().values() for clip in clips]
    return [[_tile(frame[:330, 150:480]) for frame in frames_of(clip)] for clip in clips]


def _tile(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def crowd_video(path: Path, tile_of: Callable[[int, int], np.ndarray]) -> Path:
    image = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", 30, {"preset": "ultrafast"}, width=WIDTH, height=HEIGHT)
        for frame in range(FRAMES):
            for person in range(FACES):
                top, left = person // COLUMNS * (SIDE + 12), person % COLUMNS * (WIDTH // COLUMNS)
                image[top : top + SIDE, left : left + SIDE] = tile_of(person, frame)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode())
    return path


def report() -> str:
    rows, peer = [], SFace()
    with tempfile.TemporaryDirectory() as name:
        model = signers_model(Path(name) / "model.h5")
        for title, tile_of in (("Portraits that sway", swaying_portrait), ("Signers who all move at once", signer)):
            video = crowd_video(Path(name) / "crowd.mp4", tile_of)
            rate, _, peak = ours(model, video)
            rows.append([title, f"{rate:.1f}", f"{peer.run(video, PEER_FRAMES)[0]:.1f}", f"{peak:.0f} MB"])
    calm, lively = rows
    return "\n\n".join(
        [
            "## A crowd",
            headline(f"`watch` on {FACES} faces in 4K", f"{calm[1]} frames/s; {lively[1]} if all of them gesture"),
            f"The whole command at defaults, on {FRAMES} frames of {WIDTH}x{HEIGHT} with {FACES} people in a grid.",
            table(["Faces", "Frames/s", "An OpenCV loop of YuNet and SFace", "Peak memory"], rows),
        ]
    )


if __name__ == "__main__":
    print(report())
