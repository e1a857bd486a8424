"""Writing cameras' visits into the history as they happen, on a thread of its own."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from streamfaces.history.history import History
from streamfaces.history.sighting import became_known, sighting_of
from streamfaces.live.visits import Event, Visit
from streamfaces.model.store import ModelStore
from streamfaces.system.background import start_thread, wait_for
from streamfaces.system.log import log
from streamfaces.system.process_settings import single_threaded

DEFAULT_KEEP = 30 * 86_400.0
ROUND_SECONDS = 0.25  # how far the stored end of an open visit may lag behind its last sighting
EXPIRY_SECONDS = 60.0  # between two looks for old visits, while nobody comes
RETRY_SECONDS = 10.0
MOST_WAITING = 300  # visits; each holds up to a megabyte of views


@dataclass
class _Entry:
    camera: str
    earlier: Visit | None = None  # what it was before the engine named it
    ended: bool = False
    stored: bool = False
    id: int | None = None  # None also if the history has refused it
    person: str | None = None  # as it was stored


class VisitLog:
    """A visit is stored as it begins and kept up to date, so one that a kill leaves open ends at its last sighting.

    Close it after the cameras' `Visits` have finished.

    Args:
        store: That of a recognizer with a file.
        keep: For how many seconds cameras' visits are kept, the earlier ones too. The history remembers it. At first
            it is 30 days, and `math.inf` is for ever.
    """

    def __init__(self, store: ModelStore, keep: float | None = None) -> None:
        if store.file is None or not store.file.exists():
            store.save()
        assert store.file
        self._store = store
        self.history = History(store.file.path, create=True)
        self._keep = self._remembered(keep)
        self._entries: dict[Visit, _Entry] = {}  # the visits that are not yet stored whole
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = start_thread("history", self._run, self._ask_to_stop)

    def listener(self, camera: str) -> Callable[[Event], None]:
        """For the thorough `Visits` of the camera with this name. It neither waits nor raises."""
        return partial(self._hear, camera)

    def close(self) -> None:
        self._ask_to_stop()
        wait_for(self._thread)
        self.history.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _remembered(self, keep: float | None) -> float:
        database = self.history.database
        before: float = database.note("keep") or DEFAULT_KEEP
        if keep and keep != before:
            with database.writing():
                database.set_note("keep", keep)
                cameras = "SELECT id FROM sources WHERE digest IS NULL"
                database.run(f"UPDATE visits SET expires = ended + ? WHERE source IN ({cameras})", keep)
        return keep or before

    def _hear(self, camera: str, event: Event) -> None:
        visit = event.visit
        if event.kind == "begin" and len(self._entries) < MOST_WAITING:
            self._entries.setdefault(visit, _Entry(camera))
        elif event.kind == "end" and (entry := self._entries.get(visit)):
            if successor := became_known(visit):
                named = self._entries.setdefault(successor, _Entry(camera))
                named.earlier = named.earlier or visit
            entry.ended = True
        self._wake.set()

    def _ask_to_stop(self) -> None:
        self._stop.set()
        self._wake.set()

    def _run(self) -> None:
        last_round, complaint = False, ""
        while not last_round:
            self._wake.clear()
            last_round = self._stop.is_set()
            try:
                self._write_round()
            except Exception as error:  # whatever went wrong, watching must go on
                if str(error) != complaint:
                    log.warning("The history has stopped: %s Watching goes on.", complaint := str(error))
                self._stop.wait(RETRY_SECONDS)
            else:
                complaint = ""  # so that the same failure is told again if it returns
                if not last_round:
                    self._wake.wait(ROUND_SECONDS if self._entries else EXPIRY_SECONDS)

    def _write_round(self) -> None:
        entries = {visit: entry for visit, entry in self._entries.copy().items() if visit.number}
        with self.history.keeper.transaction():
            for visit, entry in entries.items():
                if entry.id:
                    self.history.keeper.prolong(entry.id, visit.last_clock, visit.last_clock + self._keep)
        for visit, entry in entries.items():
            ended = entry.ended  # read once, since the camera's thread may set it at any moment
            if ended and (successor := became_known(visit)):
                self._hand_over(entry, self._entries.get(successor))
            elif ended or not entry.stored:
                self._store_visit(visit, entry)
            if ended:
                del self._entries[visit]

    def _hand_over(self, entry: _Entry, successor: _Entry | None) -> None:
        """The named visit takes the stranger's row, unless it has one already."""
        if successor and not successor.id:
            successor.id = entry.id
        else:
            with self.history.keeper.transaction():
                self.history.database.run("DELETE FROM visits WHERE id = ?", entry.id)

    def _store_visit(self, visit: Visit, entry: _Entry) -> None:
        keeper, id_ = self.history.keeper, entry.id
        with single_threaded():
            sighting = sighting_of(visit, self._store.model, entry.earlier)
        with keeper.transaction():
            if id_:
                keeper.update(id_, sighting, sighting.ended + self._keep, newly_named=sighting.person != entry.person)
            else:
                id_ = keeper.add(self._source_of(entry.camera), sighting, sighting.ended + self._keep)
        entry.id, entry.person, entry.stored = id_, sighting.person, True

    def _source_of(self, camera: str) -> int:
        database = self.history.database
        known = database.value("SELECT id FROM sources WHERE name = ? AND digest IS NULL", camera)
        return int(known or database.value("INSERT INTO sources (name) VALUES (?) RETURNING id", camera))
