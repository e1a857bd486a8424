"""The history's file: opening it, transactions, and what its errors mean to a user."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from streamfaces.errors import ArgumentError, DamagedFileError, StorageError
from streamfaces.history.schema import APPLICATION_ID, SCHEMA, VERSION
from streamfaces.system.log import log

BUSY_SECONDS = 60.0  # that a writer waits for another
CACHE_KIB = 32_000
# For `WHERE x IN`, with the parameter that `listed` makes. A list may be longer than SQLite's limit on parameters.
LIST = "(SELECT value FROM json_each(?))"


def history_path(model: Path) -> Path:
    real = model.resolve() if model.is_symlink() else model
    return real.with_name(f"{real.name}.history")


def files_of_history(model: Path) -> list[Path]:
    """With the two that SQLite keeps beside it while it is open."""
    return [Path(f"{history_path(model)}{ending}") for ending in ("", "-wal", "-shm")]


def status_of(path: Path) -> str:
    """Changes whenever the file is written or replaced."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def listed(values: Iterable[int | str]) -> str:
    return json.dumps(list(values))


class Database:
    """One connection, at which threads take turns. No query is left half read, since that would pin the journal."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # SQLite gives its journal the same rights
        with self._turn():
            self._connection = sqlite3.connect(path, timeout=BUSY_SECONDS, autocommit=True, check_same_thread=False)
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._turn():
            return self._connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        with self._turn():
            return [row[0] for row in self._connection.execute(sql, parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, *parameters)), None)

    def run(self, sql: str, *parameters: object) -> None:
        self.rows(sql, *parameters)

    def note(self, name: str) -> Any:
        return self.value("SELECT value FROM notes WHERE name = ?", name)

    def set_note(self, name: str, value: str | float) -> None:
        self.run("REPLACE INTO notes VALUES (?, ?)", name, value)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """What the block writes is stored whole or not at all, and no other process writes meanwhile."""
        with self._turn():
            self.run("BEGIN IMMEDIATE")
            try:
                yield
                self.run("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.run("ROLLBACK")

    def scrub(self) -> None:
        """Leaves nothing of deleted rows in the file or its journal.

        SQLite overwrites a row when it is deleted, but not the copies that it has left behind in moving it between
        pages. Only writing the file anew removes those.
        """
        try:
            self.run("VACUUM")
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise StorageError(f"{self.path} is being read by another program.")
        except StorageError as error:
            log.warning("%s The visits are deleted, but traces of them may stay until the next `forget`.", error)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _prepare(self) -> None:
        for setting in (
            "foreign_keys = ON",
            "secure_delete = ON",
            "synchronous = NORMAL",
            f"cache_size = -{CACHE_KIB}",
        ):
            self.run(f"PRAGMA {setting}")
        if self._is_empty():
            self._create()
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise StorageError(f"{self.path} is another program's database, not a history. Move it away.")
        if (version := self.value("PRAGMA user_version")) > VERSION:
            raise StorageError(f"{self.path} is a history of version {version}, which is newer. Upgrade streamfaces.")

    def _create(self) -> None:
        from streamfaces.system.locks import Lock  # slow to load

        # Two processes that change the journal's mode at once do not wait for each other, so one would fail.
        with Lock(self.path, "lock", BUSY_SECONDS, "being created").held():
            if self._is_empty():
                self.run("PRAGMA journal_mode = WAL")
                with self.writing():
                    self._connection.executescript(SCHEMA)
                    self.run(f"PRAGMA application_id = {APPLICATION_ID}")
                    self.run(f"PRAGMA user_version = {VERSION}")

    def _is_empty(self) -> bool:
        return not self.value("SELECT count(*) FROM sqlite_schema")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (OverflowError, UnicodeEncodeError) as error:
                raise ArgumentError("The history holds no number so large, and no broken text.") from error
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                way_out = "Try again later." if busy else "Check that its folder is writable and has free space."
                raise StorageError(f"{self.path} cannot be used: {error}. {way_out}") from error
            except sqlite3.DatabaseError as error:
                if type(error) is not sqlite3.DatabaseError:
                    raise  # the narrower kinds are mistakes in a query
                raise DamagedFileError(
                    f"{self.path} is damaged or no history ({error}). Restore it, or delete it to begin a new one."
                ) from error
