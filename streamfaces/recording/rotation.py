"""The files of one recording on their disk: their names, the floor of free space, and which may be deleted."""

import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from pathlib import Path
from stat import S_ISREG

from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.recording.frame_log import RecordingFile
from streamfaces.recording.writer import Entry, RecordingWriter, Start, encoded, header_of
from streamfaces.system.atomic import cannot_write, remove_drafts
from streamfaces.system.hdf5 import is_recording
from streamfaces.system.log import log

DEFAULT_FLOOR = 10**9  # bytes, or a twentieth of a small disk
SLACK = 2**20  # for HDF5's own bytes
FILES_KEPT = 10  # if only what to keep is given, that size or time is divided into so many files
LONGEST_KEPT_FILE = 3600.0


@dataclass(frozen=True)
class RetentionPolicy:
    """Sizes are in bytes and times in seconds."""

    roll_size: int | None = None
    roll_time: float | None = None
    keep_size: int | None = None
    keep_time: float | None = None
    min_free: int | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, Real) and float(value) >= 0):
                raise StreamfacesError(f"{name}={value!r} is not possible. Give a number of bytes or seconds.")

    @property
    def largest(self) -> float:
        return self.roll_size or (self.keep_size / FILES_KEPT if self.keep_size else float("inf"))

    @property
    def longest(self) -> float:
        if self.keep_time and not self.roll_time:
            return min(self.keep_time / FILES_KEPT, LONGEST_KEPT_FILE)
        return self.roll_time or float("inf")

    @property
    def rolls(self) -> bool:
        return min(self.largest, self.longest) < float("inf")


class NoRoom(StorageError):
    """Going on would cross the floor of free space."""


def size_text(size: float) -> str:
    power = min(len(str(int(size))) - 1, 14) // 3
    number = size / 1000**power
    return f"{number:.{1 if number < 10 and power else 0}f} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


class RotatingFiles:
    """door.h5, door.0002.h5 and so on. A series that rolls over carries on after the files that are there."""

    def __init__(self, path: Path, retention: RetentionPolicy) -> None:
        self.path, self.retention = path, retention
        self.paths: list[Path] = []  # made in this run
        self.frames = self.bytes = 0  # in those
        self._writer: RecordingWriter | None = None
        self._start: Start | None = None
        if os.path.lexists(path) and not (retention.rolls and is_recording(path)):
            raise StorageError(f"{path} exists, and a recording never overwrites a file. Choose another name.")
        try:
            self._part = max(parts_of(self.path), default=0) if retention.rolls else 0
        except OSError as error:
            raise cannot_write(path, error) from error

    def begin(self, start: Start) -> None:
        """Ends the present file. The next is made when it has a frame, or by `open`."""
        self.close()
        self._start = start

    def open(self) -> RecordingWriter:
        if self._writer is None:
            assert self._start
            self._part += 1
            while self._part > 1 and os.path.lexists(part_path(self.path, self._part)):
                self._part += 1
            path = part_path(self.path, self._part)
            header = header_of(self._start, series=self.path.name, part=self._part)
            remove_drafts(path)
            self.tidy(len(header))
            self._check_room(len(header))
            self._writer, self._start = RecordingWriter(path, header), None
            self.paths.append(path)
            self.bytes += len(header)
        return self._writer

    def append(self, entries: Sequence[Entry]) -> None:
        writer, (content, rows) = self.open(), encoded(entries)
        self._check_room(len(content))
        writer.append(content, rows)
        self.frames += len(entries)
        self.bytes += len(content) + rows.nbytes

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def tidy(self, coming: int = 0) -> None:
        """Deletes the oldest finished files of this series that the retention no longer covers."""
        if not (self.retention.keep_size or self.retention.keep_time):
            return
        total, newest = coming, self.paths[-1] if self.paths else None
        for part, path in sorted(parts_of(self.path).items(), reverse=True):
            # Windows keeps a file that someone is replaying; a later round takes it.
            with suppress(FileNotFoundError, PermissionError):
                status = path.lstat()
                if path == newest and self._writer:
                    total += status.st_size
                elif S_ISREG(status.st_mode) and _identity(path, status.st_mtime_ns) == (self.path.name, part):
                    total += status.st_size
                    old = self.retention.keep_time and time.time() - status.st_mtime > self.retention.keep_time
                    if old or (total > (self.retention.keep_size or total) and path != newest):
                        path.unlink()
                        remove_drafts(path)
                        log.info("Deleted %s, which is past what is to be kept.", path)

    def _check_room(self, size: int) -> None:
        disk = shutil.disk_usage(self.path.parent)
        floor = min(DEFAULT_FLOOR, disk.total // 20) if self.retention.min_free is None else self.retention.min_free
        if disk.free - size - SLACK < floor:
            raise NoRoom(f"only {size_text(disk.free)} of its disk is free, and --min-free is {size_text(floor)}")


def part_path(first: Path, part: int) -> Path:
    return first if part == 1 else first.with_name(f"{first.stem}.{part:04}{first.suffix}")


def parts_of(first: Path) -> dict[int, Path]:
    """The files whose names fit the series, by number."""
    pattern = re.compile(rf"{re.escape(first.stem)}(?:\.([0-9]{{4,9}}))?{re.escape(first.suffix)}")
    found = ((pattern.fullmatch(path.name), path) for path in first.parent.iterdir())
    return {part: path for match, path in found if match and path == part_path(first, part := int(match[1] or 1))}


def next_part(file: RecordingFile) -> Path | None:
    """The file in which the series goes on."""
    series, number = Path(file.about.series).name, file.about.part
    with suppress(OSError):
        for part, path in sorted(parts_of(file.path.parent / series).items()) if series else ():
            if part > number and _identity(path, path.stat().st_mtime_ns) == (series, part):
                return path
    return None


@lru_cache(maxsize=2**14)
def _identity(path: Path, modified: int) -> tuple[object, object] | None:
    """The series and part that a file was recorded as. A fitting name alone is no reason to delete it.

    `modified` only keeps the cache from answering for a file that has changed.
    """
    with suppress(StreamfacesError), RecordingFile(path) as file:
        return file.about.series, file.about.part
    return None
