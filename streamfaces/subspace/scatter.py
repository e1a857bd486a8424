"""Exact PCA of tall tables by their scatter matrix, for when all or most components are wanted.

Adding rows takes one matrix product and no decomposition. That is left until the components are asked for.
The products are SciPy's, which can add to a matrix in place.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, lapack

from streamfaces.subspace.linalg import RESOLVED_IN_DOUBLE, principal_axes, rounding
from streamfaces.subspace.long_spectrum import RESOLVED_OF_MEAN, leading_eigenpairs
from streamfaces.subspace.moments import centred_chunks, chunk_values
from streamfaces.subspace.pca import Eigenspace

UNLIKE_SCALES = 1e6  # the ratio of two columns' variances


class Scatter:
    """Changes in place, since a copy could be larger than the rows that are added."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self.mean = np.zeros(width)
        self.dtype: np.dtype = np.dtype(np.float32)  # of the results: single precision while all rows were
        self._upper = np.zeros((width, width))  # the other triangle stays zero

    @property
    def diagonal(self) -> np.ndarray:
        return np.maximum(np.diag(self._upper), 0)

    def add(self, block: np.ndarray, *, quickly: bool = False) -> None:
        """Takes in finite rows. `quickly` multiplies float32 in that precision, which needs `suits_single()` later."""
        self._upper = np.require(self._upper, requirements=["C", "W"])  # joblib hands workers read-only arrays
        single = quickly and block.dtype == np.float32
        mean = block.mean(axis=0, dtype=np.float64)
        origin = mean.astype(np.float32) if single else mean
        sums = np.zeros(self._upper.shape, np.float32) if single else self._upper
        add_product, add_outer = get_blas_funcs("syrk", (sums,)), get_blas_funcs("syr", (self._upper,))
        for chunk in centred_chunks(block, origin, chunk_values(block, origin.dtype)):
            add_product(1.0, chunk.T, beta=1.0, c=sums.T, lower=True, overwrite_c=True)
        if single:
            self._upper += sums
            add_outer(-len(block), mean - origin, a=self._upper.T, lower=True, overwrite_a=True)
        shift, share = mean - self.mean, len(block) / (self.count + len(block))
        add_outer(self.count * share, shift, a=self._upper.T, lower=True, overwrite_a=True)
        self.count, self.mean = self.count + len(block), self.mean + share * shift
        self.dtype = self.dtype if block.dtype == np.float32 else np.dtype(np.float64)

    def suits_single(self) -> bool:
        """Whether every eigenvalue is large enough for single precision, which a Cholesky decomposition shows."""
        if self.dtype != np.float32 or self.diagonal.sum() > np.finfo(np.float32).max:
            return False
        lowered = self._upper.astype(np.float32)
        lowered[np.diag_indices_from(lowered)] -= RESOLVED_OF_MEAN * self.diagonal.mean()
        return bool(lapack.spotrf(lowered.T, lower=True, clean=False, overwrite_a=True)[1] == 0)

    def eigenspace(self, rank: int) -> Eigenspace:
        """The leading components, of those directions in which the rows vary."""
        if self.suits_single():
            energies, axes = leading_eigenpairs(self._upper.astype(np.float32), rank)
        else:
            energies, axes = self._axes_in_double(rank)
        variances, total = (energies / self.count).astype(self.dtype), float(self.diagonal.sum()) / self.count
        return Eigenspace(self.mean, axes.astype(self.dtype, copy=False), variances, self.count, total)

    def _axes_in_double(self, rank: int) -> tuple[np.ndarray, np.ndarray]:
        energies, axes = leading_eigenpairs(self._upper.copy(), rank)
        diagonal = self.diagonal
        varies = diagonal > self.count * np.square(rounding(np.dtype(np.float64)) * self.mean)
        resolved = np.count_nonzero(energies > RESOLVED_IN_DOUBLE * energies.max(initial=0.0))
        if resolved >= min(rank, int(varies.sum())) or diagonal.max() < UNLIKE_SCALES * diagonal[varies].min():
            return energies, axes
        # Columns of vastly different scale. Their correlations still give a square root that holds them all.
        lengths = np.sqrt(diagonal)
        scales = np.divide(1, lengths, out=np.zeros_like(lengths), where=varies)
        values, vectors = leading_eigenpairs(self._upper * scales * scales[:, None], len(scales))
        return principal_axes(np.sqrt(values)[:, None] * vectors * lengths, rank)[:2]
