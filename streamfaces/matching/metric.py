"""How alike two faces are: the cosine after whitening, in the manner of probabilistic PCA.

The leading directions of the basis are shrunk to the level of the weakest, and what lies outside the basis
is kept as it is. Variance known to lie between people is partly spared, and the independent components are
weighted by how well they tell people apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamfaces.basis import Basis

WHITENED_SHARE = 0.75  # of the components; the rest is room for what the stream teaches
FACES_PER_DIRECTION = 4  # fewer cannot estimate a direction's variance
BETWEEN_SPARED = 0.7
PEOPLE_FOR_HALF_TRUST = 10  # in what a gallery says about how faces vary
ICA_WEIGHTS = (0.9, 1.1)  # a wider range cost accuracy on Gabor features, and gained none on pixels


@dataclass(frozen=True, eq=False)
class Metric:
    mean: np.ndarray  # (d,)
    directions: np.ndarray  # (k, d), orthonormal
    gains: np.ndarray  # (k,), what each direction is multiplied by
    noise: float  # the deviation of the cosine between unrelated faces

    @classmethod
    def plain(cls, width: int) -> Metric:
        """The cosine of the rows as they are. Networks use about 128 dimensions, however many they give."""
        empty = np.zeros((0, width), np.float32)
        return cls(np.zeros(width, np.float32), empty, np.zeros(0, np.float32), min(width, 128) ** -0.5)

    def embed(self, rows: np.ndarray) -> np.ndarray:
        centred = np.subtract(rows, self.mean, dtype=np.float32)
        centred += (centred @ self.directions.T * (self.gains - 1)) @ self.directions
        return unit(centred)


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows) + 1e-20)[..., None]


def fit_metric(
    basis: Basis, components: int, separations: np.ndarray | None, people: Sequence[np.ndarray] = ()
) -> Metric:
    """`separations` is each independent component's between-person to within-person variance.

    A basis without a starter's statistics takes how faces vary from the feature rows of these `people`.
    """
    space = basis.space
    rank = min(space.rank, int(components * WHITENED_SHARE), max(int(space.weight) // FACES_PER_DIRECTION, 1))
    variances = space.variances[:rank].astype(np.float64)
    residual = max(space.total_variance - variances.sum(), 0.0)
    floor = max(variances[-1] if rank else 0.0, 1e-6 * space.total_variance, 1e-12)
    covariance = np.diag(variances)
    known = min(rank, len(basis.between))
    covariance[:known, :known] -= BETWEEN_SPARED * basis.between[:known, :known]
    if not known and rank and people:
        deviations = np.concatenate([rows - rows.mean(axis=0) for rows in people]) @ space.components[:rank].T
        within = deviations.T @ deviations / (len(deviations) - len(people))
        covariance += len(people) / (len(people) + PEOPLE_FOR_HALF_TRUST) * (within - covariance)
    mixed = basis.unmixing.shape[1]
    if separations is not None and 0 < mixed <= rank:
        weights = np.clip(np.sqrt(separations / max(np.median(separations), 1e-9)), *ICA_WEIGHTS)
        # To weight a component up is to pretend that it varies less.
        undo = np.eye(mixed) + np.linalg.pinv(basis.unmixing) @ ((1 / weights - 1)[:, None] * basis.unmixing)
        covariance[:mixed] = undo @ covariance[:mixed]
        covariance[:, :mixed] = covariance[:, :mixed] @ undo.T
    levels, axes = np.linalg.eigh(covariance)
    gains = np.sqrt(floor / np.maximum(levels, floor))
    # The spectrum outside the basis falls away from the floor, so its typical level is well below it.
    kept = np.full(rank, floor) if known else gains**2 * (variances @ axes**2)
    noise = np.sqrt(kept @ kept + residual * floor / 4) / max(kept.sum() + residual, 1e-12)
    # Few faces span few directions, which makes unrelated ones seem more often alike than they are.
    noise *= 0.5 + 0.5 * min(space.weight / 1000, 1)
    directions = axes.T.astype(np.float32) @ space.components[:rank].astype(np.float32)
    # Half precision is what the model file keeps, so a saved model decides exactly as this one.
    directions = directions.astype(np.float16).astype(np.float32)
    return Metric(space.mean.astype(np.float32), directions, gains.astype(np.float32), float(noise))


def separations_of(basis: Basis, people: list[np.ndarray]) -> np.ndarray | None:
    """From the starter's statistics, or else from the feature rows of enough enrolled people."""
    unmixing, mixed = basis.unmixing, basis.unmixing.shape[1]
    if len(basis.between) >= mixed:
        between = np.vecdot(unmixing @ basis.between[:mixed, :mixed], unmixing)
        within = unmixing**2 @ basis.space.variances[:mixed] - between
    elif len(people) >= 5:
        sources = [basis.space.truncated(mixed).project(rows) @ unmixing.T for rows in people]
        between = np.var([rows.mean(axis=0) for rows in sources], axis=0)
        within = np.mean([rows.var(axis=0) for rows in sources], axis=0)
    else:
        return None
    return np.maximum(between, 0) / np.maximum(within, 1e-9)
