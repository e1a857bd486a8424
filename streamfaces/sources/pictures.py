"""A picture, and the pictures of a folder tree."""

import os
import re
import unicodedata
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.base import Frame, Source
from streamfaces.sources.decoding import SIGNATURE_BYTES, check_header, decode_picture, picture_format
from streamfaces.sources.signatures import USUAL_VIDEO, is_bare_mjpeg
from streamfaces.system.background import read_ahead
from streamfaces.system.files import open_file, printable
from streamfaces.system.log import log

LITTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"}
# Content decides what is read. Endings only decide what the user would miss, and so is told about.
PICTURE_ENDINGS = {".avif", ".bmp", ".cr3", ".gif", ".heic", ".heif", ".jpeg", ".jpg", ".jxl", ".pgm", ".png", ".ppm"}
PICTURE_ENDINGS |= {".raf", ".tif", ".tiff", ".webp"}
VIDEO_ENDINGS = {".3gp", ".avi", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov"}
VIDEO_ENDINGS |= {".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".vob", ".webm", ".wmv"}
LARGE_FILE = 32 * 2**20


def read_picture(path: Path) -> np.ndarray:
    """The upright uint8 BGR picture in a file."""
    return decode_picture(picture_bytes(path), printable(path))


def picture_bytes(path: Path) -> bytes:
    with open_file(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > limits.MAX_PICTURE_BYTES:
            raise SourceError(
                f"{printable(path)}: past the limit of {limits.MAX_PICTURE_BYTES:,} bytes for a picture. "
                "Scale it down, or save it as JPEG."
            )
        if size > LARGE_FILE:
            check_header(file, printable(path))
        return file.read()


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or was left there by a system."""
    return name.startswith(".") or name.casefold() in LITTER


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10, and is the same on every system."""
    parts = re.split(r"([0-9]+)", unicodedata.normalize("NFC", name).casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def walk_files(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """The files of a tree in natural order, without litter. A linked folder is entered once."""
    seen = set() if seen is None else seen
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name))
    except OSError as error:
        log.warning("Passed over %s: cannot be listed (%s).", printable(folder), error.strerror)
        return
    for entry in entries:
        if is_litter(entry.name):
            continue
        path = folder / entry.name
        if entry.is_symlink() and not os.access(path, os.F_OK):
            log.warning("Passed over %s: the link leads nowhere.", printable(path))
        elif entry.is_dir():
            yield from walk_files(path, seen)
        elif entry.is_file():
            yield path


class PictureSource(Source):
    """One picture."""

    still = True

    def __init__(self, path: Path) -> None:
        super().__init__(printable(path), length=1)
        self._image = read_picture(path)

    def _frames(self) -> Generator[Frame]:
        yield Frame(self._image, 0, 0.0, self.name, gap=True)


class FolderSource(Source):
    """The pictures of a folder tree. One that cannot be read is reported and counted as damaged."""

    still = True

    def __init__(self, folder: Path, paths: list[Path] | None = None, beside_videos: bool = False) -> None:
        """`paths` saves the search for them. Beside videos, it is no error if none of them can be read."""
        super().__init__(printable(folder))
        self.paths, self._beside_videos = media_in(folder)[0] if paths is None else paths, beside_videos
        if not self.paths:
            raise SourceError(
                f"{self.name}: no pictures in this folder or below it. Check the path. "
                "Datasets, archives and recordings must be named one by one."
            )
        self.length = len(self.paths)

    def _frames(self) -> Generator[Frame]:
        return read_ahead(self._decode(), depth=1)

    def _decode(self) -> Generator[Frame]:
        self.damaged = 0
        for index, path in enumerate(self.paths):
            try:
                image = read_picture(path)
            except SourceError as error:
                self.damaged += 1
                log.warning("Passed over %s", error)
            else:
                yield Frame(image, index, 0.0, printable(path), gap=True)
        if self.damaged == len(self.paths) and not self._beside_videos:
            raise SourceError(f"{self.name}: none of its pictures can be read. Copy or export them again.")


def media_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The pictures and the videos."""
    return media_among(walk_files(folder))


def media_among(files: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    pictures, videos = list[Path](), list[Path]()
    for path in files:
        ending = path.suffix.lower()
        start = b"" if ending in PICTURE_ENDINGS else _start_of(path)
        if start is None:  # it may be either, and reading it reports the cause
            (videos if ending in VIDEO_ENDINGS else pictures).append(path)
        elif USUAL_VIDEO.match(start) or is_bare_mjpeg(path):
            videos.append(path)
        elif ending in PICTURE_ENDINGS or picture_format(start):
            pictures.append(path)
        elif ending in VIDEO_ENDINGS:
            videos.append(path)
    return pictures, videos


def _start_of(path: Path) -> bytes | None:
    try:
        with open_file(path) as file:
            return file.read(SIGNATURE_BYTES)
    except SourceError:
        return None
