"""The metrics of the methods other than the default. None gives an embedding wider than the features.

Only the default method finds covers, so nothing is painted over for these.
"""

from copy import replace
from dataclasses import dataclass
from functools import reduce

import numpy as np

from streamfaces.model.matching.covers import Covers
from streamfaces.model.matching.metric import Embedded, Metric, unit
from streamfaces.subspace.batch import Fitted
from streamfaces.subspace.pca import Eigenspace

type Steps = tuple[Fitted, ...]  # from feature rows to a method's coordinates, the most useful first

IMAGINED_STRANGERS = 128


def through(steps: Steps, rows: np.ndarray) -> np.ndarray:
    return reduce(lambda values, step: step.project(values), steps, rows).astype(np.float32, copy=False)


def embedding_width(metric: Metric, features: int) -> int:
    return len(metric.embed(np.zeros(features, np.float32)))


@dataclass(frozen=True, eq=False)
class SubspaceMetric(Metric):
    """Only what lies along the directions."""

    def describe(self, rows: np.ndarray, unpainted: np.ndarray | None = None) -> Embedded:
        visible = np.subtract(rows, self.mean, dtype=np.float32) * self.visibility(rows)
        return replace(super().describe(rows), vector=unit(visible @ self.directions.T * self.gains))


@dataclass(frozen=True, eq=False)
class SelectedMetric(Metric):
    """A metric over some of the features."""

    kept: np.ndarray

    def describe(self, rows: np.ndarray, unpainted: np.ndarray | None = None) -> Embedded:
        return super().describe(rows[..., self.kept])

    def visibility(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(rows.shape, np.float32)

    def knowing_the_usual(self, faces: Eigenspace, importance: np.ndarray, covers: Covers | None = None) -> Metric:
        """The kept features no longer lie on the grid, so the whole face counts as one place."""
        residual = (faces.total_variance - faces.variances.sum()) * len(self.kept) / len(faces.mean)
        total = float(faces.variances.sum() + residual)
        kept = replace(faces, mean=faces.mean[self.kept], components=faces.components[:, self.kept])
        return super().knowing_the_usual(replace(kept, total_variance=total), np.ones((1, 1), np.float32))


@dataclass(frozen=True, eq=False)
class BlendedMetric(Metric):
    """A method's coordinates beside the whole face.

    A few coordinates can tell the enrolled people apart, but not from strangers: along the one Fisherface of two
    people, everybody is one of the two. So a score is `share` of the cosine there, and the rest of the whole face's.
    """

    steps: Steps
    share: float

    def describe(self, rows: np.ndarray, unpainted: np.ndarray | None = None) -> Embedded:
        visible = self.mean + (rows - self.mean) * self.visibility(rows) if self.usual else rows
        own, whole = _coordinates(self.steps, visible), super().describe(rows)
        rest = unit(whole.vector[..., own.shape[-1] :])
        return replace(whole, vector=unit(np.concatenate([own * self.share**0.5, rest * (1 - self.share) ** 0.5], -1)))


def blended(whole: Metric, steps: Steps, space: Eigenspace) -> BlendedMetric:
    """Gives the two parts the shares at which they sway a stranger's score equally."""
    strangers = unit(_coordinates(steps, _imagined(space)))
    own_noise = float(np.sqrt(np.mean((strangers @ strangers.T)[np.triu_indices(len(strangers), 1)] ** 2)))
    share = whole.noise / (whole.noise + max(own_noise, whole.noise))
    own, rest = share * own_noise, (1 - share) * whole.noise
    noise = (own**2 + rest**2 + own * rest) ** 0.5  # both see one face, so they are taken to correlate by a half
    return BlendedMetric(**vars(replace(whole, noise=noise)), steps=steps, share=share)


def _coordinates(steps: Steps, rows: np.ndarray) -> np.ndarray:
    own = through(steps, np.atleast_2d(rows))[:, : rows.shape[-1] // 4]
    return unit(own.reshape(*rows.shape[:-1], own.shape[1]))


def _imagined(space: Eigenspace) -> np.ndarray:
    """Rows drawn from the Gaussian that `space` describes."""
    draws = np.random.default_rng(0).standard_normal((IMAGINED_STRANGERS, space.rank), np.float32)
    return space.reconstruct(draws * np.sqrt(space.variances)).astype(np.float32)
