"""The rows of a dataset as they are stored."""

import math
import os
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.datasets.layout import chunk_bytes, row_bytes
from streamfaces.system.hdf5 import HDF5_ERRORS
from streamfaces.system.log import log

SAMPLE_PLACES = 16
SAMPLE_BYTES_PER_PLACE = 2**19
SAMPLE_UNPACKED_BYTES = 64 * 2**20


class RowStorage:
    """Reads rows through a chunk cache that fits them, and knows which were written. Takes over `dataset`."""

    def __init__(self, dataset: h5py.Dataset, name: str, cache_limit: int) -> None:
        self._name = name
        _check_declared_size(dataset, name)
        self._written = _written_rows(dataset)
        if not len(self._written):
            raise SourceError(f"{name}: no row of it was ever written. Check the program that made the file.")
        self.first_row, self.length = int(self._written[0, 0]), int(self._written[-1, 1])
        if self.length - np.diff(self._written).sum() > limits.MAX_UNWRITTEN_ROWS:
            raise SourceError(
                f"{name}: the rows that were declared but never written are past the limit of "
                f"{limits.MAX_UNWRITTEN_ROWS:,}. Copy the real rows to a dataset of their own."
            )
        if self.length < len(dataset):
            log.warning("%s: only the first %d of %d rows were written.", name, self.length, len(dataset))
        self.row_bytes = row_bytes(dataset)
        self.chunk_rows = dataset.chunks[0] if dataset.chunks else 1
        self.data, self.cache_bytes = _reopen(dataset, cache_limit)
        self.sample_places = min(SAMPLE_PLACES, max(3, SAMPLE_UNPACKED_BYTES // (self.chunk_rows * self.row_bytes)))

    def reopened(self, dataset: h5py.Dataset, cache_limit: int) -> Self:
        other = copy(self)
        other.data, other.cache_bytes = _reopen(dataset, cache_limit)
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
        if self.data.dtype.kind not in "uif" or start == stop:
            return np.asarray(self.data[start:stop])
        # Indexing would fill the array with zeros first.
        rows = np.empty((stop - start, *self.data.shape[1:]), self.data.dtype)
        self.data.read_direct(rows, np.s_[start:stop])
        return rows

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


def _reopen(dataset: h5py.Dataset, cache_limit: int) -> tuple[h5py.Dataset, int]:
    """Open a dataset again with a cache in which reading in order unpacks each chunk once."""
    access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
    file, path = dataset.file, dataset.name
    if dataset.external:  # by default HDF5 looks for it in the working directory
        access.set_efile_prefix(os.fsencode(Path(file.filename).parent))
    cache_bytes = 0
    if dataset.chunks:
        across = math.prod(_chunk_grid(dataset)[1:])
        if across > 1 or dataset.id.get_create_plist().get_nfilters():
            band = across * math.prod(dataset.chunks) * max(dataset.dtype.itemsize, dataset.id.get_type().get_size())
            cache_bytes = min(2 * band, cache_limit)
        access.set_chunk_cache(min(100 * across, 2**20) + 1, cache_bytes, 1.0)
    elif dataset.is_virtual:
        return dataset, 0
    dataset.id.close()  # HDF5 keeps the settings of the first handle that is open
    return h5py.Dataset(h5py.h5d.open(file.id, path.encode(), access), readonly=True), cache_bytes


def _chunk_grid(dataset: h5py.Dataset) -> list[int]:
    return [-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True)]


def _check_declared_size(dataset: h5py.Dataset, name: str) -> None:
    """Refuse sizes past the limits, which a tiny file can declare, and filters that are not installed."""
    for size, limit, what, way_out in (
        (dataset.shape[0], limits.MAX_DATASET_ROWS, "rows", "Split it into several files"),
        (row_bytes(dataset), limits.MAX_ROW_BYTES, "bytes a row", "Store smaller pictures"),
        (chunk_bytes(dataset), limits.MAX_CHUNK_BYTES, "bytes a chunk", "Write it again with smaller chunks"),
    ):
        if size > limit:
            raise SourceError(f"{name}: declares {size:,} {what}, past the limit of {limit:,}. {way_out}.")
    properties = dataset.id.get_create_plist()
    for index in range(properties.get_nfilters()):
        code = properties.get_filter(index)[0]
        if not h5py.h5z.filter_avail(code):
            raise SourceError(
                f"{name}: is compressed with HDF5 filter {code}, which is not installed. Point "
                "HDF5_PLUGIN_PATH at the filter (the hdf5plugin package has most), or write it with gzip."
            )


def _written_rows(dataset: h5py.Dataset) -> np.ndarray:
    """Sorted, disjoint (start, stop) ranges of the rows that were written. The rest would read as zeros."""
    rows = dataset.shape[0]
    ranges = [(0, rows)]
    if dataset.is_virtual:
        bounds = [mapping.vspace.get_select_bounds() for mapping in dataset.virtual_sources()]
        ranges = [(first[0], last[0] + 1) for first, last in filter(None, bounds)]
    elif dataset.chunks:
        if dataset.id.get_num_chunks() < math.prod(_chunk_grid(dataset)):
            starts: set[int] = set()
            dataset.id.chunk_iter(lambda chunk: starts.add(chunk.chunk_offset[0]))
            ranges = [(start, min(start + dataset.chunks[0], rows)) for start in starts]
    elif not dataset.external and not dataset.id.get_storage_size():
        ranges = []
    merged: list[list[int]] = []
    for start, stop in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], stop)
        elif start < stop:
            merged.append([start, stop])
    return np.array(merged, np.int64).reshape(-1, 2)
