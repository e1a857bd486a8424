"""How alike two faces are: the cosine after whitening, in the manner of probabilistic PCA.

The leading directions of the basis are shrunk to the level of the weakest, and what lies outside the basis
is kept as it is. Variance known to lie between people is partly spared, and the independent components are
weighted by how well they tell people apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamfaces.model.basis import Basis

WHITENED_SHARE = 0.75  # of the components; the rest is room for what the stream teaches
FACES_PER_DIRECTION = 4  # fewer cannot estimate a direction's variance
BETWEEN_SPARED = 0.7
PEOPLE_FOR_SEPARATIONS = 5
PEOPLE_FOR_HALF_TRUST = 10  # in what a gallery says about how faces vary
# The spectrum outside the whitened directions falls away from their level, and is taken to lie this far below it.
RESIDUAL_LEVEL = 0.25
# Few faces span few directions, which makes unrelated ones seem more often alike than they are. So the estimate of
# the noise is halved for a new basis, and counts in full from this many faces on.
FACES_FOR_FULL_NOISE = 1000
NETWORK_DIMENSIONS = 128  # that a network really uses, however many numbers it gives
ICA_WEIGHTS = (0.9, 1.1)  # a wider range cost accuracy on Gabor features, and gained none on pixels


@dataclass(frozen=True, eq=False)
class Metric:
    mean: np.ndarray  # (d,)
    directions: np.ndarray  # (k, d), orthonormal
    gains: np.ndarray  # (k,), what each direction is multiplied by
    noise: float  # the deviation of the cosine between unrelated faces

    @classmethod
    def plain(cls, width: int) -> Metric:
        """The cosine of the rows as they are."""
        empty = np.zeros((0, width), np.float32)
        return cls(np.zeros(width, np.float32), empty, np.zeros(0, np.float32), min(width, NETWORK_DIMENSIONS) ** -0.5)

    def embed(self, rows: np.ndarray) -> np.ndarray:
        centred = np.subtract(rows, self.mean, dtype=np.float32)
        centred += (centred @ self.directions.T * (self.gains - 1)) @ self.directions
        return unit(centred)


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows) + 1e-20)[..., None]


def fit_metric(
    basis: Basis, components: int, separations: np.ndarray | None = None, people: Sequence[np.ndarray] = ()
) -> Metric:
    """The metric that whitens how one person's face varies, as far as the basis can tell that.

    Args:
        basis: What is known of faces.
        components: The size of the basis, without its spares.
        separations: Each independent component's ratio of between-person to within-person variance, if known.
        people: Each person's feature rows, for a basis that does not know how people differ.
    """
    space = basis.space
    estimable = max(int(space.weight) // FACES_PER_DIRECTION, 1)
    rank = min(space.rank, int(components * WHITENED_SHARE), estimable)
    variances = space.variances[:rank].astype(np.float64)
    floor = max(variances[-1] if rank else 0.0, 1e-6 * space.total_variance, 1e-12)  # the level that all are shrunk to

    covariance = _covariance_to_whiten(basis, variances, people)
    if separations is not None and basis.unmixing.shape[1] <= rank:
        _weight_independent_components(covariance, basis.unmixing, separations)
    levels, axes = np.linalg.eigh(covariance)
    gains = np.sqrt(floor / np.maximum(levels, floor))

    whitened_variances = np.full(rank, floor) if basis.knows_people else gains**2 * (variances @ axes**2)
    residual = max(space.total_variance - variances.sum(), 0.0)
    noise = _noise(whitened_variances, residual, floor, space.weight)
    directions = axes.T.astype(np.float32) @ space.components[:rank].astype(np.float32)
    # Half precision is what the model file keeps, so a saved model decides exactly as this one.
    directions = directions.astype(np.float16).astype(np.float32)
    return Metric(space.mean.astype(np.float32), directions, gains.astype(np.float32), noise)


def _covariance_to_whiten(basis: Basis, variances: np.ndarray, people: Sequence[np.ndarray]) -> np.ndarray:
    """That of the leading coefficients, less what is known to tell people apart."""
    rank, covariance = len(variances), np.diag(variances)
    if basis.knows_people:
        known = min(rank, len(basis.between))
        covariance[:known, :known] -= BETWEEN_SPARED * basis.between[:known, :known]
    elif rank and people:
        deviations = np.concatenate([rows - rows.mean(axis=0) for rows in people]) @ basis.space.components[:rank].T
        within = deviations.T @ deviations / (len(deviations) - len(people))
        trust = len(people) / (len(people) + PEOPLE_FOR_HALF_TRUST)
        covariance += trust * (within - covariance)
    return covariance


def _weight_independent_components(covariance: np.ndarray, unmixing: np.ndarray, separations: np.ndarray) -> None:
    """Changes `covariance` in place. A component that seems to vary less is shrunk less, and so counts for more."""
    mixed = unmixing.shape[1]
    weights = np.clip(np.sqrt(separations / max(np.median(separations), 1e-9)), *ICA_WEIGHTS)
    scaling = np.eye(mixed) + np.linalg.pinv(unmixing) @ ((1 / weights - 1)[:, None] * unmixing)
    covariance[:mixed] = scaling @ covariance[:mixed]
    covariance[:, :mixed] = covariance[:, :mixed] @ scaling.T


def _noise(variances: np.ndarray, residual: float, floor: float, faces: float) -> float:
    """The deviation of the cosine of two independent Gaussian rows: the norm of their spectrum over its sum."""
    squares = variances @ variances + residual * floor * RESIDUAL_LEVEL
    noise = np.sqrt(squares) / max(variances.sum() + residual, 1e-12)
    return float(noise * (1 + min(faces / FACES_FOR_FULL_NOISE, 1)) / 2)


def separations_of(basis: Basis, people: Sequence[np.ndarray]) -> np.ndarray | None:
    """From the starter's statistics, or else from the feature rows of enough enrolled people."""
    if not len(basis.unmixing):
        return None
    unmixing, mixed = basis.unmixing, basis.unmixing.shape[1]
    if len(basis.between) >= mixed:
        between = np.vecdot(unmixing @ basis.between[:mixed, :mixed], unmixing)
        within = unmixing**2 @ basis.space.variances[:mixed] - between
    elif len(people) >= PEOPLE_FOR_SEPARATIONS:
        sources = [basis.space.truncated(mixed).project(rows) @ unmixing.T for rows in people]
        between = np.var([rows.mean(axis=0) for rows in sources], axis=0)
        within = np.mean([rows.var(axis=0) for rows in sources], axis=0)
    else:
        return None
    return np.maximum(between, 0) / np.maximum(within, 1e-9)
