"""Taking back one edit of the gallery, while later edits stay."""

from dataclasses import dataclass
from typing import Self

from streamfaces.errors import StreamfacesError
from streamfaces.model.gallery import Gallery, Person, name_key


@dataclass(frozen=True)
class Undo:
    """The people whom an edit touched, by id, as they were before and after it."""

    before: dict[str, Person]
    after: dict[str, Person]

    @classmethod
    def between(cls, before: Gallery, after: Gallery) -> Self:
        return cls(_not_in(before, after), _not_in(after, before))

    def applied_to(self, gallery: Gallery) -> Gallery:
        """Fails where that would bring back somebody who has been forgotten since, or give two people one name."""
        for person in self.after.values():
            now = gallery.find_id(person.id)
            if now is None or now.id != person.id:
                raise StreamfacesError(f"That cannot be undone, since {person.name} has been forgotten or merged.")
        people = [self._restored(person_id, gallery) for person_id in self.before | self.after]
        undone = gallery.with_people(people)
        if len({name_key(person.name) for person in undone}) < len(undone):
            raise StreamfacesError("That cannot be undone, since somebody else has the old name now.")
        return undone

    def _restored(self, person_id: str, gallery: Gallery) -> Person:
        now = gallery.find_id(person_id)
        if now is None or person_id not in self.after:
            return self.before[person_id]
        new = self.after[person_id]
        old = self.before.get(person_id) or Person(new.name, (), person_id)
        name = now.name if old.name == new.name else old.name
        samples = _without_change(old.samples, new.samples, now.samples)
        return Person(name, samples, person_id, _without_change(old.former_ids, new.former_ids, now.former_ids))


def _not_in(these: Gallery, those: Gallery) -> dict[str, Person]:
    return {person.id: person for person in these if those.find_id(person.id) != person}


def _without_change[T](old: tuple[T, ...], new: tuple[T, ...], now: tuple[T, ...]) -> tuple[T, ...]:
    """`now` with what was removed between `old` and `new`, and without what was added."""
    kept = [item for item in old if item in now or item not in new]
    return (*kept, *(item for item in now if item not in old and item not in new))
