"""Reading a history. Nothing heavy is imported here, so that `visits` answers at once."""

import math
import os
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict, Unpack

from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.history.database import LIST, Database, history_path, listed, status_of
from streamfaces.model.gallery import name_key
from streamfaces.system.clock import clock_text

if TYPE_CHECKING:
    import numpy as np

    from streamfaces.history.keeper import Keeper

VISITS_AT_ONCE = 2000
NAME = "(SELECT name FROM named_groups WHERE named_groups.id = group_id)"  # of a visit


class Wanted(TypedDict, total=False):
    """A visit is wanted if it meets all that is given."""

    name: str | None  # of an enrolled person
    like: str | os.PathLike[str] | np.ndarray | None  # a photo of somebody, enrolled or not
    group: int | None
    named: bool  # leaves out strangers
    among: Iterable[int] | None  # the ids of some visits
    source: str | None  # a camera's name or a file's whole path
    start: float | datetime  # a number is a Unix time; a visit counts if any of it lies from `start` up to `end`
    end: float | datetime


def period_of(wanted: Wanted) -> tuple[float, float]:
    """The start and the end as Unix times, which are infinite where none is given."""
    start, end = wanted.get("start", -math.inf), wanted.get("end", math.inf)
    return _unix_time(start), _unix_time(end)


def _unix_time(moment: float | datetime) -> float:
    return moment.timestamp() if isinstance(moment, datetime) else moment


class StoredVisit(NamedTuple):
    id: int
    name: str | None
    group: int | None  # of a stranger
    source: str
    began: float  # as Unix times
    ended: float
    time: float  # when it began, in seconds from the source's start
    score: float | None
    box: tuple[int, int, int, int]  # of its best view
    indexed: bool  # whether it comes from `index`, and not from watching

    @property
    def place(self) -> str:
        """The source, and for an indexed video the stretch of it."""
        seconds = self.ended - self.began
        if self.indexed and (seconds or self.time):
            return f"{self.source}, {hours_of(self.time)} to {hours_of(self.time + seconds)}"
        return self.source

    def to_dict(self) -> dict[str, Any]:
        """A line of `visits --jsonl`."""
        return {
            "visit": self.id,
            "name": self.name,
            "group": self.group,
            "source": self.source,
            "clock": clock_text(self.began),
            "time": round(self.time, 3),
            "seconds": round(self.ended - self.began, 3),
            "score": None if self.score is None else round(self.score, 4),
            "box": list(self.box),
        }


def hours_of(seconds: float) -> str:
    """Such as 0:01:30."""
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


class History:
    """The history of the model at a path. Any thread may use it, while other processes do too.

    Every answer goes by the model as it is saved at that moment.

    Args:
        model: The path of the model, not of the history.
        create: Whether to begin a history if the model has none.
    """

    def __init__(self, model: str | os.PathLike[str], *, create: bool = False) -> None:
        self.model_path = Path(model)
        if not self.model_path.is_file():
            raise StorageError(f"{model} does not exist. Check the path, or begin it with `streamfaces index`.")
        if not create and not history_path(self.model_path).exists():
            raise StorageError(f"{model} has no history. `streamfaces index` or `watch --history` begins one.")
        self.database = Database(history_path(self.model_path))

    @cached_property
    def keeper(self) -> Keeper:
        """What changes the history, and compares faces."""
        from streamfaces.history.keeper import Keeper

        return Keeper(self.database, self.model_path)

    def refresh(self) -> None:
        """Takes in a newly saved model, and deletes the visits whose time is up."""
        database = self.database
        outdated = database.note("model") != status_of(self.model_path)
        if outdated or database.value("SELECT 1 FROM visits WHERE expires < ? LIMIT 1", time.time()):
            self.keeper.catch_up()

    def visits(
        self, *, newest_first: bool = False, limit: int | None = None, offset: int = 0, **wanted: Unpack[Wanted]
    ) -> Iterator[StoredVisit]:
        """The wanted visits in the order in which they began: at most `limit`, after the first `offset`."""
        conditions, values = self._conditions_for(wanted)
        order = "began DESC, ended DESC, id DESC" if newest_first else "began, ended, id"
        query = f"SELECT id FROM visits WHERE {conditions} ORDER BY {order} LIMIT ? OFFSET ?"
        return self._visits(self.database.column(query, *values, -1 if limit is None else limit, offset))

    def spans(self, **wanted: Unpack[Wanted]) -> list[tuple[int, str | int, float, float]]:
        """Quicker than `visits`: of each only the id, the name or else the group, the start and the end."""
        conditions, values = self._conditions_for(wanted)
        who = f"coalesce({NAME}, group_id)"
        return self.database.rows(
            f"SELECT id, {who}, began, ended FROM visits WHERE {conditions} ORDER BY began", *values
        )

    def groups_of(self, name: str) -> list[int]:
        ids = self.database.column("SELECT id FROM people WHERE name_key = ?", name_key(name))
        if not ids:
            raise StreamfacesError(f"Nobody is enrolled as {name!r}. `streamfaces people MODEL` lists the names.")
        return self.database.column(f"SELECT id FROM groups WHERE person IN {LIST}", listed(ids))

    def picture(self, visit: int) -> bytes | None:
        """The best crop of the visit with this id, as a JPEG file. None if there is no such visit."""
        query = "SELECT jpeg FROM crops JOIN visits ON id = visit WHERE visit = ? AND place = 0 AND expires >= ?"
        return self.database.value(query, visit, time.time())

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _conditions_for(self, wanted: Wanted) -> tuple[str, list[object]]:
        if unknown := wanted.keys() - Wanted.__optional_keys__:  # a misspelt filter must not give everybody's visits
            raise TypeError(f"{min(unknown)!r} is none of {', '.join(sorted(Wanted.__optional_keys__))}.")
        self.refresh()
        name, like, among = wanted.get("name"), wanted.get("like"), wanted.get("among")
        start, end = period_of(wanted)
        # No visit that began earlier than this lasts until `start`, which lets the index skip them.
        earliest = start - (self.database.value("SELECT max(ended - began) FROM visits") or 0) - 1
        conditions = [
            (f"group_id IN {LIST}", None if name is None else listed(self.groups_of(name))),
            (f"group_id IN {LIST}", None if like is None else listed(self._groups_like(like))),
            ("group_id = ?", wanted.get("group")),
            (f"({NAME} NOTNULL) = ?", wanted.get("named") or None),
            (f"id IN {LIST}", None if among is None else listed(among)),
            ("source IN (SELECT id FROM sources WHERE name = ?)", wanted.get("source")),
            ("began >= ?", earliest),
            ("began < ?", end if end < math.inf else None),
            ("ended >= ?", start),
        ]
        given = [(condition, value) for condition, value in conditions if value is not None]
        return " AND ".join(condition for condition, _ in given), [value for _, value in given]

    def _groups_like(self, photo: str | os.PathLike[str] | np.ndarray) -> set[int]:
        """Where a group has a name, so do that person's others."""
        found = self.keeper.groups_like(Path(photo) if isinstance(photo, str | os.PathLike) else photo)
        names = {group.name for group in found if group.name}
        return {group.id for group in found}.union(*map(self.groups_of, names))

    def _visits(self, ids: list[int]) -> Iterator[StoredVisit]:
        query = """
            SELECT visits.id, named_groups.name, iif(named_groups.name IS NULL, group_id, NULL), sources.name || part,
                began, ended, time, iif(named_groups.name IS NULL, NULL, score), x, y, width, height, digest NOTNULL
            FROM json_each(?) AS wanted
            CROSS JOIN visits ON visits.id = wanted.value
            CROSS JOIN named_groups ON named_groups.id = group_id
            CROSS JOIN sources ON sources.id = source
            ORDER BY wanted.key
        """
        for some in batched(ids, VISITS_AT_ONCE, strict=False):
            for row in self.database.rows(query, listed(some)):
                yield StoredVisit._make((*row[:8], row[8:12], bool(row[12])))
