"""Incremental PCA: an eigenspace is a summary of rows that can be updated, merged and refined.

The scatter of everything seen is `factor.T @ factor`, where the factor stacks the old basis, scaled by its
singular values, on the centred new rows (Ross et al. 2008). A short factor is decomposed exactly. A tall one
is first compressed by subspace iteration from the old basis, at two matrix products per row.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.subspace.linalg import peak_signs, principal_axes, whitener, working_dtype

PROBES = 16
MAX_STEPS = 4
# Subspace iteration stops once a step adds less than this share to the captured variance.
SETTLED = 0.02


@dataclass(frozen=True, eq=False)
class Eigenspace:
    mean: np.ndarray  # (d,)
    components: np.ndarray  # (k, d), orthonormal rows by falling variance
    variances: np.ndarray  # (k,), scatter / weight
    weight: float  # the effective number of rows
    total_variance: float  # in all d directions

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(
            np.zeros(width, np.float32), np.zeros((0, width), np.float32), np.zeros(0, np.float32), 0.0, 0.0
        )

    @property
    def rank(self) -> int:
        return len(self.components)

    def project(self, rows: np.ndarray) -> np.ndarray:
        return np.subtract(rows, self.mean, dtype=working_dtype(rows, self.mean)) @ self.components.T

    def reconstruct(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients @ self.components + self.mean

    def truncated(self, rank: int) -> Self:
        return replace(self, components=self.components[:rank], variances=self.variances[:rank])


def with_spares(rank: int) -> int:
    """The rank to carry so that the first `rank` components hardly depend on the order of the rows."""
    return rank + max(16, min(rank, 32), rank // 8)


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
    shares = np.ones(len(block)) if weights is None else np.asarray(weights, np.float64)
    old, new = space.weight * forgetting, float(shares.sum())
    if new == 0:
        return replace(space.truncated(rank), weight=old)
    weight = old + new
    if not old:
        space = Eigenspace.empty(block.shape[1])
    factor = np.empty((space.rank + len(block), block.shape[1]), dtype)
    _scale_basis(space, old, out=factor[: space.rank])
    rows = factor[space.rank :]
    # Measuring from a point inside the data keeps a large offset from costing precision.
    origin = (space.mean if old else block[shares.argmax()]).astype(dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        np.subtract(block, origin, out=rows, dtype=dtype)
        shift = (shares / new).astype(dtype) @ rows
        # Centring on this point, short of the block's mean, adds the scatter between the two means.
        rows -= shift * (1 - (old / weight) ** 0.5)
        if weights is not None:
            rows *= np.sqrt(shares).astype(dtype)[:, None]
        scatter = old * space.total_variance + _energy(rows)
    if not np.isfinite(scatter):
        raise StreamfacesError("The rows hold NaN, infinite or huge values. Remove or rescale them.")
    exact = exact or min(block.shape) <= 2 * (rank + PROBES)
    if not exact:
        factor = _compress(factor, space.components, rank, seed=(int(space.weight), len(block)))
    rank = min(rank, len(block) - 1) if not old else rank  # centring the first rows costs a dimension
    energies, components = _signed_axes(factor, rank, space, old if exact else 0.0)
    mean = origin + shift * (new / weight)
    return Eigenspace(mean, components, (energies / weight).astype(dtype), weight, scatter / weight)


def merge(a: Eigenspace, b: Eigenspace, rank: int) -> Eigenspace:
    """The summary of the rows of both, with the signs of `a`."""
    if not a.weight or not b.weight:
        return (a if a.weight else b).truncated(rank)
    dtype = working_dtype(a.components, b.components)
    weight = a.weight + b.weight
    shift = np.subtract(b.mean, a.mean, dtype=dtype)
    factor = np.empty((a.rank + b.rank + 1, len(shift)), dtype)
    _scale_basis(a, a.weight, out=factor[: a.rank])
    _scale_basis(b, b.weight, out=factor[a.rank : -1])
    factor[-1] = shift * (a.weight * b.weight / weight) ** 0.5
    scatter = a.weight * a.total_variance + b.weight * b.total_variance + _energy(factor[-1:])
    energies, components = _signed_axes(factor, rank, a, a.weight)
    mean = a.mean + shift * (b.weight / weight)
    return Eigenspace(mean, components, (energies / weight).astype(dtype), weight, scatter / weight)


@dataclass(frozen=True, eq=False)
class Refinement:
    """Sums over the rows of one more pass, measured from the mean of the refined space. Add with `+`."""

    product: np.ndarray  # (k, d), the basis times the scatter
    offset: np.ndarray  # (d,), the sum of the rows
    scatter: float
    weight: float

    @classmethod
    def empty(cls, space: Eigenspace) -> Self:
        return cls(np.zeros(space.components.shape), np.zeros(space.mean.shape), 0.0, 0.0)

    def __add__(self, other: "Refinement") -> "Refinement":
        return Refinement(
            np.add(self.product, other.product, dtype=np.float64),
            np.add(self.offset, other.offset, dtype=np.float64),
            self.scatter + other.scatter,
            self.weight + other.weight,
        )


def refinement(space: Eigenspace, block: np.ndarray) -> Refinement:
    """One block's share of a further pass over the rows that `space` summarises."""
    rows = np.subtract(block, space.mean, dtype=working_dtype(block, space.components))
    product = (space.components @ rows.T) @ rows
    return Refinement(product, np.ones(len(rows), rows.dtype) @ rows, _energy(rows), float(len(rows)))


def refined(space: Eigenspace, sums: Refinement) -> Eigenspace:
    """The eigenspace of exactly the rows in `sums`, one step of subspace iteration on from `space`."""
    if not sums.weight:
        return space
    dtype = working_dtype(space.components)
    shift = sums.offset / sums.weight
    product = sums.product - np.outer(space.components @ shift, sums.offset)
    factor = whitener((product @ space.components.T).astype(dtype)) @ product
    energies, components = _signed_axes(factor.astype(dtype), space.rank, space)
    return Eigenspace(
        (space.mean + shift).astype(dtype),
        components,
        (energies / sums.weight).astype(dtype),
        sums.weight,
        sums.scatter / sums.weight - float(shift @ shift),
    )


def _energy(rows: np.ndarray) -> float:
    return float(np.vecdot(rows, rows).sum(dtype=np.float64))


def _scale_basis(space: Eigenspace, weight: float, out: np.ndarray) -> None:
    lengths = np.sqrt(space.variances.astype(np.float64) * weight).astype(out.dtype)
    np.multiply(space.components, lengths[:, None], out=out)


def _compress(factor: np.ndarray, basis: np.ndarray, rank: int, seed: tuple[int, int]) -> np.ndarray:
    """A short factor with nearly the same `rank` leading axes. Random mixes of the new rows find new ones."""
    rows = factor[len(basis) :]
    count = max(rank - len(basis), 0) + PROBES
    probes = np.random.default_rng(seed).standard_normal((count, len(rows)), np.float32) @ rows
    probes -= (probes @ basis.T) @ basis
    search = np.concatenate([basis, _orthonormal(probes)])
    for _ in range(MAX_STEPS):
        coefficients = search @ factor.T
        short = _orthonormal(coefficients) @ factor
        if _energy(short) <= (1 + SETTLED) * _energy(coefficients):
            break
        search = _orthonormal(short)
    return short


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    precise = rows.astype(np.float64, copy=False)
    return (whitener(precise @ precise.T) @ precise).astype(rows.dtype, copy=False)


def _signed_axes(
    factor: np.ndarray, rank: int, previous: Eigenspace, weight: float = 0.0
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
