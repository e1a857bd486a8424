"""PCA of a whole table of rows, read block by block, and the linear map that most methods end in."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from math import ceil
from operator import add
from typing import Any, Protocol, Self

import numpy as np

from streamfaces.subspace.pca import Eigenspace, refined, refinement, update, with_spares

BLOCK_VALUES = 1 << 23
# Up to this many rows or columns, an exact decomposition costs next to nothing.
NARROW = 256
SMALL_TABLE = 1024
# A spectrum is flat if the last spare component has this share of the wanted ones' mean variance.
FLAT = 0.1
SMALL_GAIN = 0.001
MAX_FURTHER_PASSES = 8


class Rows(Protocol):
    """An (N, d) array, memory map or HDF5 dataset."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: Any, /) -> np.ndarray: ...


class Fitted(Protocol):
    """The result of any method."""

    def project(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Projection:
    """A fitted linear method."""

    mean: np.ndarray  # (d,)
    filters: np.ndarray  # (n, d), whose products with a centred row are its coefficients
    images: np.ndarray  # (n, d), which the coefficients weigh to rebuild the row

    def project(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.filters.T

    def reconstruct(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients @ self.images + self.mean

    def selected(self, which: np.ndarray | slice) -> Self:
        return type(self)(self.mean, self.filters[which], self.images[which])


def after_pca(space: Eigenspace, matrix: np.ndarray) -> Projection:
    """The projection on `space` followed by the (n, k) `matrix`."""
    filters, images = (
        part.astype(space.components.dtype) @ space.components for part in (matrix, np.linalg.pinv(matrix).T)
    )
    return Projection(space.mean, filters, images)


def slices(rows: Rows, at_least: int = 1) -> Iterator[slice]:
    count, width = rows.shape
    size = max(BLOCK_VALUES // max(width, 1), at_least)
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def blocks(rows: Rows, at_least: int = 1) -> Iterator[np.ndarray]:
    return (rows[part] for part in slices(rows, at_least))


def pca_blocks(rows: Rows, rank: int) -> Iterator[np.ndarray]:
    """Blocks of even size, tall enough to repay the decompositions in an update of this rank."""
    count, width = rows.shape
    size = max(min(48 * rank, 4 * BLOCK_VALUES // width), 4 * rank, BLOCK_VALUES // width)
    return blocks(rows, ceil(count / ceil(count / size)))


def sample(rows: Rows, count: int, seed: int) -> np.ndarray:
    """At most `count` random rows, in their order."""
    total = rows.shape[0]
    if total <= count:
        return rows[:]
    return rows[np.sort(np.random.default_rng(seed).choice(total, count, replace=False))]


def coefficients(fitted: Fitted, rows: Rows) -> np.ndarray:
    return np.concatenate([fitted.project(block) for block in blocks(rows)])


def carried_rank(rank: int, width: int, passes: int = 1) -> int:
    """How many components to carry between blocks: all, and so exactly, where there are few."""
    return width if width <= NARROW else with_spares(rank, passes)


def is_small(rows: Rows) -> bool:
    """Whether the rows are one block that is quickly decomposed exactly."""
    return min(rows.shape) <= SMALL_TABLE and rows.shape[0] * rows.shape[1] <= BLOCK_VALUES


def fit_pca(rows: Rows, rank: int, *, passes: int = 2) -> Eigenspace:
    """The leading `rank` components. Small or narrow tables are solved exactly in one pass.

    Args:
        rows: (N, d) array, memory map or HDF5 dataset.
        rank: The most components to keep.
        passes: How often a large table is read, at the least. More come closer to exact PCA.
    """
    space = Eigenspace.empty(rows.shape[1])
    if is_small(rows):
        return update(space, rows[:], rank, exact=True)
    carried = carried_rank(rank, rows.shape[1], passes)
    for block in pca_blocks(rows, carried):
        space = update(space, block, carried)
    for _ in range(passes - 1 if carried < rows.shape[1] else 0):
        space = _another_pass(space, rows)
    return settled(space, rows, rank).truncated(rank)


def settled(space: Eigenspace, rows: Rows, rank: int) -> Eigenspace:
    """`space`, after further passes over its `rows` if the spectrum is too flat for one pass to resolve."""
    if is_small(rows) or space.rank <= rank or space.rank == rows.shape[1]:
        return space
    for _ in range(MAX_FURTHER_PASSES):
        captured = space.variances[:rank].sum()
        if space.variances[-1] * rank < FLAT * captured:
            break
        space = _another_pass(space, rows)
        if space.variances[:rank].sum() < (1 + SMALL_GAIN) * captured:
            break
    return space


def _another_pass(space: Eigenspace, rows: Rows) -> Eigenspace:
    return refined(space, reduce(add, (refinement(space, block) for block in pca_blocks(rows, space.rank))))
