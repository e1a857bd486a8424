"""The signers' clips, watched one after another with learning on."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.protocols import signers
from streamfaces import Recognizer, open_source
from streamfaces.model.model import Model

SETTLING_FRAMES = 14  # of each clip, in which a missing name does not count
PROMPT_FRAMES = 5


@dataclass
class ClipScore:
    counts: Counter

    def __add__(self, other: ClipScore) -> ClipScore:
        return ClipScore(self.counts + other.counts)

    @property
    def right(self) -> float:
        return 100 * self.counts["right"] / max(self.counts["known"], 1)

    @property
    def strangers_named(self) -> float:
        return 100 * self.counts["named"] / max(self.counts["strangers"], 1)

    @property
    def prompt(self) -> float:
        """The share of an enrolled person's clips that have the name in their fifth frame."""
        return 100 * self.counts["prompt"] / max(self.counts["clips"], 1)

    @property
    def confused(self) -> int:
        """Frames of an enrolled person that carry another's name."""
        return self.counts["confused"]


@cache
def frames_of(clip: Path) -> list[np.ndarray]:
    return [frame.image for frame in open_source(clip)]


def galleries(size: int) -> list[dict[str, Path]]:
    """Every choice of people, each time enrolled from other clips."""
    people = signers()
    return [
        {name: people[name][turn % len(people[name])] for name in names}
        for turn, names in enumerate(combinations(people, size))
    ]


def enrolled(model: Model, gallery: dict[str, Path]) -> Recognizer:
    recognizer = Recognizer(model)
    recognizer.enroll_many({name: [frames_of(clip)] for name, clip in gallery.items()})
    return recognizer


def enrolled_from_one_frame(model: Model, gallery: dict[str, Path]) -> Recognizer:
    recognizer = Recognizer(model)
    recognizer.enroll_many({name: [frames_of(clip)[0]] for name, clip in gallery.items()})
    return recognizer


def watched(recognizer: Recognizer, gallery: dict[str, Path], learn: bool = True) -> ClipScore:
    """The other clips as one stream, so that every change of person is a hard cut."""
    clips = sorted((clip, name) for name, clips in signers().items() for clip in clips if clip != gallery.get(name))
    truths = [(name, index) for clip, name in clips for index in range(len(frames_of(clip)))]
    results = recognizer.watch((image for clip, _ in clips for image in frames_of(clip)), learn=learn)
    counts = Counter()
    for result, (person, index) in zip(results, truths, strict=True):
        names = {face.name for face in result.faces} - {None}
        if person not in gallery:
            counts.update(strangers=1, named=int(bool(names)))
            continue
        counts.update(confused=int(bool(names - {person})))
        counts.update(clips=int(index == 0), prompt=int(index == PROMPT_FRAMES - 1 and person in names))
        if index >= SETTLING_FRAMES:
            counts.update(known=1, right=int(person in names))
    return ClipScore(counts)
