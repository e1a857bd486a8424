"""Taking forgotten people out of a history, at the moment when the model is saved without them.

A person also leaves a model when their naming is undone, or when an older copy of the file is restored. Their visits
must then stay, as a stranger's. So only what a user has asked to forget is deleted.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamfaces.history.database import LIST, history_path, listed
from streamfaces.history.history import History
from streamfaces.model.model import Model


class Forgetting:
    def __init__(self) -> None:
        self._asked: set[str] = set()

    def add(self, ids: Iterable[str]) -> None:
        self._asked.update(ids)

    @contextmanager
    def around_save(self, path: Path, model: Model) -> Iterator[None]:
        """The visits go first. Were the save to fail, the user could ask again, which they cannot once it is done."""
        ids = self._asked - model.gallery.ids
        if ids and path.exists() and history_path(path).exists():
            with History(path) as history:
                _delete(history, listed(ids))
                yield
                history.database.scrub()
        else:
            yield
        self._asked -= ids


def _delete(history: History, ids: str) -> None:
    """The ids stay on a list, so that a visit which another process is about to store is refused."""
    database = history.database
    with history.keeper.transaction():  # which first gives them the visits that they have not claimed yet
        database.run(f"DELETE FROM visits WHERE group_id IN (SELECT id FROM groups WHERE person IN {LIST})", ids)
        database.run(f"DELETE FROM people WHERE id IN {LIST}", ids)
        database.run(f"DELETE FROM portraits WHERE person IN {LIST}", ids)
        database.run("INSERT OR IGNORE INTO forgotten SELECT value FROM json_each(?)", ids)
        database.run("DELETE FROM notes WHERE name = 'model'")
