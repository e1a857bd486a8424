"""Comparing a network's opinion of a face with its opinions of the enrolled people.

A network, too, finds two strangers more alike when they share a pose, a light or a cover. The leading eigenfaces
describe just that, so each opinion carries the face's setting, and what two settings share is taken out of the score.
Stripes or a mesh over the whole picture are no part of any eigenface, so the setting ends with the face's pattern.

A wide lens or a camera above the door changes the shape of every face, which the network takes for identity. That
moves SFace's embeddings along a few known directions, so what two faces share there is taken out as well.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from streamfaces.faces.starter import packaged_arrays
from streamfaces.model.matching.calibration import NetworkCalibration
from streamfaces.model.matching.unusualness import beyond

EIGENFACES, PATTERN_WIDTH = 100, 32
SETTING_WIDTH = EIGENFACES + PATTERN_WIDTH
MOST_FROM_A_LENS = 0.28  # of a cosine, so that somebody whose face really has an odd shape is still recognised
MOST_FROM_A_PATTERN = 0.15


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
    along_eigenfaces, pattern = np.s_[..., -SETTING_WIDTH:-PATTERN_WIDTH], np.s_[..., -PATTERN_WIDTH:]
    shared = calibration.same_setting * _overlap(these[along_eigenfaces], those[along_eigenfaces])
    shared += np.minimum(_overlap(these[pattern], those[pattern]), MOST_FROM_A_PATTERN)
    if calibration.same_lens:
        shared += np.minimum(calibration.same_lens * _overlap(_bend_of(these), _bend_of(those)), MOST_FROM_A_LENS)
    return beyond(embedding_in(these) @ embedding_in(those).T, shared)


def _overlap(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Squared, so that the little which any two faces share by chance hardly counts."""
    return np.maximum(these @ those.T, 0) ** 2


def _bend_of(opinions: np.ndarray) -> np.ndarray:
    return (embedding_in(opinions) - _lenses()["mean"]) @ _lenses()["axes"]


@cache
def _lenses() -> dict[str, np.ndarray]:
    return packaged_arrays("lenses")
