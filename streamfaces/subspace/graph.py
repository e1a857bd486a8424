"""Linear graph embedding (Yan et al. 2005), after PCA.

A graph joins rows that should stay close. The embedding is the directions along which the joined rows differ
least, measured against a penalty. LDA joins the rows of a class, LPP each row and its nearest neighbours.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from streamfaces.errors import StreamfacesError
from streamfaces.subspace.batch import BLOCK_VALUES, Projection, Rows, after_pca, slices
from streamfaces.subspace.classes import ClassStatistics, class_statistics, pooled
from streamfaces.subspace.linalg import peak_signs, whitener
from streamfaces.subspace.pca import Eigenspace

MAX_PCA_RANK = 256
MIN_COST = 1e-6


def pca_rank(rows: int, classes: int = 1) -> int:
    """How many PCA components to embed from.

    The textbook's rows - classes leaves the within-class scatter barely invertible, and LDA then fits noise.
    """
    return max(min((rows - classes) // 2, MAX_PCA_RANK), min(classes - 1, MAX_PCA_RANK), min(rows - classes, 8), 1)


def solve(intrinsic: np.ndarray, penalty: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` rows w of least cost `w @ intrinsic @ w`, with `w @ penalty @ w` = 1, and their costs."""
    white = whitener(penalty)
    costs, vectors = np.linalg.eigh(white @ intrinsic @ white.T)
    directions = vectors.T[:count] @ white
    return directions * peak_signs(directions)[:, None], costs[:count]


def lda(space: Eigenspace, statistics: ClassStatistics, count: int | None = None) -> Projection:
    """Fisherfaces, from the full class statistics of the coefficients in `space`.

    There is at most one direction fewer than classes, each of unit variance within the classes.

    Args:
        space: The PCA to work in.
        statistics: From `class_statistics` with `full`.
        count: The most directions to keep; by default all.
    """
    classes, rows = len(statistics.labels), int(statistics.counts.sum())
    if classes < 2:
        raise StreamfacesError("LDA needs at least two people, and there is only one. Add another.")
    apart = (statistics.means - statistics.mean) * np.sqrt(statistics.counts)[:, None]
    total = statistics.within + apart.T @ apart
    directions, costs = solve(statistics.within, total, min(count or classes, classes - 1))
    variances = np.maximum(costs, MIN_COST) / max(rows - classes, 1)
    return after_pca(space, directions / np.sqrt(variances)[:, None])


def fit_lda(space: Eigenspace, rows: Rows, labels: np.ndarray, count: int | None = None) -> Projection:
    """`lda` for rows that are streamed through `space`.

    Args:
        space: The PCA to work in.
        rows: (N, d) array, memory map or HDF5 dataset.
        labels: (N,) each row's class.
        count: The most directions to keep; by default all.
    """
    labels = np.asarray(labels)
    parts = (class_statistics(space.project(rows[part]), labels[part], full=True) for part in slices(rows))
    return lda(space, pooled(np.unique(labels), parts, (space.rank, space.rank)), count)


def lpp(
    space: Eigenspace,
    coefficients: np.ndarray,
    count: int,
    *,
    neighbours: int = 5,
    labels: np.ndarray | None = None,
) -> Projection:
    """Laplacianfaces (He et al. 2005). With `labels`, only rows of one class are neighbours.

    Args:
        space: The PCA to work in.
        coefficients: (N, k), the rows projected on `space`.
        count: The most directions to keep.
        neighbours: How many nearest rows each is joined to.
        labels: (N,) each row's class.
    """
    return embed(space, coefficients, neighbour_graph(coefficients, neighbours, labels), count)


def embed(space: Eigenspace, coefficients: np.ndarray, graph: Any, count: int, penalty: Any = None) -> Projection:
    """Embed the rows with these `coefficients` in `space` by a dense or sparse (N, N) `graph` of weights.

    The `penalty` graph joins rows that should move apart. Without it, the variance is held fixed, with each
    row weighted by its degree.
    """
    rows = coefficients.astype(np.float64)
    weights = _symmetric(graph, len(rows))
    if penalty is None:
        degrees = weights.sum(axis=1)
        centred = rows - degrees @ rows / degrees.sum()
        spread = (centred.T * degrees) @ centred / degrees.sum()
    else:
        apart = _symmetric(penalty, len(rows))
        spread = _roughness(rows, apart)
    return after_pca(space, solve(_roughness(rows, weights), spread, count)[0])


def neighbour_graph(rows: np.ndarray, neighbours: int, labels: np.ndarray | None = None) -> csr_array:
    """Joins each row and its nearest rows by a heat kernel, as wide as the mean squared distance of those."""
    order = np.arange(len(rows)) if labels is None else np.argsort(labels, kind="stable")
    starts = order[:0] if labels is None else np.unique(np.asarray(labels)[order], return_index=True)[1][1:]
    pairs = [group[_nearest(rows[group], neighbours)] for group in np.split(order, starts)]
    source, target = np.concatenate(pairs, axis=1)
    if not len(source):
        raise StreamfacesError("LPP needs two faces of one person, and nobody has more than one. Add more.")
    steps = rows[source] - rows[target]
    distances = np.vecdot(steps, steps).astype(np.float64)
    graph = csr_array((np.exp(-distances / (distances.mean() or 1)), (source, target)), shape=(len(rows),) * 2)
    return graph.maximum(graph.T)


def _nearest(rows: np.ndarray, neighbours: int) -> np.ndarray:
    """(2, pairs) row numbers. Distances are taken block by block, so memory grows only with the rows."""
    count = min(neighbours, len(rows) - 1)
    rows = rows - rows.mean(axis=0)
    halves = np.vecdot(rows, rows) / 2
    nearest = np.empty((len(rows), count), np.intp)
    size = max(BLOCK_VALUES // 4 // len(rows), 32)
    for first in range(0, len(rows), size):
        closeness = rows[first : first + size] @ rows.T
        closeness -= halves
        each = np.arange(len(closeness))
        closeness[each, first + each] = -np.inf
        for place in range(count):  # for the usual few neighbours this beats a partition
            best = nearest[first : first + size, place] = closeness.argmax(axis=1)
            closeness[each, best] = -np.inf
    return np.stack([np.repeat(np.arange(len(rows)), count), nearest.ravel()])


def _symmetric(graph: Any, size: int) -> csr_array:
    weights = csr_array(graph, dtype=np.float64)
    if weights.shape != (size, size):
        raise StreamfacesError(f"The graph has shape {weights.shape}. Give one of ({size}, {size}) weights.")
    if not 0 < weights.sum() < np.inf:
        raise StreamfacesError("The graph's weights must be finite and have a positive sum.")
    return (weights + weights.T) / 2


def _roughness(rows: np.ndarray, weights: csr_array) -> np.ndarray:
    """X' L X for the graph's Laplacian L, per unit of weight."""
    return rows.T @ ((diags_array(weights.sum(axis=1)) - weights) @ rows) / weights.sum()
