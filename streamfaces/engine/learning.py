"""Learning from a stream: which faces teach, how much, and the step that makes a new model of them.

Whitening shrinks what the basis sees often. It should shrink how a face varies and what everyone in a room has in
common, but never what sets one person apart, who may be enrolled now or later. So a face in a video teaches without
its identity. Only separate photos of strangers teach as they are.
"""

from dataclasses import dataclass

import numpy as np

from streamfaces.matching.sketch import estimated_cosines, sketch
from streamfaces.model import Model
from streamfaces.subspace.pca import update, with_spares

CAPACITY = 1024
# Faces with this cosine are one look of one person. The n-th of a look counts 1/n, and only so many are
# taken, so that someone who sits in view all day weighs as much as a few photos.
SAME_LOOK = 0.5
FACES_PER_LOOK = 16
SAME_PERSON = 0.3
FEW_PEOPLE = 5  # what no more than these have in common may be who they are, and not their room


@dataclass(frozen=True, eq=False)
class Lesson:
    """The input of one learning step."""

    rows: np.ndarray
    weights: np.ndarray
    ica_rows: np.ndarray | None  # the whole reservoir, when a refresh is due


class Reservoir:
    """The latest faces that were worth learning, in a ring. It is never saved with a model."""

    def __init__(self, width: int) -> None:
        self.rows = np.zeros((CAPACITY, width), np.float16)
        self.weights = np.zeros(CAPACITY, np.float32)
        self.sketches = np.zeros((-(-width // 64), CAPACITY), np.uint64)
        self.average = np.zeros(width, np.float32)  # of the different people seen
        self.people = 0
        self.taken = 0  # in all
        self.learned = 0  # of those; the others are the pending block
        self.refreshed = 0  # how many had been taken at the last ICA refresh

    @property
    def pending(self) -> int:
        return self.taken - self.learned

    def take(self, row: np.ndarray, embedding: np.ndarray) -> None:
        """Takes a face as it is, for a basis that knows too little to tell one person from another."""
        self._add(row, sketch(embedding), alike=0)

    def offer_photo(self, row: np.ndarray, embedding: np.ndarray) -> None:
        probe = sketch(embedding)
        self._add(row, probe, int((self._cosines(probe) > SAME_LOOK).sum()))

    def offer_sighting(
        self, row: np.ndarray, usual: np.ndarray | None, embedding: np.ndarray, mean: np.ndarray
    ) -> None:
        """Takes how a face differs from its track's usual one, as if it belonged to the average person seen."""
        probe = sketch(embedding)
        cosines = self._cosines(probe)
        newcomer = bool(cosines.max(initial=0) < SAME_PERSON)
        if newcomer:
            self.people += 1
            self.average = self.average + (row - self.average) / min(self.people, CAPACITY)
        elif usual is None:
            return
        centre = mean + max(1 - FEW_PEOPLE / max(self.people, 1), 0) * (self.average - mean)
        self._add(centre if usual is None else centre + row - usual, probe, int((cosines > SAME_LOOK).sum()))

    def _cosines(self, probe: np.ndarray) -> np.ndarray:
        return estimated_cosines(self.sketches[: len(probe), : self.taken], probe)

    def _add(self, row: np.ndarray, probe: np.ndarray, alike: int) -> None:
        if alike < FACES_PER_LOOK and self.pending < CAPACITY:
            slot = self.taken % CAPACITY
            self.rows[slot], self.weights[slot], self.sketches[: len(probe), slot] = row, 1 / (1 + alike), probe
            self.taken += 1

    def take_lesson(self) -> Lesson:
        slots = np.arange(self.learned, self.taken) % CAPACITY
        self.learned = self.taken
        due = self.taken - self.refreshed >= min(self.taken, CAPACITY) // 3
        if due:
            self.refreshed = self.taken
        return Lesson(self.rows[slots], self.weights[slots], self.rows[: self.taken].copy() if due else None)


def learn(model: Model, lesson: Lesson) -> Model:
    settings = model.settings
    rows = lesson.rows.astype(np.float32)
    space = update(model.basis.space, rows, with_spares(settings.components), weights=lesson.weights)
    basis = model.basis.moved_to(space, len(rows))
    if lesson.ica_rows is not None:
        basis = basis.refreshed(lesson.ica_rows.astype(np.float32), settings.ica)
    return model.with_basis(basis)
