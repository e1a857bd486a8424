"""Which groups show one person, and which enrolled person that is.

A new visit is a group of one. It joins each group that it is clearly like, which may also bring together two that had
nothing in common before. Two sets of faces are as alike as their pairs are on average. Going by the best pairs instead
would let one photo join two brothers. An enrolled person, or a photo that is searched for, counts as a set of one.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from streamfaces.history.database import LIST, Database, listed
from streamfaces.history.describing import Describer, packed, unpacked
from streamfaces.history.groups import Group, are_apart, find_group, join, name_group, names_apart_from
from streamfaces.history.search import Sketches, sketch_of
from streamfaces.live.engine import RESEMBLANCE

NEIGHBOURS = 48  # visits, whose groups a new one is compared with
MEMBERS = 12  # the first visits of a group, and as many of its latest, stand for it
COMPARED_AT_ONCE = 2000
# A group is looked at if one of its visits has this share of the likeness that is needed.
PROMISING = 0.85
# A mirror or a collage gives one person two groups that can never join. So that the second stays small, a new visit
# prefers the larger group by this much likeness for each doubling of its size.
SIZE_BONUS = 0.015


class Grouping:
    """Call it within a transaction."""

    def __init__(self, database: Database, describer: Describer) -> None:
        self.describer = describer
        self._database = database
        self._sketches = Sketches(database)
        self._people: list[str] = []
        self._portraits = np.empty(0)  # the embedding of each

    def read_portraits(self) -> None:
        rows = self._database.rows("SELECT person, embedding FROM portraits")
        self._people = [person for person, _ in rows]
        self._portraits = unpacked([embedding for _, embedding in rows]) if rows else np.empty(0)

    def store_embedding(self, visit: int, embedding: np.ndarray) -> None:
        bits = sketch_of(self.describer.direction(embedding)).tobytes()
        self._database.run("REPLACE INTO embeddings VALUES (?, ?)", visit, packed(embedding))
        self._database.run("REPLACE INTO sketches (visit, bits) VALUES (?, ?)", visit, bits)

    def settle(self, group: Group, embedding: np.ndarray) -> None:
        """After a visit with this embedding has come into the group."""
        neighbours = self._sketches.nearest(self.describer.direction(embedding), NEIGHBOURS)
        others = [other for other in self._promising_groups(embedding, neighbours) if other.id != group.id]
        others.sort(key=lambda other: -self._closeness(embedding[None], other.id) - SIZE_BONUS * math.log2(other.size))
        for other in others:
            if self._may_join(group, other) and self._is_like(self._members(group.id), other.id):
                kept, gone = sorted([group, other], key=lambda one: (not one.name, -one.size, one.id))
                join(self._database, gone.id, kept.id)
                group = kept._replace(size=kept.size + gone.size)
        if self._people and not group.name:
            closest = self.describer.likeness(embedding[None], self._portraits).argmax()
            if self._is_like(self._portraits[closest][None], group.id):
                self._give(group, self._people[closest])

    def release(self, person: str, samples: Sequence[np.ndarray]) -> None:
        """The groups that a person got by likeness are strangers' again, if they resemble none of these embeddings."""
        query = "SELECT id FROM groups WHERE person = ? AND named_by = 'likeness'"
        for own in self._database.column(query, person):
            if not any(self._is_like(sample[None], own, RESEMBLANCE) for sample in samples):
                name_group(self._database, own, None, None)

    def claim(self, person: str, embedding: np.ndarray) -> None:
        """Gives a person the strangers' groups that show them."""
        for group in self.showing(embedding):
            if not group.name or (group.named_by == "likeness" and self._is_closer(embedding, group)):
                self._give(group, person)

    def showing(self, embedding: np.ndarray) -> list[Group]:
        """The groups that show this face, the largest first."""
        visits = self._sketches.within(self.describer.direction(embedding), self._same_person)
        groups = self._promising_groups(embedding, visits)
        return [group for group in groups if self._is_like(embedding[None], group.id)]

    def _is_closer(self, embedding: np.ndarray, group: Group) -> bool:
        """Than the person who has the group now, as when a sister was enrolled first."""
        theirs = self._database.column("SELECT embedding FROM portraits WHERE person = ?", group.person)
        return bool(theirs) and self._closeness(embedding[None], group.id) > self._closeness(unpacked(theirs), group.id)

    def _give(self, group: Group, person: str) -> None:
        name = self._database.value("SELECT name FROM people WHERE id = ?", person)
        if name not in names_apart_from(self._database, group.id):
            name_group(self._database, group.id, person, "likeness")

    def _may_join(self, one: Group, other: Group) -> bool:
        """The engine's groups take nobody in, or one wrong name would spread to all of a stranger's visits."""
        if (one.name and other.name) or are_apart(self._database, one.id, other.id):
            return False
        named, unnamed = (one, other) if one.name else (other, one)
        if not named.name:
            return True
        return named.named_by != "engine" and named.name not in names_apart_from(self._database, unnamed.id)

    def _promising_groups(self, embedding: np.ndarray, visits: list[int]) -> list[Group]:
        """The groups of those visits that are nearly like enough, the largest first."""
        least = PROMISING * self._same_person
        ids = {group for group, likeness in self._likeness_of(embedding, visits) if likeness >= least}
        groups = [group for id_ in ids if (group := find_group(self._database, id_))]
        return sorted(groups, key=lambda group: (-group.size, group.id))

    def _likeness_of(self, embedding: np.ndarray, visits: list[int]) -> Iterator[tuple[int, float]]:
        """For each visit its group and its likeness."""
        query = f"SELECT group_id, embedding FROM embeddings CROSS JOIN visits ON id = visit WHERE visit IN {LIST}"
        for some in batched(visits, COMPARED_AT_ONCE, strict=False):
            groups, embeddings = zip(*self._database.rows(query, listed(some)), strict=True)
            likeness = self.describer.likeness(embedding[None], unpacked(embeddings))[0]
            yield from zip(groups, likeness.tolist(), strict=True)

    def _is_like(self, embeddings: np.ndarray, group: int, share: float = 1.0) -> bool:
        return self._closeness(embeddings, group) >= share * self._same_person

    def _closeness(self, embeddings: np.ndarray, group: int) -> float:
        return float(self.describer.likeness(embeddings, self._members(group)).mean())

    def _members(self, group: int) -> np.ndarray:
        query = """
            SELECT embedding FROM embeddings
            WHERE visit IN (SELECT id FROM visits WHERE group_id = ?1 ORDER BY began LIMIT ?2)
                OR visit IN (SELECT id FROM visits WHERE group_id = ?1 ORDER BY began DESC LIMIT ?2)
        """
        return unpacked(self._database.column(query, group, MEMBERS))

    @property
    def _same_person(self) -> float:
        return self.describer.same_person(len(self._sketches))
