"""Combining what two writers have done to one model, given the model that both started from.

People are matched by id, so a rename on one side and an enrolment on the other meet in the same person. Only what a
side has changed is carried over, so nothing that the other side removed comes back.
"""

from collections.abc import Sequence
from copy import replace
from itertools import count
from typing import NamedTuple

from streamfaces.faces.alignment import Framing
from streamfaces.limits import MAX_NAME_LENGTH
from streamfaces.model.edits import reframed_gallery, with_edited_gallery
from streamfaces.model.gallery import Gallery, Person, name_key
from streamfaces.model.model import Model
from streamfaces.system.log import log


class Ancestor(NamedTuple):
    """What is needed of the model that both started from. Its basis would only take up memory."""

    making: tuple[object, ...]
    gallery: Gallery
    framing: Framing

    @classmethod
    def of(cls, model: Model) -> Ancestor:
        return cls(_making_of(model), model.gallery, model.settings.framing)


def reconciled(base: Ancestor, ours: Model, theirs: Model) -> Model:
    """The gallery edits of both sides, on the basis and settings of the side that is further ahead."""

    def progress(model: Model) -> tuple[bool, int, int]:
        # What a user asked for with `fit`, `rebuild` or a first enrolment outranks what was learned by watching.
        remade = _making_of(model) != base.making and not model.blank
        return remade, model.basis.generation, model.basis.faces_seen

    leader = max(ours, theirs, key=progress)
    framing = leader.settings.framing
    sides = base, Ancestor.of(ours), Ancestor.of(theirs)
    gallery = reconciled_gallery(*(reframed_gallery(side.gallery, side.framing, framing) for side in sides))
    return leader if gallery == leader.gallery else with_edited_gallery(leader, gallery, (ours, theirs))


def _making_of(model: Model) -> tuple[object, ...]:
    return model.settings, model.basis.origin, model.basis.manifest


def reconciled_gallery(base: Gallery, ours: Gallery, theirs: Gallery) -> Gallery:
    """Their gallery, with the edits that led from `base` to ours."""
    if theirs == base:
        return ours
    draft = _GalleryDraft(theirs)
    for person in base:
        if person.id not in ours.ids:
            draft.forget(person)
    for person in ours:
        if person != base.find_id(person.id):
            earlier = {known.id: known for known in map(base.find_id, person.ids) if known}
            draft.update(person, list(earlier.values()))
    return draft.with_unique_names()


class _GalleryDraft:
    """Their gallery while our edits are applied to it. Names may clash until the end, as when two are swapped."""

    def __init__(self, theirs: Gallery) -> None:
        self._theirs = theirs
        self._people = {person.id: person for person in theirs}
        self._owners = {person_id: person.id for person in theirs for person_id in person.ids}

    def forget(self, person: Person) -> None:
        for found in self._holders_of(person.ids):
            if found.id in person.ids:
                del self._people[found.id]
            else:  # they merged this entry into somebody whom we did not ask to forget
                samples = tuple(sample for sample in found.samples if sample not in person.samples)
                former_ids = tuple(former for former in found.former_ids if former not in person.ids)
                self._people[found.id] = replace(found, samples=samples, former_ids=former_ids)

    def update(self, person: Person, earlier: Sequence[Person]) -> None:
        """`earlier` are the base's entries that became `person`: none if new, and several after a merge."""
        old_samples = {sample for known in earlier for sample in known.samples}
        old_ids = {person_id for known in earlier for person_id in known.ids}
        added = tuple(sample for sample in person.samples if sample not in old_samples)
        removed = old_samples.difference(person.samples)
        new_ids = tuple(person_id for person_id in person.ids if person_id not in old_ids)

        # Where they forgot the person, only samples that we have added are left to make an entry of.
        result, *merged_away = self._holders_of(person.ids) or [Person(person.name, (), person.id)]
        for other in merged_away:
            result = result.joined_by(self._people.pop(other.id))
        result = result.joined_by(Person(person.name, added, result.id, new_ids))
        renamed = not any((known.id, known.name) == (person.id, person.name) for known in earlier)
        self._people[result.id] = replace(
            result,
            name=person.name if renamed else result.name,
            samples=tuple(sample for sample in result.samples if sample not in removed),
        )
        self._owners |= dict.fromkeys(result.ids, result.id)

    def with_unique_names(self) -> Gallery:
        """A name stays with whoever has it in their gallery."""
        people = {person.id: person for person in self._people.values() if person.samples}
        named: dict[str, str] = {}
        taken = {name_key(person.name) for person in people.values()}
        for person in sorted(people.values(), key=self._has_new_name):
            holder = named.setdefault(name_key(person.name), person.id)
            if holder == person.id:
                continue
            if person.id not in self._theirs.ids:  # enrolling under a name adds to whoever has it
                people[holder] = people[holder].joined_by(people.pop(person.id))
            else:  # but renaming never makes two people one
                name = _numbered(person.name, taken)
                log.warning("Another writer has given the name %s to somebody else, so ours is %s.", person.name, name)
                people[person.id] = replace(person, name=name)
                taken.add(name_key(name))
        return Gallery(tuple(people.values()))

    def _has_new_name(self, person: Person) -> bool:
        known = self._theirs.find_id(person.id)
        return known is None or name_key(known.name) != name_key(person.name)

    def _holders_of(self, ids: Sequence[str]) -> list[Person]:
        owners = dict.fromkeys(self._owners[person_id] for person_id in ids if person_id in self._owners)
        return [self._people[owner] for owner in owners if owner in self._people]


def _numbered(name: str, taken: set[str]) -> str:
    endings = (f" ({number})" for number in count(2))
    names = (name[: MAX_NAME_LENGTH - len(ending)].rstrip() + ending for ending in endings)
    return next(numbered for numbered in names if name_key(numbered) not in taken)
