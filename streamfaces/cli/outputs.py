"""The files that commands write their results to."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from streamfaces.cli.console import eprint
from streamfaces.errors import StorageError
from streamfaces.system.outputs import STANDARD_OUTPUT

if TYPE_CHECKING:
    from streamfaces.model.model import Model


@contextmanager
def line_writer(path: Path, append: bool = False) -> Iterator[Callable[[str], None]]:
    """Each line is flushed at once. An old file is emptied only when there is a first line to replace it with."""
    if path == STANDARD_OUTPUT:
        yield lambda line: print(line, file=sys.stdout, flush=True)
        return
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as old:
            if old.read(1) != b"{":
                raise StorageError(
                    f"{path} holds something other than JSON lines, which this would overwrite. Choose another name."
                )
    with open(path, "a", encoding="utf-8", buffering=1, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        fresh = append or not path.is_file()

        def write(line: str) -> None:
            nonlocal fresh
            if not fresh:
                file.truncate(0)
                fresh = True
            file.write(line + "\n")

        yield write


def warn_if_unready(model: Model) -> None:
    if model.unready:
        eprint(model.unready)
