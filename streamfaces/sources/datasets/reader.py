"""Reading somebody else's HDF5 dataset of pictures, block by block."""

import math
import os
from collections.abc import Generator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.datasets.files import LinkedFile, hdf5_errors
from streamfaces.sources.datasets.labels import read_labels
from streamfaces.sources.datasets.layout import find_layout, layout_name
from streamfaces.sources.datasets.listing import (
    LAYOUTS,
    find_dataset,
    only_plausible_dataset,
)
from streamfaces.sources.datasets.storage import RowStorage
from streamfaces.sources.pixels import ValueRange, guess_value_range, to_uint8
from streamfaces.system.background import read_ahead
from streamfaces.system.hdf5 import MODEL_FORMAT, text_attribute
from streamfaces.system.log import log

DEFAULT_MEMORY = 256 * 2**20
SAMPLE_BLOCK_BYTES = 2**22
CONVERSION_BYTES = 2**20  # rows are scaled in pieces that stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive rows from `start` on.

    `pictures` is uint8 (n, H, W) grey or (n, H, W, 3) BGR, or a list of BGR pictures for encoded rows.
    Where `usable` is false the row was not finite, not decodable or never written: ignore its picture.
    """

    start: int
    pictures: np.ndarray | list[np.ndarray]
    usable: np.ndarray

    @property
    def stop(self) -> int:
        return self.start + len(self.usable)

    @property
    def skipped(self) -> int:
        return len(self.usable) - int(np.count_nonzero(self.usable))

    @property
    def rows(self) -> np.ndarray:
        """The dataset's row number for each of `usable_pictures()`."""
        return self.start + np.flatnonzero(self.usable)

    def usable_pictures(self) -> np.ndarray | list[np.ndarray]:
        if not self.skipped:
            return self.pictures
        if isinstance(self.pictures, list):
            return [self.pictures[index] for index in np.flatnonzero(self.usable)]
        return self.pictures[self.usable]


class DatasetReader:
    """Any range of rows as uint8 pictures, scaled alike in every process that opens the dataset.

    `memory` bounds the chunk cache and the blocks in flight together, in bytes.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        dataset: str | None = None,
        *,
        follow_links: bool = False,
        memory: int = DEFAULT_MEMORY,
    ) -> None:
        self.path = Path(path).absolute()
        self._memory, self._follow_links = memory, follow_links
        self._file = LinkedFile(Path(path), follow_links)
        self._warned_of = set[str]()  # shared with reopened copies
        try:
            with hdf5_errors(self._file.name):
                self._open(dataset)
        except BaseException:
            self.close()
            raise

    def _open(self, wanted: str | None) -> None:
        if text_attribute(self._file.root, "format") == MODEL_FORMAT:
            raise SourceError(
                f"{self._file.name}: this is a streamfaces model, not a source of pictures. "
                "Are the arguments swapped? The model comes first."
            )
        self.dataset = "/" + (wanted or only_plausible_dataset(self._file)).lstrip("/")
        self.name = f"{self._file.name}:{self.dataset}"
        found = find_dataset(self._file, self.dataset)
        kind = layout_name(found)
        if kind is None:
            raise SourceError(
                f"{self.name}: {found.dtype} of shape {found.shape} is not pictures: those are {LAYOUTS}."
            )
        self._storage = RowStorage(found, self.name, cache_limit=self._memory // 2)
        data = self._storage.data
        self.chunk_rows = self._storage.chunk_rows
        fps = _numbers(data, "fps")
        self.fps = fps[0] if len(fps) == 1 and fps[0] > 0 else None
        self.encoded = kind == "encoded pictures"
        self.value_range: ValueRange = (0, 255)
        if self.encoded:
            self.picture_shape = self._first_encoded_shape()
            return
        sample = self._storage.sample() if data.dtype != np.uint8 or kind == "flat rows" else None
        declared = _numbers(data, "value_range")
        if len(declared) == 2 and declared[0] < declared[1]:
            self.value_range = (declared[0], declared[1])
        elif sample is not None and data.dtype != np.uint8:
            self.value_range = guess_value_range(sample)
        self._layout = find_layout(data, None if sample is None else to_uint8(sample, self.value_range), self.name)
        self.picture_shape = self._layout.picture_shape
        if self._layout.height * self._layout.width > limits.MAX_FRAME_PIXELS:
            raise SourceError(
                f"{self.name}: its pictures are past the limit of {limits.MAX_FRAME_PIXELS:,} pixels. "
                "Store smaller pictures."
            )

    def _first_encoded_shape(self) -> tuple[int, ...]:
        first = self._storage.first_row
        for row in range(first, min(first + 100, len(self))):
            if pictures := list(self.read(row, row + 1).usable_pictures()):
                return pictures[0].shape
        raise SourceError(f"{self.name}: its rows are not picture files. Pictures are stored as {LAYOUTS}.")

    def reopened(self, memory: int | None = None) -> Self:
        """Another reader that need not study the dataset again. Works when closed, and in another process."""
        other = copy(self)
        other._memory = memory or self._memory
        other._file = LinkedFile(self.path, self._follow_links)
        with hdf5_errors(self.name):
            other._storage = self._storage.reopened(find_dataset(other._file, self.dataset), other._memory // 2)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_file"}

    @property
    def files(self) -> list[Path]:
        """The file and those that it has led to."""
        return sorted(self._file.paths)

    def __len__(self) -> int:
        """The number of rows, up to the last one that was written."""
        return self._storage.length

    def read(self, start: int, stop: int) -> Block:
        """The rows from `start` up to `stop` or the end."""
        stop = min(stop, len(self))
        start = min(start, stop)
        usable = self._storage.written(start, stop)
        rows = self._storage.read(start, stop)
        if self.encoded:
            return Block(start, self._decode(rows, usable), usable)
        if rows.dtype != np.uint8 or self.value_range != (0, 255):
            rows = self._scale(rows, usable, start)
        return Block(start, self._layout.arrange(rows), usable)

    def _decode(self, rows: np.ndarray, usable: np.ndarray) -> list[np.ndarray]:
        from streamfaces.sources.decoding import decode_picture

        pictures = [np.zeros((1, 1, 3), np.uint8)] * len(rows)
        for index in np.flatnonzero(usable):
            # A slice keeps the trailing zeros that NumPy strips from a single string.
            row = rows[index] if rows.dtype.kind == "O" else rows[index : index + 1]
            try:
                pictures[index] = decode_picture(row.tobytes(), self.name, limits.MAX_FRAME_PIXELS)
            except SourceError:
                usable[index] = False
        return pictures

    def _scale(self, rows: np.ndarray, usable: np.ndarray, start: int) -> np.ndarray:
        black, white = self.value_range
        rows = rows.reshape(len(rows), math.prod(rows.shape[1:]))
        scaled = np.empty(rows.shape, np.uint8)
        step = max(1, CONVERSION_BYTES // self._storage.row_bytes)
        for first in range(0, len(rows), step):
            piece = slice(first, first + step)
            least, most = rows[piece].min(axis=1), rows[piece].max(axis=1)
            usable[piece] &= np.isfinite(least) & np.isfinite(most)
            scaled[piece] = to_uint8(rows[piece], self.value_range)
            outside = usable[piece] & ((most > 2.0 * white - black) | (least < 2.0 * black - white))
            if outside.any() and "clipping" not in self._warned_of:
                self._warned_of.add("clipping")
                log.warning(
                    "%s: row %d has values far outside the %g to %g of the other rows, and is clipped. "
                    "To set the range, give the dataset an attribute `value_range`.",
                    *(self.name, start + first + outside.argmax(), black, white),
                )
        return scaled

    def block_rows(self, wanted: int | None = None) -> int:
        """The most rows, up to `wanted`, that fit the memory budget: whole chunks where one fits."""
        # One block is in use and one is read, as stored and as pictures.
        per_row = self._storage.row_bytes + 3 * math.prod(self.picture_shape)
        free = self._memory - self._storage.cache_bytes
        rows = max(1, max(free - 4 * CONVERSION_BYTES, free // 2) // per_row)
        rows = min(rows, wanted or rows)
        return rows - rows % self.chunk_rows if rows >= self.chunk_rows else rows

    def blocks(self, start: int = 0, stop: int | None = None, *, rows: int | None = None) -> Generator[Block]:
        """Blocks of `rows` rows (`block_rows()` by default), each read while the one before is in use.

        They end at multiples of `rows` wherever they start, so a resumed run sees the same blocks.
        """
        size = rows or self.block_rows()
        end = len(self) if stop is None else min(stop, len(self))
        firsts = range(start - start % size, end if start < end else 0, size)
        return read_ahead((self.read(max(first, start), min(first + size, end)) for first in firsts), depth=1)

    def sample(self, rows: int) -> Generator[Block]:
        """About so many rows from across the dataset, the same ones at every opening."""
        step = max(1, SAMPLE_BLOCK_BYTES // math.prod(self.picture_shape))
        for start, stop in self._storage.sample_ranges(-(-rows // self._storage.sample_places)):
            with suppress(SourceError):  # damage is reported when its rows are asked for
                yield from (self.read(first, min(first + step, stop)) for first in range(start, stop, step))

    def labels(self, dataset: str, start: int = 0, stop: int | None = None) -> list[str]:
        """The labels of a range of rows as text, from another dataset of the same file."""
        with hdf5_errors(f"{self._file.name}:{dataset}"):
            labels = find_dataset(self._file, dataset)
            stop = len(self) if stop is None else min(stop, len(self))
            return read_labels(labels, start, stop, len(self._storage.data), f"{self._file.name}:{dataset}")

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _numbers(dataset: h5py.Dataset, attribute: str) -> list[float]:
    values = np.ravel(dataset.attrs.get(attribute, ()))
    return values.astype(float).tolist() if values.dtype.kind in "uif" and np.isfinite(values).all() else []
