"""The packaged starter, and how a basis that knows few people leans on it."""

from copy import replace
from functools import cache

import numpy as np

from streamfaces.faces.starter import STARTER_WEIGHT, packaged_arrays
from streamfaces.model.basis import Basis
from streamfaces.model.basis_codec import decode_basis
from streamfaces.model.matching.metric import Metric, fit_metric
from streamfaces.subspace.pca import Eigenspace, merge


@cache
def packaged_basis(name: str) -> Basis:
    return decode_basis(packaged_arrays(name))


@cache
def packaged_metric(name: str) -> Metric:
    basis = packaged_basis(name)
    return fit_metric(basis, len(basis.between))


def leaning_on(name: str, own: Basis) -> Basis:
    """The starter, and as much of a basis that was fitted from nothing as can be trusted.

    To a basis of a few people, all that they do not show looks like identity, and what sets them apart looks like
    noise. So it counts by the number of different faces that it is worth, and by less while that number is small.
    """
    starter = packaged_basis(name)
    if not own.space.rank:
        return starter
    worth = different_faces(own.space, packaged_metric(name))
    trusted = replace(own.space, weight=worth * min(worth / STARTER_WEIGHT, 1))
    return starter.moved_to(merge(starter.space, trusted, starter.space.rank), 0)


def different_faces(space: Eigenspace, metric: Metric) -> float:
    """How many unrelated faces would be as alike, under the metric, as the faces that `space` was made from.

    Among n of them, the mean squared cosine is that of chance plus 1/n. It follows from their covariance.
    """
    factor = np.sqrt(space.variances)[:, None] * space.components
    whitened = metric.whitened(factor)
    residual = max(space.total_variance - float(space.variances.sum()), 0)
    mean_square = float(np.square(whitened @ whitened.T).sum()) / (float(np.square(whitened).sum()) + residual) ** 2
    return min(1 / max(mean_square - metric.noise**2, 1e-9), space.weight)
