"""The one guard between a result and the files that it could overwrite."""

import os
from collections.abc import Iterable
from pathlib import Path

from streamfaces.errors import ArgumentError, StorageError

STANDARD_OUTPUT = Path("-")


def check_outputs(
    inputs: Iterable[str | Path | None],
    *,
    files: Iterable[Path | None] = (),
    lines: Iterable[Path | None] = (),
    overwrite: bool = False,
) -> None:
    """Refuses outputs that would land on an input or on each other, or that cannot be written.

    Call it before the work, so that a mistyped folder does not cost the result. None stands for an option not given.

    Args:
        inputs: What the command reads or keeps.
        files: Outputs that are written whole, and so must be regular files.
        lines: Outputs that are written line by line, which may also go to a pipe or a terminal.
        overwrite: Lets an output replace an HDF5 file, which is otherwise taken for a model, recording or dataset.
    """
    from streamfaces.system.hdf5 import is_hdf5  # h5py is slow to load, and `--help` imports this module

    taken = [spec for spec in inputs if spec]
    whole = [path for path in files if path]
    for path in [*whole, *filter(None, lines)]:
        if any(_is_same_file(path, other) for other in taken):
            raise ArgumentError(f"{path} is given twice, so one use would overwrite the other. Choose another.")
        taken.append(path)
        if not overwrite and is_hdf5(path):
            raise StorageError(f"{path} is an HDF5 file, and results would overwrite it. Choose another name.")
        irregular = path in whole and path.exists() and not path.is_file()
        if irregular or not path.resolve().parent.is_dir():
            raise StorageError(f"{path} cannot be written. Name a regular file in a folder that exists.")


def _is_same_file(path: Path, other: str | Path) -> bool:
    try:
        return path.samefile(other)  # sees through hard links, and through case where the file system ignores it
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)
