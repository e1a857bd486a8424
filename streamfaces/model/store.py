"""The current model, shared by streams, by editors on other threads, and through its file with other processes."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from streamfaces.errors import DamagedFileError, StreamfacesError
from streamfaces.model.changes import ChangeLog
from streamfaces.model.learning import TrainingBatch
from streamfaces.model.model import Model
from streamfaces.model.reconciling import Ancestor, reconciled
from streamfaces.model.storage.file import ModelFile, load_model
from streamfaces.system.background import start_thread, wait_for
from streamfaces.system.log import log
from streamfaces.system.process_settings import single_threaded

POLL_SECONDS = 0.25
SAVE_SECONDS = 60.0

type Edit = Callable[[Model], Model]
type AroundSave = Callable[[Path, Model], AbstractContextManager[object]]


class ModelStore:
    """Anyone may read `model` at any time, and never waits. Those who change it take turns."""

    def __init__(
        self, model: Model, file: ModelFile | None = None, around_save: AroundSave = lambda path, model: nullcontext()
    ) -> None:
        self.model = model
        self.file = file
        self._around_save = around_save  # entered for each write of our own file, under its lock
        self._stored = Ancestor.of(model)  # as last read from the file or written to it
        self._unsaved = False
        self._saved_at = time.monotonic()
        self._change_logs: tuple[ChangeLog, ...] = ()
        self._lock = threading.RLock()

    def edit(self, edit: Edit, *, batch: TrainingBatch | None = None) -> Model:
        """Changes the model in memory. If the edit is a learning step, `batch` is what it learns."""
        with self._lock, single_threaded():
            self._publish(edit(self.model), batch)
            return self.model

    def commit(self, edit: Edit) -> Model:
        """Edits the latest saved model and saves the result. If that fails, the edit has not happened."""
        with self._lock, single_threaded():
            if self.file is None:
                return self.edit(edit)
            # An edit can be slow, so it is tried before other processes are locked out.
            self.refresh()
            before, after = self.model, edit(self.model)
            with self.file.locked():
                self._refresh_for_writing()
                self._write(after if self.model is before else edit(self.model))
            return self.model

    def refresh(self) -> None:
        """Takes in what other processes have saved, and keeps our own unsaved changes."""
        with self._lock, single_threaded():
            if self.file is None or not self.file.changed():
                return
            theirs = self.file.load()
            try:
                model = reconciled(self._stored, self.model, theirs)
            except BaseException:
                self.file.mark_unread()  # or the next save would write over their changes
                raise
            had_unsaved = self._unsaved
            self._publish(model)
            self._stored, self._unsaved = Ancestor.of(theirs), had_unsaved

    def save(self, path: str | os.PathLike[str] | None = None) -> None:
        """Saves to the store's own file, or to another path. A store that has no file yet keeps that path."""
        with self._lock:
            if path is not None and (self.file is None or self.file.path.resolve() != Path(path).resolve()):
                self._save_copy(ModelFile(path))
            elif self.file is None:
                raise StreamfacesError("This recognizer has no file yet. Give `save` a path.")
            elif self._unsaved or self.file.changed() or not self.file.exists():
                self._save_own(self.file)
            self._saved_at = time.monotonic()

    def check_writable(self) -> None:
        """Takes the file's lock once, so that a folder which cannot be written shows now and not at the first save."""
        if self.file:
            with self.file.locked():
                pass

    @contextmanager
    def logging_changes(self) -> Iterator[ChangeLog]:
        with self._lock:
            change_log = ChangeLog(self.model)
            self._change_logs += (change_log,)
        try:
            yield change_log
        finally:
            with self._lock:
                self._change_logs = tuple(other for other in self._change_logs if other is not change_log)

    @contextmanager
    def following_file(self, autosave: bool) -> Iterator[None]:
        """Refreshes in the background, and with `autosave` also saves every minute."""
        if self.file is None:
            yield
            return
        stop = threading.Event()
        thread = start_thread("model file", lambda: self._follow_file(stop, autosave), stop.set)
        try:
            yield
        finally:
            stop.set()
            wait_for(thread)

    def _follow_file(self, stop: threading.Event, autosave: bool) -> None:
        last_complaint = ""
        while not stop.wait(POLL_SECONDS):
            try:
                if save_is_due := autosave and time.monotonic() - self._saved_at >= SAVE_SECONDS:
                    self._saved_at = time.monotonic()  # now, so that a save which fails is not tried again at once
                    self.save()
                self.refresh()
                if save_is_due or not autosave:
                    last_complaint = ""  # all is well again, so a failure that returns is told anew
            except Exception as error:  # whatever went wrong, the next round may succeed
                complaint = str(error) or type(error).__name__
                if complaint != last_complaint:
                    log.warning("%s Watching goes on.", complaint)
                last_complaint = complaint

    def _publish(self, model: Model, batch: TrainingBatch | None = None) -> None:
        if model is not self.model:
            self.model, self._unsaved = model, True
            for change_log in self._change_logs:
                change_log.add(model, batch)

    def _save_own(self, file: ModelFile) -> None:
        with suppress(DamagedFileError):  # dealt with below, under the lock
            self.refresh()
            if not self._unsaved and file.exists():
                return  # nothing to write, so a read-only folder will do
        with file.locked():
            self._refresh_for_writing()
            self._write(self.model)

    def _save_copy(self, file: ModelFile) -> None:
        with file.locked():
            if file.exists():
                load_model(file.path)  # nothing but a model is ever replaced
            file.write(self.model)
        if self.file is None:
            self.file, self._stored, self._unsaved = file, Ancestor.of(self.model), False

    def _refresh_for_writing(self) -> None:
        assert self.file
        try:
            self.refresh()
        except DamagedFileError:
            self.file.set_aside()  # ours is the best copy that is left

    def _write(self, model: Model) -> None:
        assert self.file
        somebody_is_gone = bool(self._stored.gallery.ids - model.gallery.ids)
        with self._around_save(self.file.path, model):
            self.file.write(model)
            self._publish(model)
            self._stored, self._unsaved = Ancestor.of(model), False
        if somebody_is_gone:
            self.file.remove_side_files()
