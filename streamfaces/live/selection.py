"""Which of a stream's faces teach the basis, in what form and with what weight.

Whitening shrinks what the basis sees often. It should shrink how a face varies and what everyone in a room has in
common, but never what sets one person apart, who may be enrolled now or later. So a face in a video teaches without
its identity, and separate photos of strangers teach as they are only where they show something new.
"""

from typing import NamedTuple

import numpy as np

from streamfaces.live.observation import Observation
from streamfaces.model.matching.likeness import surely_two_people
from streamfaces.model.matching.sketch import estimated_cosines, sketch
from streamfaces.model.matching.unusualness import beyond
from streamfaces.model.model import Model
from streamfaces.model.teaching import weight_of_next

REMEMBERED_FACES = 1024
# Faces with this cosine are one look: one person, in about one pose. The n-th of a look counts 1/n, and only so many
# are taken, so that someone who sits in view all day weighs as much as a few photos.
SAME_LOOK = 0.5
FACES_PER_LOOK = 16
NOVEL = (0.15, 0.35)  # the unusualness from which a photo shows something new, and from which it surely does
FEW_PEOPLE = 5  # what no more than these have in common may be who they are, and not their room


class Example(NamedTuple):
    row: np.ndarray  # float16
    weight: float


class FaceSelector:
    """One for each stream, since what the people in view have in common belongs to its camera and room."""

    def __init__(self, width: int) -> None:
        self._examples: list[Example] = []
        self._sketches = np.zeros((-(-width // 64), REMEMBERED_FACES), np.uint64)  # of the latest faces, in a ring
        self._unusualness = np.zeros(REMEMBERED_FACES, np.float32)  # of the same
        self._faces_taken = 0
        self._average_person = np.zeros(width, np.float32)
        self._people_seen = 0
        self._average_photo = np.zeros(width, np.float32)
        self._photos_seen = 0

    def take_examples(self) -> list[Example]:
        examples, self._examples = self._examples, []
        return examples

    def add_unfiltered(self, seen: Observation) -> None:
        """For a basis that knows too little to tell one look from another."""
        self._add(seen.row, seen, 1.0)

    def add_photo(self, seen: Observation, model: Model) -> None:
        """An unusual photo teaches as it is. An ordinary one has little to show but a person, perhaps of an album."""
        cosines = self._likeness_to(seen)
        if (alike := np.count_nonzero(cosines > SAME_LOOK)) >= FACES_PER_LOOK:
            return
        self._photos_seen += 1
        self._average_photo += (seen.row - self._average_photo) / min(self._photos_seen, REMEMBERED_FACES)
        # Without a starter, everything is new to the basis.
        novelty = float(np.interp(seen.embedding.unusualness, NOVEL, (0, 1))) if model.features.starter else 1.0
        shared = self._average_photo - model.basis.space.mean
        self._add(seen.row - (1 - novelty) * shared, seen, max(weight_of_next(cosines), novelty / (1 + alike)))

    def add_variation(self, seen: Observation, usual_row: np.ndarray | None, model: Model) -> None:
        """Takes how a face differs from its track's usual one, as if it belonged to the average person seen.

        A track's first face has no `usual_row`. It counts only if it shows somebody new.
        """
        cosines = self._likeness_to(seen)
        if not len(cosines) or cosines.max() < surely_two_people(model.matcher.metric):
            self._people_seen += 1
            self._average_person += (seen.row - self._average_person) / min(self._people_seen, REMEMBERED_FACES)
        elif usual_row is None:
            return
        mean = model.basis.space.mean
        trust_in_average = max(1 - FEW_PEOPLE / max(self._people_seen, 1), 0)
        centre = mean + trust_in_average * (self._average_person - mean)
        row = centre if usual_row is None else centre + seen.row - usual_row
        if (alike := np.count_nonzero(cosines > SAME_LOOK)) < FACES_PER_LOOK:
            self._add(row, seen, 1 / (1 + alike))

    def _likeness_to(self, seen: Observation) -> np.ndarray:
        """Of each remembered face."""
        face, probe, taken = seen.embedding, sketch(seen.embedding.vector), slice(self._faces_taken)
        cosines = estimated_cosines(self._sketches[: len(probe), taken], probe, len(face.vector))
        return beyond(cosines, face.unusualness * self._unusualness[taken])

    def _add(self, row: np.ndarray, seen: Observation, weight: float) -> None:
        self._examples.append(Example(row.astype(np.float16), weight))
        probe, place = sketch(seen.embedding.vector), self._faces_taken % REMEMBERED_FACES
        self._sketches[: len(probe), place], self._unusualness[place] = probe, seen.embedding.unusualness
        self._faces_taken += 1
