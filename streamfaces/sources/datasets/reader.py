"""Reading somebody else's dataset of pictures, block by block."""

import math
import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.datasets.base import ONLY_DATASET
from streamfaces.sources.datasets.hdf5_file import Hdf5File
from streamfaces.sources.datasets.labels import as_text
from streamfaces.sources.datasets.layout import Array, find_layout, layout_name
from streamfaces.sources.datasets.listing import LAYOUTS, only_plausible_dataset
from streamfaces.sources.datasets.opening import open_dataset_file
from streamfaces.sources.pixels import ValueRange, guess_value_range, to_uint8
from streamfaces.system.background import read_ahead
from streamfaces.system.log import log

DEFAULT_MEMORY = 256 * 2**20
SAMPLE_BLOCK_BYTES = 2**22
DECODED_BLOCK_BYTES = 2**22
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
    problems: Sequence[str] = ()  # what is wrong with each unusable row that is a named file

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
        self._memory = memory
        self._file = open_dataset_file(Path(path), follow_links)
        self._warned_of = set[str]()  # shared with reopened copies
        try:
            with self._file.errors(self._file.name):
                self._open(dataset)
        except BaseException:
            self.close()
            raise

    def _open(self, wanted: str | None) -> None:
        if isinstance(self._file, Hdf5File) and self._file.is_model:
            raise SourceError(
                f"{self._file.name}: this is a streamfaces model, not a source of pictures. "
                "Are the arguments swapped? The model comes first."
            )
        self.dataset = "/" + (wanted or only_plausible_dataset(self._file.survey(), self._file.name)).lstrip("/")
        self.name = self._file.name if self.dataset == ONLY_DATASET else f"{self._file.name}:{self.dataset}"
        found = self._file.existing(self.dataset)
        kind = layout_name(found)
        if kind is None:
            raise SourceError(
                f"{self.name}: {found.dtype} of shape {found.shape} is not pictures: those are {LAYOUTS}."
            )
        self._storage = self._file.storage(found, self.name, cache_limit=self._memory // 2)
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
        other._file = self._file.reopened()
        with other._file.errors(self.name):
            other._storage = self._storage.reopened(other._file.existing(self.dataset), other._memory // 2)
        return other

    def part(self, start: int, stop: int) -> Self:
        """A closed reader that is small enough to send to a worker, and is good for these rows only."""
        other = copy(self)
        other._file = self._file.part(start, stop)
        return other

    @property
    def files(self) -> list[Path]:
        """The file and those that it has led to."""
        return sorted(self._file.paths)

    def __len__(self) -> int:
        """The number of rows, up to the last one that was written."""
        return self._storage.length

    def file_name(self, row: int) -> str | None:
        """The name of a picture in an archive. The rows of an array have none."""
        return self._storage.file_name(row)

    def read(self, start: int, stop: int) -> Block:
        """The rows from `start` up to `stop` or the end."""
        (block,) = self._read(start, stop, math.inf)
        return block

    def _read(self, start: int, stop: int, decoded_bytes: float = DECODED_BLOCK_BYTES) -> Iterable[Block]:
        stop = min(stop, len(self))
        start = min(start, stop)
        usable = self._storage.written(start, stop)
        if self.encoded:
            return self._decoded(start, usable, decoded_bytes)
        rows = self._storage.read(start, stop)
        if rows.dtype != np.uint8 or self.value_range != (0, 255):
            rows = self._scale(rows, usable, start)
        return [Block(start, self._layout.arrange(rows), usable)]

    def _decoded(self, start: int, usable: np.ndarray, most_bytes: float) -> Generator[Block]:
        """Picture files can unpack to any size, so a block ends once it holds so many bytes."""
        from streamfaces.sources.decoding import decode_picture

        first, pictures, problems, held = 0, list[np.ndarray](), list[str](), 0
        for index, content in enumerate(self._storage.picture_files(start, start + len(usable))):
            name, picture = self.file_name(start + index), np.zeros((1, 1, 3), np.uint8)
            try:
                if isinstance(content, SourceError):
                    raise content
                limit = limits.MAX_PICTURE_PIXELS if name else limits.MAX_FRAME_PIXELS
                picture = decode_picture(content, name or self.name, limit)
            except SourceError as error:
                usable[index] = False
                problems += [str(error)] if name else []
            pictures.append(picture)
            held += picture.nbytes
            if held >= most_bytes and index + 1 < len(usable):
                yield Block(start + first, pictures, usable[first : index + 1], problems)
                first, pictures, problems, held = index + 1, [], [], 0
        yield Block(start + first, pictures, usable[first:], problems)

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

        They end at multiples of `rows` wherever they start, so a resumed run sees the same blocks. Encoded
        rows come in several smaller ones where their pictures are large.
        """
        size = rows or self.block_rows()
        end = len(self) if stop is None else min(stop, len(self))
        firsts = range(start - start % size, end if start < end else 0, size)
        blocks = (block for first in firsts for block in self._read(max(first, start), min(first + size, end)))
        return read_ahead(blocks, depth=1)

    def sample(self, rows: int) -> Generator[Block]:
        """About so many rows from across the dataset, the same ones at every opening."""
        step = max(1, SAMPLE_BLOCK_BYTES // math.prod(self.picture_shape))
        for start, stop in self._storage.sample_ranges(-(-rows // self._storage.sample_places)):
            with suppress(SourceError):  # damage is reported when its rows are asked for
                for first in range(start, stop, step):
                    yield from self._read(first, min(first + step, stop))

    def labels(self, name: str, start: int = 0, stop: int | None = None) -> list[str]:
        """The labels of a range of rows as text. `name` is that of another dataset, or what the file takes for one."""
        return list(map(as_text, self.label_values(name, start, stop).tolist()))

    def label_values(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The same as they are stored: numbers, or Python strings."""
        with self._file.errors(f"{self._file.name}:{name}"):
            stop = len(self) if stop is None else min(stop, len(self))
            return self._file.labels(name, start, stop, self._storage.data.shape[0])

    def usual_labels(self) -> str | None:
        """The name of the labels that go with this dataset by custom, if it has any."""
        with self._file.errors(self.name):
            return self._file.usual_labels(self.dataset, self._storage.data.shape[0])

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _numbers(dataset: Array, attribute: str) -> list[float]:
    values = np.ravel(dataset.attrs.get(attribute, ()))
    return values.astype(float).tolist() if values.dtype.kind in "uif" and np.isfinite(values).all() else []
