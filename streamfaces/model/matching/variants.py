"""The metrics of the methods other than the default. None gives an embedding wider than the features."""

from copy import replace
from dataclasses import dataclass
from functools import reduce

import numpy as np

from streamfaces.model.matching.metric import Metric, unit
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

    def embed(self, rows: np.ndarray) -> np.ndarray:
        return unit(np.subtract(rows, self.mean, dtype=np.float32) @ self.directions.T * self.gains)


@dataclass(frozen=True, eq=False)
class SelectedMetric(Metric):
    """A metric over some of the features."""

    kept: np.ndarray

    def embed(self, rows: np.ndarray) -> np.ndarray:
        return super().embed(rows[..., self.kept])


@dataclass(frozen=True, eq=False)
class BlendedMetric(Metric):
    """A method's coordinates beside the whole face.

    A few coordinates can tell the enrolled people apart, but not from strangers: along the one Fisherface of two
    people, everybody is one of the two. So a score is `share` of the cosine there, and the rest of the whole face's.
    """

    steps: Steps
    share: float

    def embed(self, rows: np.ndarray) -> np.ndarray:
        own = _coordinates(self.steps, rows)
        whole = unit(super().embed(rows)[..., own.shape[-1] :])
        return unit(np.concatenate([own * self.share**0.5, whole * (1 - self.share) ** 0.5], axis=-1))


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
