"""The current model, shared by the frame loop, by editors on other threads, and with its file."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from streamfaces.errors import StreamfacesError
from streamfaces.model import Model
from streamfaces.sources.base import log
from streamfaces.storage.model_file import ModelFile, load_model

POLL_SECONDS = 0.25
SAVE_SECONDS = 60.0


class Keeper:
    def __init__(self, model: Model, file: ModelFile | None = None) -> None:
        self.model, self.file = model, file
        self._swapping = threading.Lock()
        self._syncing = threading.RLock()

    def edit(self, change: Callable[[Model], Model]) -> Model:
        """Applies a change without holding anyone up, and again if the model was replaced meanwhile."""
        while True:
            before = self.model
            after = change(before)
            with self._swapping:
                if self.model is before:
                    self.model = after
                    return after

    def adopt(self, before: Model, after: Model) -> None:
        """Takes `after`, which was made from `before`, and keeps any edit made since."""
        self.edit(lambda current: after if current is before else after.merged(before.gallery, current))

    def refresh(self) -> None:
        """Takes in what other processes have saved."""
        with self._syncing:
            if self.file:
                before = self.model
                self.adopt(before, self.file.pull(before))

    def save(self, path: str | os.PathLike[str] | None = None) -> None:
        with self._syncing:
            file = self.file
            if path is not None and (file is None or file.path.resolve() != Path(path).resolve()):
                file = ModelFile(path)
                if file.path.exists() and file.path.stat().st_size:
                    load_model(file.path)  # nothing but a model is ever replaced
            if file is None:
                raise StreamfacesError("This recognizer has no file yet. Give `save` a path.")
            if self.model is file.model and file.path.exists():
                self.refresh()  # nothing to write, so a read-only folder will do
                return
            with file.locked():
                if file is self.file:
                    self.refresh()
                if self.model is not file.model or not file.path.exists():
                    file.write(self.model)
            self.file = self.file or file

    def check_writable(self, will_change: bool) -> None:
        """Saves now, so that a folder which cannot be written shows at the start and not in a minute."""
        with self._syncing, self.file.locked() if self.file and will_change else nullcontext():
            self.save()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Edits made in the block act on the latest gallery, and are saved before anyone else can write."""
        with self._syncing, self.file.locked() if self.file else nullcontext():
            self.refresh()
            yield
            if self.file:
                self.save()

    @contextmanager
    def in_step_with_file(self, saving: bool) -> Iterator[None]:
        """Follows the file's edits in the background, and saves now and then if asked."""
        stop = threading.Event()

        def work() -> None:
            saved, complaint = time.monotonic(), ""
            while not stop.wait(POLL_SECONDS):
                try:
                    self.refresh()
                    if saving and time.monotonic() - saved >= SAVE_SECONDS:
                        saved = time.monotonic()
                        self.save()
                except StreamfacesError as error:
                    if complaint != (complaint := str(error)):
                        log.warning("%s Watching goes on.", error)

        thread = threading.Thread(target=work, name="model file", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
