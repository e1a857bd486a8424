"""Opening and naming the files that users point at."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from streamfaces.errors import UnreachableFileError


def printable(path: str | os.PathLike[str]) -> str:
    """A path as text that can be printed and stored, also when the file's name is not UTF-8."""
    return os.fspath(path).encode("utf-8", "replace").decode()


def with_home(path: str | os.PathLike[str]) -> str:
    """With `~` or `~user` as that home folder. Any other name that begins so, such as `~draft.h5`, stays."""
    return os.path.expanduser(path)  # noqa: PTH111 - Path raises for an unknown user


@contextmanager
def open_file(path: Path) -> Iterator[BufferedReader]:
    """Open a file for reading, with the system's errors turned into messages."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise UnreachableFileError(
            f"{printable(path)}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from None
