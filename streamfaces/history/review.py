"""What a user does with groups afterwards: look through them, and name, mend, join or dismiss them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

from streamfaces.errors import StreamfacesError
from streamfaces.faces.alignment import reframed
from streamfaces.faces.crops import decode_crops
from streamfaces.history import groups
from streamfaces.history.database import LIST, listed
from streamfaces.history.groups import Group
from streamfaces.history.history import History
from streamfaces.live.enrolment.held import SAMPLES
from streamfaces.live.views import View, best_varied
from streamfaces.model.model import Model

VISITS_TO_ENROL_FROM = 64


class _Before(NamedTuple):
    group: Group
    visits: list[int]
    apart: list[int]


type Undo = Callable[[], None]


class Review:
    """Each edit gives back what undoes it."""

    def __init__(self, history: History) -> None:
        self._history, self._database = history, history.database

    def strangers(self, dismissed: bool, limit: int) -> list[Group]:
        """The most frequent first."""
        self._history.refresh()
        query = "SELECT id FROM named_groups WHERE dismissed = ? AND name IS NULL ORDER BY size DESC, id DESC LIMIT ?"
        found = (groups.find_group(self._database, id_) for id_ in self._database.column(query, dismissed, limit))
        return [group for group in found if group]

    def stranger(self, number: int) -> Group:
        self._history.refresh()
        return self._stranger(number)

    def best_views(self, group: Group, model: Model) -> tuple[View, ...]:
        """What to enrol it from: large, varied views from all of its time."""
        visits = self._database.column("SELECT id FROM visits WHERE group_id = ? ORDER BY began", group.id)
        spread = visits[:: len(visits) // VISITS_TO_ENROL_FROM + 1]
        return best_varied(self.views_of(spread, model), SAMPLES, model)

    def views_of(self, visits: Sequence[int], model: Model) -> list[View]:
        """Cut as the model wants them."""
        query = f"SELECT jpeg, x, y, width, height FROM crops JOIN visits ON id = visit WHERE visit IN {LIST}"
        rows, framing = self._database.rows(query, listed(visits)), model.settings.framing
        crops = decode_crops(row[0] for row in rows)
        return [
            View(crop if framing is None else reframed(crop, None, framing), row[1:])
            for crop, row in zip(crops, rows, strict=True)
        ]

    def names_beside(self, group: Group) -> list[str]:
        return groups.names_apart_from(self._database, group.id)

    def were_together(self, numbers: Sequence[int]) -> bool:
        return any(groups.are_apart(self._database, *pair) for pair in combinations(numbers, 2))

    def name(self, group: Group, person: str) -> Undo:
        """Gives the group to an enrolled person's id. `group` is as it was before they were enrolled from it."""
        with self._history.keeper.transaction():
            undo = self._undo_of([group])
            groups.name_group(self._database, group.id, person, "user")
        return undo

    def dismiss(self, number: int, dismissed: bool) -> Undo:
        with self._history.keeper.transaction():
            undo = self._undo_of([self._stranger(number)])
            self._database.run("UPDATE groups SET dismissed = ? WHERE id = ?", dismissed, number)
        return undo

    def join(self, numbers: Sequence[int]) -> Undo:
        """The largest group keeps its number."""
        with self._history.keeper.transaction():
            joined = sorted(map(self._stranger, set(numbers)), key=lambda group: (-group.size, group.id))
            undo = self._undo_of(joined)
            for group in joined[1:]:
                groups.join(self._database, group.id, joined[0].id)
        return undo

    def take_out(self, visit: int) -> Undo:
        """The visit shows somebody else, and is never again put with that group or person by likeness."""
        database, keeper = self._database, self._history.keeper
        with keeper.transaction():
            old, new = groups.group_of(database, visit), groups.new_group(database)
            undo = self._undo_of([old])
            for other in self._history.groups_of(old.name) if old.name else [old.id]:
                groups.keep_apart(database, new, other)
            groups.move_visit(database, visit, new)
            keeper.regroup(visit)
        return undo

    def _stranger(self, number: int) -> Group:
        group = groups.find_group(self._database, number)
        if group is None or group.name:
            raise StreamfacesError("That group has been named, joined to another or deleted meanwhile.")
        return group

    def _undo_of(self, changed: Sequence[Group]) -> Undo:
        database, members = self._database, "SELECT id FROM visits WHERE group_id = ?"
        states = [
            _Before(one, database.column(members, one.id), groups.apart_from(database, one.id)) for one in changed
        ]
        return partial(self._restore, states)

    def _restore(self, states: Sequence[_Before]) -> None:
        """Visits that have been deleted since stay deleted."""
        database = self._database
        with self._history.keeper.transaction():
            for group, visits, _ in states:
                database.run("INSERT OR IGNORE INTO groups (id) VALUES (?)", group.id)
                database.run("UPDATE groups SET dismissed = ? WHERE id = ?", group.dismissed, group.id)
                groups.name_group(database, group.id, group.person, group.named_by)
                database.run(f"UPDATE visits SET group_id = ? WHERE id IN {LIST}", group.id, listed(visits))
            for group, _, apart in states:
                for other in database.column(f"SELECT id FROM groups WHERE id IN {LIST}", listed(apart)):
                    groups.keep_apart(database, group.id, other)
                database.run("DELETE FROM groups WHERE id = ? AND size = 0", group.id)
