"""The sums that one step of subspace iteration needs, taken over rows in cache-sized chunks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# Chunks that fit the processor's outer cache suit large matrix products, and the inner cache the rest.
CHUNK_VALUES = 1 << 22
CACHED_VALUES = 1 << 17
LEAST_CHUNK_ROWS = 256
SHORT_ROW = 256
MAX_OFFSET = 8


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums over rows that are measured from one origin. Add those of other rows with `+`."""

    product: np.ndarray  # (k, d), a basis times the scatter matrix
    offset: np.ndarray  # (d,), the sum of the rows
    scatter: float
    weight: float

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            np.add(self.product, other.product, dtype=np.float64),
            np.add(self.offset, other.offset, dtype=np.float64),
            self.scatter + other.scatter,
            self.weight + other.weight,
        )


def chunk_values(block: np.ndarray, dtype: np.dtype) -> int:
    """How much of a block to convert at a time for large products: a quarter of its memory, at the most."""
    return min(max(block.nbytes // (4 * dtype.itemsize), LEAST_CHUNK_ROWS * block.shape[1]), CHUNK_VALUES)


def centred_chunks(block: np.ndarray, origin: np.ndarray, values: int = CACHED_VALUES) -> Iterator[np.ndarray]:
    """The rows less `origin`, in its precision. Each chunk overwrites the one before."""
    size = max(values // max(block.shape[1], 1), 16)
    buffer = np.empty((min(size, len(block)), block.shape[1]), origin.dtype)
    # NumPy subtracts an array of the same shape several times as fast as it repeats a short row.
    origins = np.tile(origin, (len(buffer) if len(origin) <= SHORT_ROW else 1, 1))
    for first in range(0, len(block), size):
        chunk, rows = buffer[: len(block) - first], block[first : first + size]
        if rows.dtype != chunk.dtype:
            chunk[:] = rows
            rows = chunk
        yield np.subtract(rows, origins[: len(chunk)], out=chunk)


def moments(block: np.ndarray, origin: np.ndarray, basis: np.ndarray, weights: np.ndarray | None = None) -> Moments:
    """The moments of `block` about `origin`, in the precision of `origin`."""
    dtype = origin.dtype
    shares = np.ones(len(block), dtype) if weights is None else weights.astype(dtype)
    basis = basis.astype(dtype, copy=False)
    few = np.subtract(block[:: len(block) // 16 + 1], origin, dtype=dtype)
    # Centring the sums is faster than centring the rows, and as good unless the origin is far out.
    far = len(few) * np.vdot(origin, origin) >= MAX_OFFSET**2 * np.vdot(few, few)
    pending = np.zeros_like(origin) if far else origin
    centre = basis @ pending
    product, total, squares = np.zeros(basis.shape, dtype), np.zeros(len(origin)), 0.0
    coefficient_sum = np.zeros(len(basis), dtype)
    as_they_are = block.dtype == dtype and block.flags.c_contiguous and not far
    size = max((CHUNK_VALUES if as_they_are else chunk_values(block, dtype)) // len(origin), 16)
    buffer = np.empty((0 if as_they_are else min(size, len(block)), len(origin)), dtype)
    for first in range(0, len(block), size):
        chunk, share = block[first : first + size], shares[first : first + size]
        if not as_they_are:
            buffer[: len(share)] = chunk
            chunk = buffer[: len(share)]
        if far:
            chunk -= origin
        squares += float(np.vecdot(chunk, chunk).astype(np.float64) @ share)
        total += share @ chunk
        coefficients = chunk @ basis.T
        coefficients -= centre
        coefficients *= share[:, None]
        coefficient_sum += coefficients.sum(axis=0)
        product += coefficients.T @ chunk
    product -= np.outer(coefficient_sum, pending)
    weight = float(shares.sum(dtype=np.float64))
    offset = total - weight * pending.astype(np.float64)
    return Moments(product, offset, squares - float(pending @ (total + offset)), weight)
