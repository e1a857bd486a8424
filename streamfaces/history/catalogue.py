"""Which files have been indexed. A file is known by its content, so a moved or copied one is not counted twice."""

import hashlib
import os
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from streamfaces.history.database import Database, status_of
from streamfaces.system.files import open_file, printable

READ_WHOLE = 64 * 2**20  # bytes; a larger file is known by its size and by evenly spread pieces
PIECES, PIECE_BYTES = 64, 2**16


@dataclass(frozen=True)
class MediaFile:
    path: Path  # absolute
    is_photo: bool
    dataset: str | None = None

    @property
    def spec(self) -> str:
        return f"{self.path}:{self.dataset}" if self.dataset else str(self.path)

    @property
    def name(self) -> str:
        return printable(self.spec)


class Unfinished(NamedTuple):
    source: int
    position: float  # up to which it has been indexed


class Outcome(Enum):
    INDEXED = auto()
    DAMAGED = auto()
    UNCHANGED = auto()
    MOVED = auto()
    COPY = auto()


class Catalogue:
    """For one run of `index`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._taken: set[int] = set()  # the sources that this run has begun

    def has_seen(self, file: MediaFile) -> bool:
        return bool(self._database.value("SELECT 1 FROM files WHERE path = ?", _key_of(file)))

    def digest_of(self, file: MediaFile) -> str:
        """If the content has changed, what was indexed under this name is marked as outdated."""
        database, status = self._database, status_of(file.path)
        digest = database.value("SELECT digest FROM files WHERE path = ? AND status = ?", _key_of(file), status)
        if digest is None:
            digest = _content_digest(file)
            with database.writing():
                database.run("REPLACE INTO files VALUES (?, ?, ?)", _key_of(file), status, digest)
                database.run(
                    "UPDATE sources SET outdated = digest != ? WHERE name = ? AND digest NOTNULL", digest, file.name
                )
        return str(digest)

    def take(self, file: MediaFile) -> Unfinished | Outcome:
        """What is left to do for the file, or why nothing is."""
        database, digest = self._database, self.digest_of(file)
        with database.writing():
            query = "SELECT id, name, position, outdated FROM sources WHERE digest = ?"
            new = "INSERT INTO sources (digest, position) VALUES (?, 0) RETURNING id, name, position, outdated"
            ((source, name, position, outdated),) = database.rows(query, digest) or database.rows(new, digest)
            if source in self._taken and file.path.stat().st_size:  # each empty file should be reported
                return Outcome.COPY
            elsewhere = name not in (None, file.name)
            moved = elsewhere and (outdated or not os.path.lexists(name.removesuffix(f":{file.dataset}")))
            if moved:
                database.run("UPDATE sources SET name = ?, outdated = 0 WHERE id = ?", file.name, source)
            if position is None:
                return Outcome.MOVED if moved else Outcome.COPY if elsewhere else Outcome.UNCHANGED
            self._taken.add(source)
            # An interrupted run may have stored visits past the position, and they will be found again.
            database.run("DELETE FROM visits WHERE source = ? AND time + ended - began >= ?", source, position)
            return Unfinished(source, position)

    def drop_outdated(self) -> None:
        """Last, since an old content may turn up under another name, and since its visits hold their groups open."""
        with self._database.writing():
            outdated = self._database.column("SELECT id FROM sources WHERE outdated")
            for source in outdated:
                self._database.run("DELETE FROM visits WHERE source = ?", source)
                self._database.run("DELETE FROM sources WHERE id = ?", source)


def _key_of(file: MediaFile) -> str:
    """Not the path itself, which may hold the name of somebody who is later forgotten."""
    return hashlib.sha256(os.fsencode(file.spec)).hexdigest()[:32]


def _content_digest(file: MediaFile) -> str:
    with open_file(file.path) as content:
        size = os.fstat(content.fileno()).st_size
        digest = hashlib.sha256(os.fsencode(f"{size} {file.dataset}"))
        if size <= READ_WHOLE:
            digest.update(content.read())
        else:
            for piece in range(PIECES):
                content.seek((size - PIECE_BYTES) * piece // (PIECES - 1))
                digest.update(content.read(PIECE_BYTES))
    return digest.hexdigest()[:32]
