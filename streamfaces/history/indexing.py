"""Putting photos, videos and recordings into a history."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from streamfaces.errors import ArgumentError, SourceError
from streamfaces.history.catalogue import Catalogue, MediaFile, Outcome
from streamfaces.history.history import History
from streamfaces.history.scanning import Found, scanning
from streamfaces.live.engine import Options
from streamfaces.model.store import ModelStore
from streamfaces.sources.opening import split_dataset
from streamfaces.sources.pictures import media_among, walk_files
from streamfaces.system.hdf5 import is_recording
from streamfaces.system.log import log
from streamfaces.system.pool import leave_if_cancelled, on_threads
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.urls import is_url

HDF5_ENDINGS = (".h5", ".hdf5")
ONLY_FILES = "`index` takes files and folders. For a camera or stream, use `watch --history`."


def files_in(specs: Iterable[str]) -> list[MediaFile]:
    """Call it before the history is opened: closing any file of SQLite's would drop the process's locks on it."""
    files: list[MediaFile] = []
    for spec in specs:
        if is_url(spec) or (spec.isdecimal() and not Path(spec).exists()):
            raise ArgumentError(ONLY_FILES)
        path, dataset = split_dataset(spec)
        if not (path.is_dir() or path.is_file()):
            raise ArgumentError(ONLY_FILES)
        path = Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would give a link's target
        files += _files_under(path) if path.is_dir() else [MediaFile(path, _is_photo(path), dataset)]
    return list(dict.fromkeys(files))


def _files_under(folder: Path) -> list[MediaFile]:
    paths = list(walk_files(folder))
    pictures, videos = media_among(paths)
    recordings = [path for path in paths if path.suffix.lower() in HDF5_ENDINGS and is_recording(path)]
    if not (pictures or videos or recordings):
        log.warning("%s holds no photos, videos or recordings.", folder)
    # The long ones first, so that no core is left alone with one at the end.
    moving = [MediaFile(path, False) for path in videos + recordings]
    return moving + [MediaFile(path, path.suffix.lower() != ".gif") for path in pictures]


def _is_photo(path: Path) -> bool:
    """A GIF may be a video, which the opener finds out."""
    return bool(media_among([path])[0]) and path.suffix.lower() != ".gif"


class Indexer:
    """One run, on a thread for each core. Two on one history must take turns.

    Args:
        history: Where the visits go.
        store: That of the history's model.
        options: The engine's.
        keep: For how many seconds from now the visits are kept.
        progress: Called with each further part of a file that is done.
    """

    def __init__(
        self, history: History, store: ModelStore, options: Options, keep: float, progress: Callable[[float], object]
    ) -> None:
        self.outcomes = Counter[Outcome]()  # of the files
        self.visits = 0
        self._database, self._keeper = history.database, history.keeper
        self._store, self._options, self._keep, self._progress = store, options, keep, progress
        self._catalogue = Catalogue(history.database)
        self._waiting = SimpleQueue[MediaFile]()
        self._shares: dict[MediaFile, float] = {}  # how far each file in hand is done
        self._counting = threading.Lock()

    def run(self, files: Sequence[MediaFile]) -> None:
        self._keeper.catch_up()
        for file in files:
            self._waiting.put(file)
            # Changes are noted first, so that two files which have swapped names are both seen to have moved.
            with suppress(SourceError, OSError):
                if self._catalogue.has_seen(file):
                    self._catalogue.digest_of(file)
        cores = os.process_cpu_count() or 1
        with single_threaded(), self._store.following_file(autosave=False):
            list(on_threads([self._work] * cores, cores))
        self._catalogue.drop_outdated()

    def _work(self) -> None:
        with suppress(Empty):
            while True:
                leave_if_cancelled()
                file = self._waiting.get_nowait()
                try:
                    self._index(file)
                except SourceError as error:
                    self._pass_over(file, str(error))
                except OSError as error:
                    self._pass_over(file, f"{file.name}: {error.strerror}.")

    def _index(self, file: MediaFile) -> None:
        work = self._catalogue.take(file)
        if isinstance(work, Outcome):
            self._finish(file, work)
            return
        with closing(scanning(file, work.position, self._store, self._options)) as stretches:
            for found in stretches:
                leave_if_cancelled()
                self._store_found(file, work.source, found)
                self._advance(file, found.share)
        self._finish(file, Outcome.INDEXED)

    def _pass_over(self, file: MediaFile, complaint: str) -> None:
        log.warning("Passed over %s", complaint)
        self._finish(file, Outcome.DAMAGED)

    def _finish(self, file: MediaFile, outcome: Outcome) -> None:
        self._advance(file, 1)
        with self._counting:
            self.outcomes[outcome] += 1
            del self._shares[file]

    def _advance(self, file: MediaFile, share: float) -> None:
        with self._counting:
            self._progress(share - self._shares.get(file, 0))
            self._shares[file] = share

    def _store_found(self, file: MediaFile, source: int, found: Found) -> None:
        with self._keeper.transaction():
            added = [self._keeper.add(source, sighting, time.time() + self._keep) for sighting in found.sightings]
            if any(added):
                self._database.run("UPDATE sources SET name = ? WHERE id = ?", file.name, source)
            self._database.run("UPDATE sources SET position = ? WHERE id = ?", found.position, source)
            self.visits += sum(visit is not None for visit in added)
