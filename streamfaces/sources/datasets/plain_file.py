"""What NumPy files and archives share: one open file, in which content lies at known places."""

import os
from contextlib import ExitStack
from copy import copy
from pathlib import Path
from typing import Any, Self

from streamfaces.sources.datasets.base import DatasetFile
from streamfaces.sources.datasets.spans import Span, SpanReader
from streamfaces.system.files import open_file, printable


class PlainFile(DatasetFile):
    def __init__(self, path: Path) -> None:
        self.name, self.path, self.paths = printable(path), path.absolute(), {path.absolute()}
        self._open()

    def _open(self) -> None:
        self._closing = ExitStack()
        self.file = self._closing.enter_context(open_file(self.path))
        status = os.fstat(self.file.fileno())
        self.size, self._identity = status.st_size, (self.path, status.st_mtime_ns, status.st_ctime_ns)

    def reader(self, span: Span) -> SpanReader:
        return SpanReader(self.file, span, self._identity)

    def reopened(self) -> Self:
        other = copy(self)
        other._open()
        return other

    def close(self) -> None:
        self._closing.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("file", "_closing")}
