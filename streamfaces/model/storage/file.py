"""The model on disk: versioned HDF5, replaced atomically under one lock."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from streamfaces.errors import StorageError
from streamfaces.model.model import Model
from streamfaces.model.storage.codec import decode_model, encode_model
from streamfaces.model.storage.migration import model_from_version_1
from streamfaces.system.array_files import read_file, write_file
from streamfaces.system.arrays import Arrays
from streamfaces.system.atomic import cannot_write, drafts_of, remove_drafts
from streamfaces.system.hdf5 import MODEL_FORMAT, FromNewerRelease
from streamfaces.system.locks import Lock, LockedError
from streamfaces.system.log import log

VERSION = 2
LOCK_SECONDS = 120.0
FIT_LOCK_SECONDS = 1.0  # enough for a save that is deleting the checkpoint


def load_model(path: Path) -> Model:
    return read_file(path, MODEL_FORMAT, VERSION, decode_any_version)


def decode_any_version(arrays: Arrays, version: int) -> Model:
    return decode_model(model_from_version_1(arrays) if version == 1 else arrays)


def checkpoint_of(path: Path) -> Path:
    """Where an unfinished `fit` of this model keeps its state."""
    return path.with_name(f"{path.name}.checkpoint")


def fit_lock(path: Path) -> Lock:
    """Held while this model is fitted. Only its holder may touch the checkpoint."""
    return Lock(path, "fit.lock", FIT_LOCK_SECONDS, "being fitted")


def remove_checkpoint(checkpoint: Path) -> None:
    checkpoint.unlink(missing_ok=True)
    remove_drafts(checkpoint)


class ModelFile:
    """A model file that other processes may change too."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._stat_id: tuple[int, ...] | None = None  # when it was last read or written
        self._lock = Lock(self.path, "lock", LOCK_SECONDS, "held")

    def exists(self) -> bool:
        """An empty file counts as none: it holds nothing to read, and nothing to lose."""
        return self._stat_id_now() is not None

    def changed(self) -> bool:
        return self._stat_id_now() not in (None, self._stat_id)

    def load(self) -> Model:
        stat_id = self._stat_id_now()  # taken first, so that a save during the read is noticed later
        model = load_model(self.path)
        self._stat_id = stat_id
        return model

    def mark_unread(self) -> None:
        self._stat_id = None

    def write(self, model: Model) -> None:
        parts = encode_model(model)
        try:
            decode_model(parts)  # so that no good file is replaced by one that cannot be loaded
        except (ValueError, LookupError, FromNewerRelease) as error:
            raise StorageError(
                f"{self.path} was not saved, because the model could not be loaded again ({error}). "
                "What was saved before is unchanged. Load that, and repeat the last edits."
            ) from error
        with self.locked():
            remove_drafts(self.path)
            write_file(self.path, MODEL_FORMAT, VERSION, parts)
            self._stat_id = self._stat_id_now()

    def locked(self) -> AbstractContextManager[None]:
        return self._lock.held()

    def set_aside(self) -> None:
        """Renames a damaged file, so that a sound model can take its place and nothing is lost."""
        try:
            self.path.resolve().replace(self._damaged_copy)
        except OSError as error:
            raise cannot_write(self.path, error) from error
        log.warning("%s was damaged, so it is saved anew from memory. It is kept as %s.", self.path, self._damaged_copy)

    def remove_side_files(self) -> None:
        """Deletes the files beside the model that may hold a person who has just been removed from it."""
        self._damaged_copy.unlink(missing_ok=True)
        checkpoint = checkpoint_of(self.path)
        if not checkpoint.exists() and not drafts_of(checkpoint):
            return
        try:
            with fit_lock(self.path).held():
                remove_checkpoint(checkpoint)
        except LockedError:
            log.warning("%s stays, since its fit is running. It goes when that has finished.", checkpoint)

    @property
    def _damaged_copy(self) -> Path:
        real = self.path.resolve()
        return real.with_name(f"{real.name}.damaged")

    def _stat_id_now(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status.st_size else None
