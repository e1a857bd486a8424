"""The files that commands write their results to."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamfaces.cli.console import say
from streamfaces.errors import StorageError

if TYPE_CHECKING:
    from streamfaces.model import Model
    from streamfaces.results import Result

STANDARD_OUTPUT = Path("-")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """No result may land on an input, on another result, or on a model, recording or dataset."""
    from streamfaces.sources.opener import is_hdf5

    taken = {os.path.realpath(spec) for spec in inputs}
    for path in filter(None, outputs):
        if os.path.realpath(path) in taken:
            raise click.UsageError(f"{path} is given twice, so one use would overwrite the other. Choose another.")
        if is_hdf5(path):
            raise StorageError(f"{path} is an HDF5 file, and results would overwrite it. Choose another name.")
        taken.add(os.path.realpath(path))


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


class CroppingNotice:
    """Says once which way pictures are taken when the user has not chosen."""

    def __init__(self, cropped: bool | None) -> None:
        self._said = {True, False} if cropped is not None else set()

    def __call__(self, result: Result) -> None:
        from streamfaces.detection.cutting import CROPPING_NOTICES, is_cropped

        if len(self._said) < 2 and (cropped := is_cropped(result.image, None)) not in self._said:
            self._said.add(cropped)
            say(CROPPING_NOTICES[cropped])


def warn_if_unready(model: Model) -> None:
    if model.unready:
        say(model.unready)
