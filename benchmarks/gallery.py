"""What a large gallery costs."""

import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import best_time, headline, table
from benchmarks.protocols import lfw_people
from benchmarks.starter import LFW_GUESS
from benchmarks.watch import joined_clips, ours, signers_model
from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.faces.alignment import align_detected
from streamfaces.faces.crops import encode_crop
from streamfaces.model.gallery import Person
from streamfaces.model.model import Model
from streamfaces.system.process_settings import single_threaded

SAMPLES = 2


def crowd(size: int) -> list[Person]:
    """People made of real faces: LFW's photos in turn, each sample at another brightness."""
    photos = cycle(photo for photos in lfw_people().values() for photo in photos)
    crops = (align_detected(cv2.imread(str(photo)), LFW_GUESS, None).crop for photo in islice(photos, size))
    return [
        Person(
            f"person {index}", tuple(encode_crop(cv2.convertScaleAbs(crop, alpha=1 - 0.2 * k)) for k in range(SAMPLES))
        )
        for index, crop in enumerate(crops)
    ]


def row(folder: Path, video: Path, start: Model, people: list[Person]) -> list[str]:
    began, path = time.perf_counter(), folder / f"{len(people)}.h5"
    model = start.with_gallery(start.gallery.with_people(people))
    projecting = time.perf_counter() - began
    saving, _ = best_time(lambda: Recognizer(model).save(path), 1)
    loading, recognizer = best_time(lambda: Recognizer.load(path))
    embedding = model.describe(np.array([next(recognizer.identify(portrait("hopper"))).faces[0].crop]))[0]
    with single_threaded():
        matching, _ = best_time(lambda: [model.matcher.ranking(embedding, 0.005) for _ in range(200)])
    rate, *_ = ours(path, video)
    adding, _ = best_time(lambda: (recognizer.enroll("one more", portrait("hopper")), recognizer.save()), 1)
    seconds = [f"{value:.2f} s" for value in (projecting, saving, loading, adding)]
    return [
        f"{len(model.gallery):,}",
        f"{matching / 200 * 1e3:.2f} ms",
        f"{rate:.0f}",
        *seconds,
        f"{path.stat().st_size / 1e6:.0f} MB",
    ]


def report() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, people = Path(name), crowd(9998)
        video = joined_clips(folder / "signers.mp4", 4)
        start = Recognizer.load(signers_model(folder / "two.h5", network="none")).model
        rows = [row(folder, video, start, people[:size]) for size in (8, 998, 9998)]
    header = [
        "People",
        "Match a face",
        "`watch`, frames/s",
        "Project",
        "Save",
        "Load",
        "Enrol one more and save",
        "File",
    ]
    return (
        f"## Large galleries\n\n{headline(f'Projecting {rows[-1][0]} people after a learning step', rows[-1][3])}\n\n"
        f"Two signers, and LFW photos as people of {SAMPLES} samples each, on eigenfaces alone. "
        "A network adds one run for each sample, once. `watch` is the whole "
        f"command on the joined signers' clips.\n\n{table(header, rows)}"
    )


if __name__ == "__main__":
    print(report())
