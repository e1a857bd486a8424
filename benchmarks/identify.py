"""`identify` on one frame from Python, beside OpenCV's YuNet with SFace or LBPH on the same frames."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.clip_trials import frames_of
from benchmarks.common import best_time, headline, table
from benchmarks.protocols import signers
from benchmarks.watch import Lbph, SFace, signers_model
from streamfaces import Recognizer

EVERY = 15  # frames


def milliseconds(label: Callable[[np.ndarray], object], frames: list[np.ndarray]) -> float:
    label(frames[0])
    return 1000 * median(best_time(lambda frame=frame: label(frame), 1)[0] for frame in frames)


def report() -> str:
    frames = [frame for clips in signers().values() for clip in clips for frame in frames_of(clip)[::EVERY]]
    rows = []
    for title, network, peer in (("Defaults", "sface", SFace()), ("Eigenfaces alone", "none", Lbph())):
        with tempfile.TemporaryDirectory() as folder:
            recognizer = Recognizer.load(signers_model(Path(folder) / "model.h5", network=network))
        ours = milliseconds(lambda frame, recognizer=recognizer: next(recognizer.identify(frame)), frames)
        theirs = milliseconds(peer.label, frames)
        rows.append([title, f"{ours:.1f} ms", f"{theirs:.1f} ms with {peer.name}"])
    default, alone = rows
    return "\n\n".join(
        [
            "## One picture",
            headline("`identify` on one frame from Python", f"{default[1]}; {alone[1]} on eigenfaces alone"),
            f"The median of {len(frames)} frames of 640x480, with two people enrolled. Most of the time goes into one "
            "YuNet scan at full size, since nothing tells where the faces of a single picture are.",
            table(["", "`Recognizer.identify`", "OpenCV's YuNet"], rows),
        ]
    )


if __name__ == "__main__":
    print(report())
