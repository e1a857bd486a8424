"""The one guard between a result and the files that it could overwrite.

An output never replaces an input. It replaces our own earlier output of the same kind, and anything else only if asked.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from streamfaces.errors import ArgumentError, StorageError
from streamfaces.system.files import with_home

STANDARD_OUTPUT = Path("-")
SEARCHED_BYTES = 2**18  # at each end of a file, which is where formats keep their notes
LONGEST_LINE = 2**20

# The notes that we put into the metadata of what we write.
VIDEO_NOTE = "Labelled by streamfaces"
EXPLANATION_NOTE = "streamfaces explain"
PLOT_NOTE = "streamfaces plot"


@dataclass(frozen=True)
class OutputKind:
    """One kind of output, and how an earlier one is known again."""

    signs: tuple[str, ...] = ()  # what such a file always holds. Without any, every existing file is kept.
    lines: bool = False  # JSON lines, each with all the signs. They may also go to a pipe or a terminal.

    def is_in(self, path: Path) -> bool:
        """Whether a regular file holds an output of this kind."""
        with path.open("rb") as file:
            return self._are_our_lines(file) if self.lines else self._has_signs(_both_ends(file))

    def _has_signs(self, content: bytes) -> bool:
        return bool(self.signs) and all(sign.encode() in content for sign in self.signs)

    def _are_our_lines(self, file: BinaryIO) -> bool:
        for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE), b"")):
            cut_off = number > 0 and not line.endswith(b"\n")  # as a full disk leaves the last one
            if not line.startswith(b"{") or not (cut_off or self._has_signs(line)):
                return False
        return True


RESULT_LINES = OutputKind(('"source": ', '"frame": ', '"faces": '), lines=True)
EVENT_LINES = OutputKind(('"event": ', '"visit": ', '"source": '), lines=True)
VIDEO = OutputKind((VIDEO_NOTE,))
EXPLANATION = OutputKind((EXPLANATION_NOTE,))
PLOT = OutputKind((PLOT_NOTE,))
EVALUATION_JSON = OutputKind(('"protocol": ', '"folds": ', '"passed_over": '))
EVALUATION_HTML = OutputKind(("<title>Methods compared on ",))
COEFFICIENTS = OutputKind()  # they may have taken hours, so even our own are replaced only if asked


def check_outputs(
    inputs: Iterable[str | Path | None], *outputs: tuple[Path | None, OutputKind], overwrite: bool = False
) -> None:
    """Refuses outputs that would land on an input, on each other or on a foreign file, or that cannot be written.

    Call it before the work, so that a mistyped folder does not cost the result. None stands for an option not given.

    Args:
        inputs: What the command reads or keeps.
        outputs: Each path, with the kind of output that goes there.
        overwrite: Lets an output replace a file that is not an earlier output of its kind.
    """
    taken = [path for spec in inputs if spec for path in _paths_in(spec)]
    for path, kind in outputs:
        if path is None:
            continue
        if any(_is_same_file(path, other) for other in taken):
            raise ArgumentError(f"{path} is given twice, so one use would overwrite the other. Choose another.")
        taken.append(os.fspath(path))
        if path == STANDARD_OUTPUT:
            continue
        irregular = not kind.lines and path.exists() and not path.is_file()
        if irregular or not path.resolve().parent.is_dir():
            raise StorageError(f"{path} cannot be written. Name a regular file in a folder that exists.")
        if not overwrite and path.is_file() and path.stat().st_size and not kind.is_in(path):
            foreign = ", and is no earlier output of this kind" if kind.signs else ""
            raise StorageError(f"{path} exists{foreign}. Choose another name, or pass --overwrite to replace it.")


def _paths_in(spec: str | Path) -> list[str]:
    """The files that a source may name, since `FILE:/dataset` is one too."""
    text = with_home(spec)
    return [text, *(text[: colon.start()] for colon in re.finditer(":", text) if colon.start())]


def _is_same_file(path: Path, other: str) -> bool:
    try:
        return path.samefile(other)  # sees through hard links, and through case where the file system ignores it
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def _both_ends(file: BinaryIO) -> bytes:
    start = file.read(SEARCHED_BYTES)
    file.seek(max(file.tell(), file.seek(0, os.SEEK_END) - SEARCHED_BYTES))
    return start + file.read()
