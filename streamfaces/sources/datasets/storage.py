"""The rows of a dataset as they are stored."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from typing import Any, Self

import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.datasets.layout import Array, chunk_bytes, row_bytes
from streamfaces.system.hdf5 import HDF5_ERRORS
from streamfaces.system.log import log

SAMPLE_PLACES = 16
SAMPLE_BYTES_PER_PLACE = 2**19
SAMPLE_UNPACKED_BYTES = 64 * 2**20


class RowStorage:
    """Reads the rows of an array, knows which were written, and says where they are damaged."""

    data: Any
    cache_bytes = 0

    def __init__(self, dataset: Array, name: str, cache_limit: int) -> None:
        self._name = name
        _check_declared_size(dataset, name)
        self._written = self._written_rows(dataset)
        if not len(self._written):
            raise SourceError(f"{name}: no row of it was ever written. Check the program that made the file.")
        self.first_row, self.length = int(self._written[0, 0]), int(self._written[-1, 1])
        if self.length - np.diff(self._written).sum() > limits.MAX_UNWRITTEN_ROWS:
            raise SourceError(
                f"{name}: the rows that were declared but never written are past the limit of "
                f"{limits.MAX_UNWRITTEN_ROWS:,}. Copy the real rows to a dataset of their own."
            )
        if self.length < dataset.shape[0]:
            log.warning("%s: only the first %d of %d rows were written.", name, self.length, dataset.shape[0])
        self.row_bytes = row_bytes(dataset)
        self.chunk_rows = dataset.chunks[0] if dataset.chunks else 1
        self._attach(dataset, cache_limit)
        self.sample_places = min(SAMPLE_PLACES, max(3, SAMPLE_UNPACKED_BYTES // (self.chunk_rows * self.row_bytes)))

    def _written_rows(self, dataset: Array) -> np.ndarray:
        """Sorted, disjoint (start, stop) ranges."""
        return np.array([(0, dataset.shape[0])] if dataset.shape[0] else [], np.int64).reshape(-1, 2)

    def _attach(self, dataset: Array, cache_limit: int) -> None:
        self.data = dataset

    def reopened(self, dataset: Array, cache_limit: int) -> Self:
        other = copy(self)
        other._attach(dataset, cache_limit)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "data"}

    def written(self, start: int, stop: int) -> np.ndarray:
        """For each row of a range, whether it was written."""
        return np.searchsorted(self._written.ravel(), np.arange(start, stop), side="right") % 2 == 1

    def read(self, start: int, stop: int) -> np.ndarray:
        try:
            return self._read(start, stop)
        except MemoryError:
            raise SourceError(f"{self._name}: not enough memory for {stop - start:,} rows. Lower --memory.") from None
        except HDF5_ERRORS:
            first, last = self._find_damage(start, stop)
            raise SourceError(
                f"{self._name}: the data of rows {first} to {last - 1} is damaged. "
                "Restore the file from a copy, or write those rows again."
            ) from None

    def _read(self, start: int, stop: int) -> np.ndarray:
        return self.data[start:stop]

    def picture_files(self, start: int, stop: int) -> Iterator[bytes | SourceError]:
        """The content of encoded rows. Where one cannot be had and the others can, the error stands in its place."""
        rows = self.read(start, stop)
        for index in range(len(rows)):
            # A slice keeps the trailing zeros that NumPy strips from a single string.
            yield (rows[index] if rows.dtype.kind == "O" else rows[index : index + 1]).tobytes()

    def file_name(self, row: int) -> str | None:
        """None unless the rows are files with names of their own."""
        return None

    def _find_damage(self, start: int, stop: int) -> tuple[int, int]:
        for first in range(start - start % self.chunk_rows, stop, self.chunk_rows):
            try:
                self._read(max(first, start), min(first + self.chunk_rows, stop))
            except HDF5_ERRORS:
                return first, min(first + self.chunk_rows, self.length)
        return start, stop

    def sample_ranges(self, size: int) -> list[tuple[int, int]]:
        """Ranges of up to `size` rows at even distances."""
        size = max(1, min(size, -(-self.length // self.sample_places)))
        starts = np.linspace(self.first_row, max(self.first_row, self.length - size), self.sample_places)
        return [(start, min(start + size, self.length)) for start in np.unique(starts.astype(np.int64)).tolist()]

    def sample(self) -> np.ndarray:
        """Rows from across the dataset, the same ones at every opening."""
        pieces = []
        for start, stop in self.sample_ranges(SAMPLE_BYTES_PER_PLACE // self.row_bytes):
            with suppress(*HDF5_ERRORS):  # damage is reported when its rows are asked for
                pieces.append(self._read(start, stop)[self.written(start, stop)])
        return np.concatenate(pieces) if pieces else self.read(self.first_row, self.first_row + 1)


def _check_declared_size(dataset: Array, name: str) -> None:
    """Refuse sizes past the limits, which a tiny file can declare."""
    for size, limit, what, way_out in (
        (dataset.shape[0], limits.MAX_DATASET_ROWS, "rows", "Split it into several files"),
        (row_bytes(dataset), limits.MAX_ROW_BYTES, "bytes a row", "Store smaller pictures"),
        (chunk_bytes(dataset), limits.MAX_CHUNK_BYTES, "bytes a chunk", "Write it again with smaller chunks"),
    ):
        if size > limit:
            raise SourceError(f"{name}: declares {size:,} {what}, past the limit of {limit:,}. {way_out}.")
