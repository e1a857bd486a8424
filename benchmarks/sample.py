"""Remakes recordings/sample.h5 from the demo's portraits, as is due after a change to what the engine decides.

Run it as `python benchmarks/sample.py`. With `-m` it would get the benchmarks' BLAS kernel, not the usual one.
"""

import tempfile
from collections.abc import Generator
from itertools import islice
from pathlib import Path

import cv2

from streamfaces import Recognizer
from streamfaces.demo import ENROLLED, portrait, scene
from streamfaces.recording.recorder import Recorder
from streamfaces.sources import Frame, Source

SAMPLE = Path(__file__).parents[1] / "recordings" / "sample.h5"
FPS = 10
SIZE = (480, 270)
LATER, LATER_AT = "Grace Hopper", 25  # a stranger until she is enrolled at this frame


class Scene(Source):
    def _frames(self) -> Generator[Frame]:
        for index, picture in enumerate(islice(scene(), 0, None, 3)):
            yield Frame(cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA), index, index / FPS, self.name)


def make(path: Path) -> None:
    """The basis is cut down, since it is most of a file, and it needs no weights."""
    recognizer = Recognizer.create(detector="cascade", components=16, ica=0, network="none")
    recognizer.enroll(ENROLLED, portrait("collins"))
    for result in recognizer.watch(Scene("demo", fps=FPS), record=Recorder(path, quality=50)):
        if result.frame == LATER_AT - 1:
            recognizer.enroll(LATER, portrait("hopper"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(draft := Path(folder) / SAMPLE.name)
        SAMPLE.write_bytes(draft.read_bytes())
    print(f"{SAMPLE.name}: {SAMPLE.stat().st_size:,} bytes")
