"""Streamed statistics of labelled rows, and the class-variance ratio of Bartlett and Sejnowski (1997)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from streamfaces.subspace.batch import Rows, slices


@dataclass(frozen=True, eq=False)
class ClassStatistics:
    """Add those of two sets of rows with `+`."""

    labels: np.ndarray  # (c,), sorted
    counts: np.ndarray  # (c,)
    means: np.ndarray  # (c, d)
    within: np.ndarray  # the scatter about the class means: (d, d), or only its diagonal

    @property
    def mean(self) -> np.ndarray:
        return self.counts @ self.means / self.counts.sum()

    def __add__(self, other: ClassStatistics) -> ClassStatistics:
        return pooled(np.union1d(self.labels, other.labels), [self, other], self.within.shape)


@dataclass(frozen=True, eq=False)
class Selection:
    ratios: np.ndarray  # (d,), reshape it to draw the map
    kept: np.ndarray  # (n,) indices, the best first

    def project(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., self.kept]


def class_statistics(rows: Rows, labels: np.ndarray, *, full: bool = False) -> ClassStatistics:
    """The count, mean and scatter of each class.

    Args:
        rows: (N, d) array, memory map or HDF5 dataset.
        labels: (N,) each row's class.
        full: Keeps the whole within-class scatter, which LDA needs, and not only its diagonal.
    """
    labels, width = np.asarray(labels), rows.shape[1]
    parts = (_of_block(rows[part], labels[part], full) for part in slices(rows))
    return pooled(np.unique(labels), parts, (width, width) if full else (width,))


def variance_ratios(statistics: ClassStatistics) -> np.ndarray:
    """For each feature, the scatter of the class means over the summed scatter within the classes."""
    between = _scatter(statistics.means - statistics.mean, full=False)
    within = statistics.within if statistics.within.ndim == 1 else np.diag(statistics.within)
    # The floor keeps a feature that no class varies in finite, and a constant one at zero.
    floor = 1e-12 * (between + len(statistics.labels) * 1e-6 * statistics.mean**2) + np.finfo(np.float64).tiny
    return between / np.maximum(within, floor)


def select_features(statistics: ClassStatistics, count: int) -> Selection:
    """The features with the highest class-variance ratio.

    Args:
        statistics: From `class_statistics`.
        count: How many features to keep.
    """
    ratios = variance_ratios(statistics)
    return Selection(ratios, np.argsort(-ratios, kind="stable")[:count])


def _scatter(rows: np.ndarray, full: bool) -> np.ndarray:
    return rows.T @ rows if full else np.einsum("ij,ij->j", rows, rows)


def _of_block(block: np.ndarray, labels: np.ndarray, full: bool) -> ClassStatistics:
    from scipy.sparse import csr_array

    present, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    rows = block.astype(np.float64)
    means = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ rows
    means /= counts[:, None]
    rows -= means[codes]
    return ClassStatistics(present, counts, means, _scatter(rows, full))


def pooled(labels: np.ndarray, parts: Iterable[ClassStatistics], shape: tuple[int, ...]) -> ClassStatistics:
    """The sum of many parts, given all their `labels` in order and the `shape` of their scatter."""
    counts, means, within = (
        np.zeros(len(labels), np.int64),
        np.zeros((len(labels), shape[0])),
        np.zeros(shape),
    )
    for part in parts:
        places = np.searchsorted(labels, part.labels)
        known = counts[places] > 0
        means[places[~known]] = part.means[~known]
        old, new = counts[places[known], None], part.counts[known, None]
        shift = part.means[known] - means[places[known]]
        means[places[known]] += shift * (new / (old + new))
        within += part.within + _scatter(shift * np.sqrt(old * (new / (old + new))), len(shape) == 2)
        counts[places] += part.counts
    return ClassStatistics(labels, counts, means, within)
