"""The decompositions that the methods share. All but the largest use NumPy, whose BLAS threads SciPy's would fight."""

import dataclasses
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import cast

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.subspace import long_spectrum
from streamfaces.subspace.factor import Factor, pieces

# A Gram matrix squares the condition number. These shares of its largest eigenvalue are still accurate.
RESOLVED_IN_SINGLE = 1e-5
RESOLVED_IN_DOUBLE = 1e-9
FAR_FROM_SINGULAR = 0.1  # the harmonic mean of a correlation matrix's eigenvalues


def working_dtype(*arrays: np.ndarray) -> np.dtype:
    """float32 where that holds every value of the arrays, otherwise float64."""
    single = all(np.can_cast(array.dtype, np.float32) for array in arrays)
    return np.dtype(np.float32 if single else np.float64)


def in_row_order[T](value: T) -> T:
    """The value with all its arrays laid out row by row, also those inside dataclasses and tuples.

    The layout decides how a matrix product rounds, and arrays come back from a file in this one. So a value that went
    through here gives the same bits before and after it is stored. Parts that need no change stay the same objects.
    """
    if isinstance(value, np.ndarray):
        return cast(T, np.ascontiguousarray(value))
    if isinstance(value, tuple):
        return cast(T, tuple(map(in_row_order, value)))
    if is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        changes = {name: new for name, part in parts.items() if (new := in_row_order(part)) is not part}
        return dataclasses.replace(value, **changes) if changes else value
    return value


def finite(scatter: float) -> float:
    """A sum of squares, which shows whether all its terms were finite."""
    if not np.isfinite(scatter):
        raise StreamfacesError("The rows hold NaN, infinite or huge values. Remove or rescale them.")
    return scatter


def rounding(dtype: np.dtype) -> float:
    """The share of the largest singular value below which another is only accumulated rounding."""
    return 4e-6 if dtype == np.float32 else 1e-12


def spectrum(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues that stand above rounding noise, falling, and their eigenvectors as rows (float64)."""
    values, vectors = np.linalg.eigh(symmetric.astype(np.float64, copy=False))
    noise = max(8 * float(np.finfo(symmetric.dtype).eps), len(values) * float(np.finfo(np.float64).eps))
    kept = np.flatnonzero(values > noise * values.max(initial=0.0))[::-1]
    return values[kept], vectors.T[kept]


def whitener(gram: np.ndarray) -> np.ndarray:
    """A matrix `w` with `w @ gram @ w.T` the identity, and as many rows as `gram` has numerical rank."""
    lengths = np.sqrt(np.maximum(np.diag(gram), 0))
    alive = lengths > rounding(gram.dtype) * lengths.max(initial=0.0)
    scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=alive)
    values, vectors = spectrum(gram * scale * scale[:, None])
    return vectors / np.sqrt(values)[:, None] * scale


def quick_whitener(gram: np.ndarray) -> np.ndarray:
    """As `whitener`, with its rows in no order of strength. Several times as fast if `gram` is far from singular."""
    lengths = np.sqrt(np.maximum(np.diag(gram), 0), dtype=np.float64)
    if len(gram) and lengths.min() > rounding(gram.dtype) * lengths.max():
        with suppress(np.linalg.LinAlgError):
            inverse = _lower_inverse(np.linalg.cholesky(gram / lengths / lengths[:, None]))
            # The sum of squares is that of the reciprocal eigenvalues, so none of those is near rounding noise.
            if np.vdot(inverse, inverse) < len(gram) / FAR_FROM_SINGULAR:
                return inverse / lengths
    return whitener(gram)


def _lower_inverse(lower: np.ndarray) -> np.ndarray:
    """Of a triangular matrix, by halves. NumPy has only the general inverse, which does eight times the work."""
    if len(lower) <= 64:
        return np.linalg.inv(lower)
    half, inverse = len(lower) // 2, np.zeros_like(lower)
    first = inverse[:half, :half] = _lower_inverse(lower[:half, :half])
    second = inverse[half:, half:] = _lower_inverse(lower[half:, half:])
    inverse[half:, :half] = -second @ lower[half:, :half] @ first
    return inverse


def nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def peak_signs(rows: np.ndarray) -> np.ndarray:
    """The sign of each row's largest entry."""
    if not rows.size:
        return np.ones(len(rows), rows.dtype)
    return np.where(rows.max(axis=1) >= -rows.min(axis=1), 1, -1).astype(rows.dtype)


def principal_axes(factor: Factor | np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The leading eigenvalues and eigenvectors (rows) of `factor.T @ factor`, up to its numerical rank.

    The third value holds the left singular vectors as rows, where they come free.
    """
    gram = _GramSpectrum.of(factor, rank, factor.dtype)
    if gram.resolved >= min(rank, *factor.shape) or gram.resolved >= _used_columns(factor):
        return gram.axes_of(factor)
    del gram  # which can be as large as the factor
    # Either the rows span less or their features differ vastly in scale. More precision tells which.
    if factor.dtype == np.float32:
        energies, axes, left = _GramSpectrum.of(factor, rank, np.dtype(np.float64)).axes_of(factor)
    else:
        _, lengths, axes = np.linalg.svd(_triangle(factor), full_matrices=False)
        energies, left = lengths[:rank] ** 2, None
    real = np.count_nonzero(energies > rounding(factor.dtype) ** 2 * energies.max(initial=0.0))
    return energies[:real], axes[:real], None if left is None else left[:real]


def _is_tall(factor: Factor | np.ndarray) -> bool:
    return factor.shape[1] <= factor.shape[0]


def _used_columns(factor: Factor | np.ndarray) -> int:
    return int(np.count_nonzero(np.any([piece.any(axis=0) for _, piece in pieces(factor, 0, factor.dtype)], axis=0)))


def _triangle(factor: Factor | np.ndarray) -> np.ndarray:
    """The R of a QR decomposition. A wide factor is no larger than that."""
    if not _is_tall(factor):
        return factor[:, :]
    triangle = np.zeros((0, factor.shape[1]))
    for _, piece in pieces(factor, 0, factor.dtype):
        triangle = np.linalg.qr(np.concatenate([triangle, piece]), "r")
    return triangle


@dataclasses.dataclass(frozen=True, eq=False)
class _GramSpectrum:
    """The leading eigenvalues and eigenvectors (rows) of the smaller of a factor's two Gram matrices."""

    energies: np.ndarray
    vectors: np.ndarray
    precision: np.dtype
    resolved: int  # how many are accurate
    strong: int  # how many give axes that need no correction

    @classmethod
    def of(cls, factor: Factor | np.ndarray, rank: int, precision: np.dtype) -> _GramSpectrum:
        size, single = min(factor.shape), precision == np.float32
        gram = np.zeros((size, size), precision)
        for _, piece in pieces(factor, 0 if _is_tall(factor) else 1, precision):
            gram += piece.T @ piece if _is_tall(factor) else piece @ piece.T
        is_long, trace = long_spectrum.repays(size, rank), float(np.trace(gram))
        if is_long:
            energies, vectors = long_spectrum.leading_eigenpairs(gram, rank)
        else:
            energies, vectors = (part[:rank] for part in spectrum(gram))
        if is_long and single:
            scale, shares = trace / size, (long_spectrum.RESOLVED_OF_MEAN, long_spectrum.STRONG_OF_MEAN)
        else:
            scale = energies.max(initial=0.0)
            shares = RESOLVED_IN_SINGLE if single else RESOLVED_IN_DOUBLE, np.sqrt(np.finfo(precision).eps)
        resolved, strong = (int(np.count_nonzero(energies > share * scale)) for share in shares)
        return cls(energies, vectors, precision, resolved, strong)

    def axes_of(self, factor: Factor | np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """As `principal_axes` returns them."""
        if _is_tall(factor):
            return self.energies, self.vectors.astype(factor.dtype, copy=False), None
        mixes = (self.vectors / np.sqrt(self.energies).astype(self.vectors.dtype)[:, None]).astype(
            self.precision, copy=False
        )
        axes = np.empty((len(mixes), factor.shape[1]), factor.dtype)
        for part, piece in pieces(factor, 1, self.precision):
            np.matmul(mixes, piece, out=axes[:, part])
        # Rounding in the Gram matrix leaves weak axes slightly askew. Their lengths show the error in their energies.
        strong, weak, energies = axes[: self.strong], axes[self.strong :], self.energies.copy()
        if len(weak):
            energies[self.strong :] *= np.vecdot(weak, weak)
            energies = np.minimum.accumulate(energies)
            weak -= (weak @ strong.T) @ strong
            weak[:] = _lower_inverse(np.linalg.cholesky(weak @ weak.T)) @ weak
        return energies, axes, self.vectors
