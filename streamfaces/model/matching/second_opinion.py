"""Comparing a network's opinion of a face with its opinions of the enrolled people.

A network, too, finds two strangers more alike when they share a pose, a light or a cover. The leading eigenfaces
describe just that, so each opinion carries the face's setting, and what two settings share is taken out of the score.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamfaces.model.matching.calibration import NetworkCalibration
from streamfaces.model.matching.unusualness import beyond

SETTING_WIDTH = 100


@dataclass(frozen=True, eq=False)
class NetworkGallery:
    """The enrolled people as a network sees them. A face scores its mean likeness to a person's samples.

    Scaling that mean to unit length would raise strangers' scores with the number of samples from one room.
    """

    calibration: NetworkCalibration
    samples: np.ndarray  # (all samples, width) float16 opinions, person after person
    counts: np.ndarray  # (people,)

    def shortlist(self, opinion: np.ndarray, count: int) -> np.ndarray:
        return np.argpartition(embedding_in(self._templates) @ embedding_in(opinion), -count)[-count:]

    def scores(self, opinions: np.ndarray, people: np.ndarray | slice) -> np.ndarray:
        return likeness(opinions, self._templates[people], self.calibration)

    @cached_property
    def _templates(self) -> np.ndarray:
        sums = np.add.reduceat(self.samples.astype(np.float32), np.cumsum(self.counts) - self.counts)
        return sums / self.counts[:, None].astype(np.float32)


def embedding_in(opinions: np.ndarray) -> np.ndarray:
    return opinions[..., :-SETTING_WIDTH]


def likeness(these: np.ndarray, those: np.ndarray, calibration: NetworkCalibration) -> np.ndarray:
    """The network's score for each of these opinions against each of those."""
    same_setting = np.maximum(these[..., -SETTING_WIDTH:] @ those[..., -SETTING_WIDTH:].T, 0) ** 2
    return beyond(embedding_in(these) @ embedding_in(those).T, calibration.same_setting * same_setting)
