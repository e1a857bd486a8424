"""Groups as rows: making, joining, naming and keeping apart. Each function runs within a transaction.

Every visit is in one group, and a group may point to a person. If the model no longer has that person, as after an
undo, the group is a stranger's again.
"""

from typing import Literal, NamedTuple

from streamfaces.errors import StreamfacesError
from streamfaces.history.database import Database

# The engine's group of a person holds the visits that were named as they happened.
type NamedBy = Literal["engine", "likeness", "user"]


class Group(NamedTuple):
    id: int
    size: int
    name: str | None
    person: str | None
    named_by: NamedBy | None
    dismissed: bool


def find_group(database: Database, group: int) -> Group | None:
    rows = database.rows("SELECT id, size, name, person, named_by, dismissed FROM named_groups WHERE id = ?", group)
    return Group._make(rows[0]) if rows else None


def group_of(database: Database, visit: int) -> Group:
    group = find_group(database, database.value("SELECT group_id FROM visits WHERE id = ?", visit))
    if group is None:
        raise StreamfacesError("That visit is no longer in the history.")
    return group


def new_group(database: Database) -> int:
    return int(database.value("INSERT INTO groups DEFAULT VALUES RETURNING id"))


def engines_group(database: Database, person: str) -> int:
    group = database.value("SELECT id FROM groups WHERE person = ? AND named_by = 'engine'", person)
    if group is None:
        name_group(database, group := new_group(database), person, "engine")
    return int(group)


def name_group(database: Database, group: int, person: str | None, named_by: NamedBy | None) -> None:
    database.run("UPDATE groups SET person = ?, named_by = ? WHERE id = ?", person, named_by, group)


def move_visit(database: Database, visit: int, group: int) -> None:
    database.run("UPDATE visits SET group_id = ? WHERE id = ?", group, visit)


def join(database: Database, group: int, into: int) -> None:
    for other in apart_from(database, group):
        keep_apart(database, into, other)
    database.run("UPDATE visits SET group_id = ? WHERE group_id = ?", into, group)


def keep_apart(database: Database, one: int, other: int) -> None:
    """Notes that they are two people: they were in one frame, or a user has said so."""
    if one != other:
        database.run("INSERT OR IGNORE INTO apart VALUES (?, ?), (?, ?)", one, other, other, one)


def apart_from(database: Database, group: int) -> list[int]:
    return database.column("SELECT other FROM apart WHERE one = ?", group)


def are_apart(database: Database, one: int, other: int) -> bool:
    return bool(database.value("SELECT 1 FROM apart WHERE one = ? AND other = ?", one, other))


def names_apart_from(database: Database, group: int) -> list[str]:
    """The people whom the group cannot be."""
    query = "SELECT DISTINCT name FROM apart JOIN named_groups ON id = other WHERE one = ? AND name IS NOT NULL"
    return database.column(query, group)
