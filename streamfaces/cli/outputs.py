"""The files that commands write their results to."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from streamfaces.cli.console import eprint
from streamfaces.system.outputs import LONGEST_LINE, STANDARD_OUTPUT, OutputKind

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
        replaces = path.is_file()
        if replaces and adding_to and adding_to.is_in(path):
            _mend_last_line(path, file)
            replaces = False

        def write(line: str) -> None:
            nonlocal replaces
            if replaces:
                file.truncate(0)
                replaces = False
            file.write(line + "\n")

        yield write


def _mend_last_line(path: Path, adding: TextIO) -> None:
    """A full disk or a power cut leaves half a line, which would spoil the next one too."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - LONGEST_LINE, 0))
        unfinished, size = file.read().rpartition(b"\n")[2], file.tell()
    if unfinished.endswith(b"}"):
        adding.write("\n")
    elif unfinished:
        adding.truncate(size - len(unfinished))


def warn_if_unready(model: Model) -> None:
    if model.unready:
        eprint(model.unready)
