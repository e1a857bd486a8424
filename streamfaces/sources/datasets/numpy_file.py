"""NumPy's `.npy` and `.npz` files, read a few rows at a time. Nothing is ever unpickled."""

import io
import math
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.lib import format as npy

from streamfaces.errors import SourceError
from streamfaces.sources.datasets.base import ONLY_DATASET
from streamfaces.sources.datasets.kinds import dataset_kind
from streamfaces.sources.datasets.labels import read_labels
from streamfaces.sources.datasets.plain_file import PlainFile
from streamfaces.sources.datasets.spans import Span

HEADER_BYTES = 2**14  # NumPy refuses longer ones
BAND_BYTES = 2**24  # of an array in Fortran order, which is looked at a band of columns at a time


class NumpyArray:
    """Stands in for an HDF5 dataset. Damage raises OSError."""

    attrs: Mapping[str, Any] = MappingProxyType({})
    chunks = compression = None

    def __init__(self, file: PlainFile, span: Span, name: str) -> None:
        self._file, self._content = file, file.reader(span)
        try:
            header = io.BytesIO(self._content.read(0, HEADER_BYTES))
            read_header = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
            self.shape, fortran_order, self.dtype = read_header(header)
        except Exception:  # NumPy parses the header as Python text, which fails in many ways
            raise SourceError(f"{name}: this NumPy array is damaged. Copy or save it again.") from None
        self._start = header.tell()
        self._by_columns = fortran_order and sum(side > 1 for side in self.shape) > 1
        size = math.prod(self.shape) * self.dtype.itemsize
        if self.dtype.hasobject:
            raise SourceError(
                f"{name}: holds pickled Python objects, which are unsafe to load. "
                "Save pictures of one size as numbers, and labels with astype(str)."
            )
        if min(self.shape, default=0) < 0 or (not span.compression and self._start + size > span.size):
            raise SourceError(f"{name}: this NumPy array is cut off. Copy or save it again.")
        if self._by_columns and span.compression and size > BAND_BYTES:
            raise SourceError(
                f"{name}: is compressed in Fortran order, so it cannot be read row by row. "
                "Save numpy.ascontiguousarray of it."
            )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        """The first index is a row or a slice of rows."""
        first, *rest = index if isinstance(index, tuple) else (index,)
        if isinstance(first, int):
            return self[first : first + 1][0, *rest]
        start, stop, _ = first.indices(len(self))
        rows = self._from_columns(start, stop) if self._by_columns else self._from_rows(start, stop)
        return rows[:, *rest]

    def _from_rows(self, start: int, stop: int) -> np.ndarray:
        width = math.prod(self.shape[1:])
        values = self._values(start * width, (stop - start) * width)
        if stop == len(self):
            self._content.read(self._start + stop * width * self.dtype.itemsize, 1)  # which checks a checksum
        return values.reshape(stop - start, *self.shape[1:])

    def _from_columns(self, start: int, stop: int) -> np.ndarray:
        width, span = math.prod(self.shape[1:]), self._content.span
        columns = np.empty((width, stop - start), self.dtype)
        step = max(BAND_BYTES // (len(self) * self.dtype.itemsize), 1)
        for first in range(0, width, step):
            count = min(step, width - first) * len(self)
            if span.compression:
                band = self._values(first * len(self), count)
            else:  # mapped, so that only the pages with these rows are read
                offset = span.offset + self._start + first * len(self) * self.dtype.itemsize
                band = np.memmap(self._file.file, self.dtype, "r", offset, (count,))
            columns[first : first + step] = band.reshape(-1, len(self))[:, start:stop]
        return np.ascontiguousarray(columns.reshape(*self.shape[:0:-1], stop - start).T)

    def _values(self, first: int, count: int) -> np.ndarray:
        size = self.dtype.itemsize
        content = self._content.read(self._start + first * size, count * size)
        if len(content) < count * size:
            raise OSError("the array is shorter than declared")
        return np.frombuffer(content, self.dtype)


class NpzFile(PlainFile):
    def __init__(self, path: Path, members: Mapping[str, Span]) -> None:
        super().__init__(path)
        self._spans = {f"/{name.removesuffix('.npy')}": span for name, span in members.items()}

    def names(self) -> list[str]:
        return list(self._spans)

    def array(self, name: str) -> NumpyArray | None:
        span = self._spans.get(f"/{name.lstrip('/')}")
        return NumpyArray(self, span, f"{self.name}:{name}") if span else None


class NpyFile(PlainFile):
    """It holds one array, so its labels are in another file."""

    def names(self) -> list[str]:
        return [ONLY_DATASET]

    def array(self, name: str) -> NumpyArray | None:
        return NumpyArray(self, Span(0, self.size), self.name) if name == ONLY_DATASET else None

    def labels(self, name: str, start: int, stop: int, rows: int) -> np.ndarray:
        path = next((path for path in (Path(name), self.path.parent / name) if path.is_file()), None)
        if path is None or dataset_kind(path) != "npy":
            raise SourceError(f"{self.name}: its labels are named by the path of a .npy file, and {name} is none.")
        self.paths.add(path.absolute())
        with closing(NpyFile(path)) as file:
            array = NumpyArray(file, Span(0, file.size), file.name)
            return read_labels(array, start, stop, rows, file.name)
