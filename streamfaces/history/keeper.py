"""Changing a history: adding visits, and keeping it in line with its model."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from streamfaces.faces.crops import encode_crop
from streamfaces.history import groups
from streamfaces.history.catching_up import catching_up
from streamfaces.history.database import Database, status_of
from streamfaces.history.describing import describer_for, unpacked
from streamfaces.history.grouping import Grouping
from streamfaces.history.photos import subject_of
from streamfaces.history.sighting import Sighting
from streamfaces.model.storage.file import load_model
from streamfaces.system.process_settings import single_threaded

FIELDS = "part, began, ended, expires, time, score, x, y, width, height"
PLACES = ", ".join("?" for _ in FIELDS.split())


class Keeper:
    def __init__(self, database: Database, model_path: Path) -> None:
        self._database, self._model_path = database, model_path
        self._model_status = self._detector = ""
        self._steps: Iterator[None] = iter(())  # that are left of catching up with the model
        self._grouping: Grouping | None = None

    @property
    def grouping(self) -> Grouping:
        assert self._grouping, "only within a transaction"
        return self._grouping

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Within it the history agrees with the saved model, and holds no visit whose time is up."""
        while True:
            try:
                with self._database.writing(), single_threaded():
                    if self._step_towards_model():
                        continue
                    self._database.run("DELETE FROM visits WHERE expires < ?", time.time())
                    yield
                    return
            except BaseException:
                self._model_status = ""  # what is held in memory may rest on rows that were rolled back
                raise

    def catch_up(self) -> None:
        with self.transaction():
            pass

    def add(self, source: int, sighting: Sighting, expires: float) -> int | None:
        """Within a transaction. Gives the visit's id, or None if its person has been forgotten meanwhile."""
        database, person = self._database, sighting.person
        if self._is_forgotten(person):
            return None
        group = groups.engines_group(database, person) if person else groups.new_group(database)
        query = f"INSERT INTO visits (source, group_id, {FIELDS}) VALUES (?, ?, {PLACES}) RETURNING id"
        visit: int = database.value(query, source, group, *_fields(sighting, expires))
        self._store_face(visit, sighting)
        return visit

    def prolong(self, visit: int, ended: float, expires: float) -> None:
        self._database.run("UPDATE visits SET ended = max(began, ?), expires = ? WHERE id = ?", ended, expires, visit)

    def update(self, visit: int, sighting: Sighting, expires: float, newly_named: bool) -> None:
        """Gives a visit that was added as it began its later state, unless it has been deleted meanwhile."""
        database = self._database
        if self._is_forgotten(sighting.person):
            database.run("DELETE FROM visits WHERE id = ?", visit)
        query = f"UPDATE visits SET ({FIELDS}) = ({PLACES}) WHERE id = ? RETURNING id"
        if database.value(query, *_fields(sighting, expires), visit):
            if newly_named and sighting.person:
                groups.move_visit(database, visit, groups.engines_group(database, sighting.person))
            self._store_face(visit, sighting)

    def regroup(self, visit: int) -> None:
        """Joins its group to those that show the same person."""
        group = self._apart_from_company(visit)
        if group.named_by != "engine":
            (embedding,) = unpacked(self._database.column("SELECT embedding FROM embeddings WHERE visit = ?", visit))
            self.grouping.settle(group, embedding)

    def groups_like(self, photo: Path | np.ndarray) -> list[groups.Group]:
        self.catch_up()
        with single_threaded():
            view = subject_of(photo, self._detector)
        with self.transaction():
            return self.grouping.showing(self.grouping.describer.embedding([view]))

    def _step_towards_model(self) -> bool:
        """Whether there was a step to take."""
        status = status_of(self._model_path)
        if status != self._model_status:
            model = load_model(self._model_path)
            describer, self._detector = describer_for(model.settings), model.settings.detector
            if not self._model_status or describer is not self.grouping.describer:
                self._grouping = Grouping(self._database, describer)
            self._model_status, self._steps = status, catching_up(self._database, model, self.grouping)
        for _ in self._steps:
            return True  # after one, so that it is committed
        if self._database.note("model") != status:
            self._database.set_note("model", status)
        return False

    def _is_forgotten(self, person: str | None) -> bool:
        """Not if a restored backup has brought them back."""
        query = "SELECT 1 FROM forgotten WHERE id = ? AND id NOT IN (SELECT id FROM people)"
        return bool(self._database.value(query, person))

    def _store_face(self, visit: int, sighting: Sighting) -> None:
        database = self._database
        database.run("DELETE FROM crops WHERE visit = ?", visit)
        for place, view in enumerate(sighting.views):
            database.run("INSERT INTO crops VALUES (?, ?, ?)", visit, place, encode_crop(view.crop))
        self.grouping.store_embedding(visit, self.grouping.describer.embedding(sighting.views))
        self.regroup(visit)

    def _apart_from_company(self, visit: int) -> groups.Group:
        """Whoever was at the same source at the same time is somebody else. Gives the visit's group after that."""
        database = self._database
        company = database.column(
            """
            SELECT other.group_id FROM visits AS own CROSS JOIN visits AS other USING (source, part)
            WHERE own.id = ? AND other.id != own.id AND other.ended >= own.began AND other.began <= own.ended
            """,
            visit,
        )
        group = groups.group_of(database, visit)
        if group.id in company and group.named_by != "engine":
            groups.move_visit(database, visit, groups.new_group(database))
            group = groups.group_of(database, visit)
        for other in company:
            groups.keep_apart(database, group.id, other)
        return group


def _fields(sighting: Sighting, expires: float) -> tuple[object, ...]:
    return sighting.part, sighting.began, sighting.ended, expires, sighting.time, sighting.score, *sighting.views[0].box
