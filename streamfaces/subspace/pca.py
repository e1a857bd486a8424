"""Incremental PCA: an eigenspace is a summary of rows that can be updated, merged and refined.

A short block is stacked under the old basis, scaled by its singular values, and decomposed exactly (Ross et
al. 2008). A tall one gets a step of subspace iteration from the old basis, at two matrix products per row,
finished by Nyström's approximation. A further pass over all the rows is the same step.
"""

from copy import replace
from dataclasses import dataclass
from typing import Self

import numpy as np

from streamfaces.subspace.factor import Factor, pieces
from streamfaces.subspace.linalg import (
    finite,
    peak_signs,
    principal_axes,
    quick_whitener,
    rounding,
    whitener,
    working_dtype,
)
from streamfaces.subspace.moments import Moments, centred_chunks, moments

# Random mixes of a sample of a tall block find the directions that the basis lacks.
PROBES = 8
RANK_PER_PROBE = 18  # more probes for a high rank keep tall blocks as accurate as short ones
SAMPLE_ROWS = 512
MAX_STEPS = 5
SMALL_BLOCK_VALUES = 1 << 18  # a larger block is never copied whole
# Subspace iteration stops once a step raises the variances by less than this share, on average.
SETTLED = 0.15


@dataclass(frozen=True, eq=False)
class Eigenspace:
    mean: np.ndarray  # (d,)
    components: np.ndarray  # (k, d), orthonormal rows by falling variance
    variances: np.ndarray  # (k,), scatter / weight
    weight: float  # the effective number of rows
    total_variance: float  # in all d directions

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(np.zeros(width, np.float32), np.zeros((0, width), np.float32), np.zeros(0, np.float32), 0.0, 0.0)

    @property
    def rank(self) -> int:
        return len(self.components)

    def project(self, rows: np.ndarray) -> np.ndarray:
        return np.subtract(rows, self.mean, dtype=working_dtype(rows, self.mean)) @ self.components.T

    def reconstruct(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients @ self.components + self.mean

    def truncated(self, rank: int) -> Eigenspace:
        return replace(self, components=self.components[:rank], variances=self.variances[:rank])


def with_spares(rank: int, passes: int = 1) -> int:
    """The rank to carry so that the first `rank` components hardly depend on the order of the rows.

    Three `passes` or more are meant to reach exact PCA, which more spares do sooner.
    """
    return rank + (max(18, rank // 8) if passes < 3 else max(48, rank // 3))


def update(
    space: Eigenspace,
    block: np.ndarray,
    rank: int,
    *,
    weights: np.ndarray | None = None,
    forgetting: float = 1.0,
    exact: bool = False,
) -> Eigenspace:
    """`space` after also seeing the (n, d) `block`, with at most `rank` components.

    A row of weight 2 counts as two rows; `forgetting` multiplies the weight of everything seen before.
    Directions without variance are left out, so the result may have fewer components.
    `exact` decomposes even a tall block exactly.
    """
    dtype = working_dtype(block, space.components)
    weights = None if weights is None else np.asarray(weights, np.float64)
    space = replace(space, weight=space.weight * forgetting)
    if not len(block) or (weights is not None and not weights.any()):
        return space.truncated(rank)
    if not space.weight:
        # Measuring from a point inside the data keeps a large offset from costing precision.
        first = block[0 if weights is None else weights.argmax()]
        space = replace(Eigenspace.empty(len(first)), mean=first)
        rank = min(rank, len(block) - 1)
    space = replace(space, mean=space.mean.astype(dtype), components=space.components.astype(dtype, copy=False))
    with np.errstate(invalid="ignore", over="ignore"):
        if exact or min(block.shape) <= max(2 * (rank + PROBES), 128):
            return _update_exactly(space, block, rank, weights)
        return _update_by_iteration(space, block, rank, weights)


def merge(a: Eigenspace, b: Eigenspace, rank: int) -> Eigenspace:
    """The summary of the rows of both, with the signs of `a`.

    Args:
        a: The eigenspace of some rows.
        b: That of other rows, of the same width.
        rank: The most components to keep.
    """
    if not a.weight or not b.weight:
        return (a if a.weight else b).truncated(rank)
    dtype = working_dtype(a.components, b.components)
    weight = a.weight + b.weight
    shift = np.subtract(b.mean, a.mean, dtype=dtype)
    factor = np.empty((a.rank + b.rank + 1, len(shift)), dtype)
    np.multiply(a.components, _lengths(a, a.weight)[:, None], out=factor[: a.rank])
    np.multiply(b.components, _lengths(b, b.weight)[:, None], out=factor[a.rank : -1])
    factor[-1] = shift * (a.weight * b.weight / weight) ** 0.5
    scatter = a.weight * a.total_variance + b.weight * b.total_variance + _energy(factor[-1:])
    energies, components = _signed_axes(factor, rank, a, a.weight)
    mean = a.mean + shift * (b.weight / weight)
    return Eigenspace(mean, components, (energies / weight).astype(dtype), weight, scatter / weight)


def refinement(space: Eigenspace, block: np.ndarray) -> Moments:
    """One block's share of a further pass over the rows that `space` summarises. Add the shares with `+`."""
    return moments(block, space.mean.astype(working_dtype(block, space.components)), space.components)


def refined(space: Eigenspace, sums: Moments) -> Eigenspace:
    """The eigenspace of exactly the rows in `sums`, one step of subspace iteration on from `space`."""
    return _finish(space, space.components, sums, space.rank)[0] if sums.weight else space


def _update_exactly(space: Eigenspace, block: np.ndarray, rank: int, weights: np.ndarray | None) -> Eigenspace:
    dtype, old = space.mean.dtype, space.weight
    shares = np.ones(len(block)) if weights is None else weights
    new = float(shares.sum())
    weight = old + new
    shift, portions = np.zeros(block.shape[1]), (shares / new).astype(dtype)
    for chunk in centred_chunks(block, space.mean):
        shift += portions[: len(chunk)] @ chunk
        portions = portions[len(chunk) :]
    shift = shift.astype(dtype)
    # Centring on this point, short of the block's mean, adds the scatter between the two means.
    centre = shift * (1 - (old / weight) ** 0.5)
    roots = None if weights is None else np.sqrt(weights).astype(dtype)
    rows = Factor(space.components[:0], _lengths(space, old)[:0], block, space.mean, centre, roots)
    scatter = finite(old * space.total_variance + sum(_energy(piece) for _, piece in pieces(rows, 0, dtype)))
    stacked = replace(rows, basis=space.components, lengths=_lengths(space, old))
    factor = stacked[:, :] if block.size <= SMALL_BLOCK_VALUES else stacked
    energies, components = _signed_axes(factor, rank, space, old)
    mean = space.mean + shift * (new / weight)
    return Eigenspace(mean, components, (energies / weight).astype(dtype), weight, scatter / weight)


def _update_by_iteration(space: Eigenspace, block: np.ndarray, rank: int, weights: np.ndarray | None) -> Eigenspace:
    random = np.random.default_rng([int(space.weight), len(block)])
    size = min(len(block), max(SAMPLE_ROWS, 4 * (rank - space.rank)))
    chosen = random.permutation(len(block) if weights is None else np.flatnonzero(weights))[:size]
    sample = np.subtract(block[np.sort(chosen)], space.mean, dtype=space.mean.dtype)
    finite(_energy(sample))
    if not space.weight:
        centre = sample.mean(axis=0)
        space = replace(space, mean=space.mean + centre)
        sample -= centre
    result = space
    for _ in range(MAX_STEPS):
        basis = result.components
        count = max(rank - len(basis), 0) + max(PROBES, rank // RANK_PER_PROBE)
        search = np.concatenate([basis, _probes(sample, basis, count, random)])
        sums = moments(block, space.mean, search, weights)
        finite(sums.scatter)
        scatters, product = space.variances * space.weight, sums.product
        if result is space:  # the search begins with the old components, which the earlier rows only stretch
            product[: space.rank] += scatters[:, None] * space.components
        else:
            product += (search @ space.components.T * scatters) @ space.components
        sums = Moments(
            product, sums.offset, sums.scatter + space.weight * space.total_variance, sums.weight + space.weight
        )
        result, gain = _finish(space, search, sums, rank)
        # A step that adds directions, yet too few, was blinded by some that dwarf the others.
        if gain < SETTLED and not len(basis) < result.rank < rank:
            break
    return result


def _probes(sample: np.ndarray, basis: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Orthonormal directions outside `basis` in which `sample` varies much."""

    def outside(rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ basis.T) @ basis

    rough = outside(outside(random.standard_normal((count, len(sample)), np.float32) @ sample))
    mixes = (rough @ sample.T).astype(np.float64)
    mixes = (whitener(mixes @ mixes.T) @ mixes).astype(sample.dtype)
    energies, axes, _ = principal_axes(outside(outside(mixes @ sample)), count)
    return outside(axes[energies > rounding(sample.dtype) ** 2 * _energy(sample)])


def _finish(space: Eigenspace, search: np.ndarray, sums: Moments, rank: int) -> tuple[Eigenspace, float]:
    """The eigenspace from moments about `space.mean`, and its variances' mean gain over `search`."""
    dtype = working_dtype(search)
    shift = sums.offset / sums.weight
    product = sums.product.astype(dtype, copy=False)
    product = product - np.outer(search @ shift.astype(dtype), sums.offset.astype(dtype))
    inside = product @ search.T
    product = quick_whitener(inside).astype(dtype) @ product
    energies, components = _signed_axes(product, rank, space)
    before = np.linalg.eigvalsh(inside)[::-1][: len(energies)]
    gain = float(np.mean(1 - before / energies)) if len(energies) else 0.0
    total = max(sums.scatter / sums.weight - float(shift @ shift), 0.0)
    variances = (energies / sums.weight).astype(dtype)
    return Eigenspace((space.mean + shift).astype(dtype), components, variances, sums.weight, total), gain


def _energy(rows: np.ndarray) -> float:
    return float(np.vecdot(rows, rows).sum(dtype=np.float64))


def _lengths(space: Eigenspace, weight: float) -> np.ndarray:
    """The singular values of so many rows."""
    return np.sqrt(space.variances.astype(np.float64) * weight).astype(space.components.dtype)


def _signed_axes(
    factor: Factor | np.ndarray, rank: int, previous: Eigenspace, weight: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The factor's axes, each pointing the way of its predecessor, even one in another place.

    A `weight` says that the factor begins with the previous basis so scaled, which saves a matrix product.
    """
    energies, axes, left = principal_axes(factor, rank)
    if not previous.rank:
        overlap = axes
    elif weight and left is not None:
        scatters = np.maximum(previous.variances * np.float64(weight), np.finfo(np.float64).tiny)
        overlap = left[:, : previous.rank] * np.sqrt(energies)[:, None] / np.sqrt(scatters)
    else:
        overlap = axes @ previous.components.T
    signs = peak_signs(overlap)
    stayed = np.flatnonzero(np.abs(np.diag(overlap)[: previous.rank]) > 0.5)
    signs[stayed] = np.sign(overlap[stayed, stayed])
    axes *= signs.astype(axes.dtype)[:, None]
    return energies, axes
