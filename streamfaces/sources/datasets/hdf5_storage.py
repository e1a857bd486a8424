"""The rows of an HDF5 dataset, which may be chunked, compressed or partly unwritten."""

import math
import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.gzip_chunks import can_unpack, unpacked_band
from streamfaces.sources.datasets.storage import RowStorage


class Hdf5Storage(RowStorage):
    """Reads through a chunk cache that fits the rows. Takes over the dataset that it is given."""

    def _written_rows(self, dataset: h5py.Dataset) -> np.ndarray:
        _check_filters(dataset, self._name)
        self._unpacks_chunks = can_unpack(dataset) and dataset.id.get_num_chunks() == math.prod(_chunk_grid(dataset))
        return _written_rows(dataset)

    def _attach(self, dataset: h5py.Dataset, cache_limit: int) -> None:
        self.data, self.cache_bytes = _reopen(dataset, cache_limit)
        self._last_band: dict[int, np.ndarray | None] = {}  # by its first row

    def _read(self, start: int, stop: int) -> np.ndarray:
        if self.data.dtype.kind not in "uif" or start == stop:
            return np.asarray(self.data[start:stop])
        # Indexing would fill the array with zeros first.
        rows = np.empty((stop - start, *self.data.shape[1:]), self.data.dtype)
        if not (
            self._unpacks_chunks and self.chunk_rows * self.row_bytes <= self.cache_bytes and self._unpack(start, rows)
        ):
            self.data.read_direct(rows, np.s_[start:stop])
        return rows

    def _unpack(self, start: int, rows: np.ndarray) -> bool:
        """Fills `rows` without HDF5's filters, if it can. The last band of chunks is kept for the next read."""
        for first in range(start - start % self.chunk_rows, start + len(rows), self.chunk_rows):
            if first not in self._last_band:
                self._last_band.clear()
                self._last_band[first] = unpacked_band(self.data, first)
            if (band := self._last_band[first]) is None:
                return False
            wanted = band[max(start - first, 0) : start + len(rows) - first]
            rows[max(first - start, 0) :][: len(wanted)] = wanted
        return True

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_last_band": {}}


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


def _check_filters(dataset: h5py.Dataset, name: str) -> None:
    properties = dataset.id.get_create_plist()
    for index in range(properties.get_nfilters()):
        code = properties.get_filter(index)[0]
        if not h5py.h5z.filter_avail(code):
            raise SourceError(
                f"{name}: is compressed with HDF5 filter {code}, which is not installed. Point "
                "HDF5_PLUGIN_PATH at the filter (the hdf5plugin package has most), or write it with gzip."
            )


def _written_rows(dataset: h5py.Dataset) -> np.ndarray:
    """The others would read as zeros."""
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
