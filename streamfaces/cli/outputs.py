"""The files that commands write their results to."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from streamfaces.cli.console import eprint
from streamfaces.system.outputs import STANDARD_OUTPUT, OutputKind

if TYPE_CHECKING:
    from streamfaces.model.model import Model


@contextmanager
def line_writer(path: Path, adding_to: OutputKind | None = None) -> Iterator[Callable[[str], None]]:
    """Each line is flushed at once. Call `check_outputs` first.

    An old file is emptied when there is a first line to replace it with, unless it is of the kind `adding_to`.
    """
    if path == STANDARD_OUTPUT:
        yield lambda line: print(line, file=sys.stdout, flush=True)
        return
    with open(path, "a", encoding="utf-8", buffering=1, opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        fresh = not path.is_file() or (adding_to is not None and adding_to.is_in(path))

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
