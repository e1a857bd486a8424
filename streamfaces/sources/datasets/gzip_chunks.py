"""Unpacking the gzip chunks of an HDF5 dataset with libdeflate.

HDF5 would take twice as long, and lets only one thread at a time do it.
"""

import math
from itertools import product

import deflate
import h5py
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_SHUFFLE

LEAST_CHUNK_BYTES = 4096  # HDF5 fetches many tiny chunks faster than Python does


def can_unpack(dataset: h5py.Dataset) -> bool:
    """Whether its chunks are gzip, perhaps shuffled, of numbers that are stored just as NumPy holds them."""
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(index)[0] for index in range(properties.get_nfilters())]
    return (
        filters in ([FILTER_DEFLATE], [FILTER_SHUFFLE, FILTER_DEFLATE])
        and dataset.dtype.kind in "uif"
        and dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
        and math.prod(dataset.chunks) * dataset.dtype.itemsize >= LEAST_CHUNK_BYTES
    )


def unpacked_band(dataset: h5py.Dataset, start: int) -> np.ndarray | None:
    """The rows of the chunks that begin at row `start`.

    None if one is damaged or was stored without its filters. HDF5 tells the two apart.
    """
    rows = np.empty((min(dataset.chunks[0], len(dataset) - start), *dataset.shape[1:]), dataset.dtype)
    shape, is_shuffled = dataset.chunks, dataset.shuffle and rows.itemsize > 1
    size = math.prod(shape) * rows.itemsize
    for corner in product(*(range(0, length, step) for length, step in zip(rows.shape, shape, strict=True))):
        skipped_filters, packed = dataset.id.read_direct_chunk((start + corner[0], *corner[1:]))
        try:
            content = np.frombuffer(deflate.zlib_decompress(packed, size), np.uint8)
        except deflate.DeflateError:
            return None
        if skipped_filters or len(content) != size:
            return None
        if is_shuffled:  # the first bytes of all the numbers, then their second bytes, and so on
            content = np.stack(list(content.reshape(rows.itemsize, -1)), axis=1)
        target = rows[tuple(slice(first, first + step) for first, step in zip(corner, shape, strict=True))]
        target[...] = content.view(rows.dtype).reshape(shape)[tuple(map(slice, target.shape))]
    return rows
