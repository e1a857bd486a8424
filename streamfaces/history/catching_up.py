"""Bringing a history in line with its saved model, whoever has changed that and however.

The work comes in steps, each of which is one short transaction. So other writers get their turn, and after a kill the
next process goes on from there.
"""

import hashlib
from collections.abc import Iterator
from copy import replace
from itertools import batched

from streamfaces.history.database import LIST, Database, listed
from streamfaces.history.describing import packed
from streamfaces.history.grouping import Grouping
from streamfaces.live.views import views_of
from streamfaces.model.gallery import Gallery, Person, name_key
from streamfaces.model.model import Model
from streamfaces.system.log import log

VISITS_A_STEP, PEOPLE_A_STEP = 32, 32


def catching_up(database: Database, model: Model, grouping: Grouping) -> Iterator[None]:
    """Yields between two steps."""
    _copy_names(database, model.gallery)
    if database.note("embeddings") != grouping.describer.kind:
        for table in ("embeddings", "sketches", "portraits"):
            database.run(f"DELETE FROM {table}")
        database.set_note("embeddings", grouping.describer.kind)
        database.set_note("described", 0)
    yield from _describing_anew(database, grouping)
    known = dict(database.rows("SELECT person, samples FROM portraits"))
    changed = [person for person in model.gallery if known.get(person.id) != _digests_of(person)]
    for people in batched(changed, PEOPLE_A_STEP, strict=False):
        for person, embedding in zip(people, grouping.describer.of_people(people, model), strict=True):
            digests = _digests_of(person)
            database.run("REPLACE INTO portraits VALUES (?, ?, ?)", person.id, digests, packed(embedding))
            # Only the loss of a sample can take a name back. A merge or another network must not.
            if set(known.get(person.id, "").split()) - set(digests.split()):
                each_alone = [replace(person, samples=(sample,)) for sample in person.samples]
                grouping.release(person.id, grouping.describer.of_people(each_alone, model))
            grouping.claim(person.id, embedding)
        yield
    grouping.read_portraits()


def _copy_names(database: Database, gallery: Gallery) -> None:
    """Under every id that a person has had, so that a merge needs no change to any visit."""
    names = {id_: person.name for person in gallery for id_ in person.ids}
    known = dict(database.rows("SELECT id, name FROM people"))
    database.run(f"DELETE FROM people WHERE id IN {LIST}", listed(known.keys() - names.keys()))
    database.run(f"DELETE FROM portraits WHERE person NOT IN {LIST}", listed(person.id for person in gallery))
    for id_, name in names.items() - known.items():
        database.run("REPLACE INTO people VALUES (?, ?, ?)", id_, name, name_key(name))


def _describing_anew(database: Database, grouping: Grouping) -> Iterator[None]:
    """From their crops. The note "described" holds the last visit that is done, until all are."""
    left = database.value("SELECT count(*) FROM visits WHERE id > ?", database.note("described"))
    if left > VISITS_A_STEP:
        log.info("%s: describing %s visits anew, since the model's network has changed.", database.path, f"{left:,}")
    query = "SELECT id FROM visits WHERE id > ? ORDER BY id LIMIT ?"
    while visits := database.column(query, database.note("described"), VISITS_A_STEP):
        for visit in visits:
            views = views_of(database.column("SELECT jpeg FROM crops WHERE visit = ?", visit))
            grouping.store_embedding(visit, grouping.describer.embedding(views))
        database.set_note("described", visits[-1])
        yield
    database.run("DELETE FROM notes WHERE name = 'described'")


def _digests_of(person: Person) -> str:
    """Of each sample, with spaces between them."""
    return " ".join(hashlib.sha256(sample).hexdigest()[:8] for sample in person.samples)
