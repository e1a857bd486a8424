"""The decompositions that the methods share. NumPy only: SciPy's BLAS threads would fight NumPy's."""

import dataclasses
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import cast

import numpy as np

from streamfaces.errors import StreamfacesError

# A Gram matrix squares the condition number. These shares of its largest eigenvalue are still accurate.
RESOLVED_IN_SINGLE = 1e-5
RESOLVED_IN_DOUBLE = 1e-9
LONG_SPECTRUM = 1024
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


def principal_axes(factor: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The leading eigenvalues and eigenvectors (rows) of `factor.T @ factor`, up to its numerical rank.

    The third value holds the left singular vectors as rows, where they come free.
    """
    expected = min(rank, *factor.shape)
    single = factor.dtype == np.float32
    # Single precision seldom resolves the whole of a long spectrum, so that is not worth a try.
    if not (single and LONG_SPECTRUM < min(factor.shape) <= rank + 1):
        energies, axes, left = _axes_from_gram(factor, rank)
        resolved = np.count_nonzero(
            energies > (RESOLVED_IN_SINGLE if single else RESOLVED_IN_DOUBLE) * energies.max(initial=0.0)
        )
        if resolved >= expected or resolved >= np.count_nonzero(factor.any(axis=0)):
            return energies, axes, left
    # Either the rows span less or their features differ vastly in scale. More precision tells which.
    if single:
        energies, axes, left = _axes_from_gram(factor.astype(np.float64), rank)
    else:
        _, lengths, axes = np.linalg.svd(np.linalg.qr(factor, "r"), full_matrices=False)
        energies, left = lengths[:rank] ** 2, None
    real = np.count_nonzero(energies > rounding(factor.dtype) ** 2 * energies.max(initial=0.0))
    return energies[:real], axes[:real].astype(factor.dtype), None if left is None else left[:real]


def _axes_from_gram(factor: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    if factor.shape[1] <= len(factor):
        energies, axes = spectrum(factor.T @ factor)
        return energies[:rank], axes[:rank].astype(factor.dtype), None
    energies, left = (part[:rank] for part in spectrum(factor @ factor.T))
    axes = (left / np.sqrt(energies)[:, None]).astype(factor.dtype) @ factor
    # Rounding in the Gram matrix leaves weak axes slightly askew.
    strong = np.count_nonzero(energies > np.sqrt(np.finfo(factor.dtype).eps) * energies.max(initial=0.0))
    if strong < len(axes):
        weak = axes[strong:] - (axes[strong:] @ axes[:strong].T) @ axes[:strong]
        axes[strong:] = np.linalg.inv(np.linalg.cholesky(weak @ weak.T)).astype(weak.dtype) @ weak
    return energies, axes, left
