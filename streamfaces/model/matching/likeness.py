"""Comparing faces with each other, where no enrolled person is involved: are two one person, and which are varied?"""

from collections.abc import Sequence

import numpy as np

from streamfaces.model.matching.metric import Metric

# Seen by one camera within a short time, two faces of one person have a higher cosine than this, and two people a
# lower one. Within two deviations of the metric's noise it could be either, and each caller takes the safe side.
SAME_PERSON = 0.37
DOUBTFUL_DEVIATIONS = 2
DUPLICATE = 0.9999  # the cosine of two copies of one picture


def surely_one_person(metric: Metric) -> float:
    """The cosine from which two faces are one person."""
    return SAME_PERSON + DOUBTFUL_DEVIATIONS * metric.noise


def surely_two_people(metric: Metric) -> float:
    """The cosine below which two faces are two people."""
    return SAME_PERSON - DOUBTFUL_DEVIATIONS * metric.noise


def linked_to(anchor: int, alike: np.ndarray) -> np.ndarray:
    """Which rows can be reached from `anchor`, given for each pair of them whether they are alike.

    So a turning head is followed through a chain of like faces.
    """
    same = np.arange(len(alike)) == anchor
    while (reached := same | alike[same].any(axis=0)).sum() > same.sum():
        same = reached
    return same


def most_varied(embeddings: np.ndarray, count: int) -> Sequence[int]:
    """Up to `count` rows that stand for all of them, without duplicates.

    Each pick most raises the likeness of every row to its closest pick. Unlike picking the farthest row,
    this does not collect the freaks.
    """
    likeness = embeddings @ embeddings.T
    covered = np.full(len(likeness), -1.0)
    picks: list[int] = []
    while len(picks) < count and (covered < DUPLICATE).any():
        gains = np.maximum(likeness - covered, 0).sum(axis=1) * (covered < DUPLICATE)
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[picks[-1]])
        covered[picks[-1]] = 1
    return sorted(picks)
