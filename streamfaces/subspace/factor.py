"""A square root of a scatter matrix that is made piece by piece, because whole it would be a copy of all the rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

PIECES = 8
LEAST_PIECE_VALUES = 1 << 17


@dataclass(frozen=True, eq=False)
class Factor:
    """The rows `basis * lengths`, and below them `(block - origin - shift) * weights`, in the precision of `origin`.

    The origin and the shift stay apart, since their sum would round away a small shift from a large origin.
    """

    basis: np.ndarray  # (k, d)
    lengths: np.ndarray  # (k,)
    block: np.ndarray  # (n, d)
    origin: np.ndarray  # (d,)
    shift: np.ndarray  # (d,)
    weights: np.ndarray | None  # (n,)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.basis) + len(self.block), len(self.origin)

    @property
    def dtype(self) -> np.dtype:
        return self.origin.dtype

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        rows, columns = index
        start, stop, _ = rows.indices(self.shape[0])
        in_block = slice(max(start - len(self.basis), 0), max(stop - len(self.basis), 0))
        basis, block = self.basis[start:stop, columns], self.block[in_block, columns]
        piece = np.empty((stop - start, block.shape[1]), self.dtype)
        np.multiply(basis, self.lengths[start:stop, None], out=piece[: len(basis)])
        centred = np.subtract(block, self.origin[columns], out=piece[len(basis) :], dtype=self.dtype)
        centred -= self.shift[columns]
        if self.weights is not None:
            centred *= self.weights[in_block, None]
        return piece


def pieces(factor: Factor | np.ndarray, axis: int, dtype: np.dtype) -> Iterator[tuple[slice, np.ndarray]]:
    """The factor in this precision, cut along an axis, with each piece's place on that axis."""
    length, across = factor.shape[axis], factor.shape[1 - axis]
    stored = factor if isinstance(factor, np.ndarray) else factor.block
    count = PIECES * max(dtype.itemsize // stored.itemsize // 2, 1)  # more where they take more room than the rows
    size = max(-(-length // count), LEAST_PIECE_VALUES // max(across, 1), 1)
    if isinstance(factor, np.ndarray) and factor.dtype == dtype:
        size = max(length, 1)
    for first in range(0, max(length, 1), size):
        part = slice(first, first + size)
        yield part, (factor[slice(None), part] if axis else factor[part, slice(None)]).astype(dtype, copy=False)
