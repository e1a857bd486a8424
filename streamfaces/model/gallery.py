"""The enrolled people. A person is known by an id that never changes; their name is a label."""

import secrets
import unicodedata
from collections.abc import Iterable, Iterator, KeysView
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property

from streamfaces.errors import StreamfacesError
from streamfaces.limits import MAX_NAME_LENGTH

ID_BYTES = 8


def clean_name(name: str) -> str:
    if not isinstance(name, str):
        raise StreamfacesError(f"A name is text, not {type(name).__name__}. Check the order of the arguments.")
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not name:
        raise StreamfacesError("The name is empty. Give at least one character.")
    if len(name) > MAX_NAME_LENGTH:
        raise StreamfacesError(f"A name has at most {MAX_NAME_LENGTH} characters; this one has {len(name)}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise StreamfacesError(f"The name {name!a} holds control characters or broken text. Type it again.")
    return name


def name_key(name: str) -> str:
    """Equal for names that differ only by case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).split())


@dataclass(frozen=True)
class Person:
    name: str
    samples: tuple[bytes, ...]  # aligned crops, as JPEG files
    id: str = field(default_factory=lambda: secrets.token_hex(ID_BYTES))
    former_ids: tuple[str, ...] = ()  # of the entries that were merged into this one

    @property
    def ids(self) -> tuple[str, ...]:
        return self.id, *self.former_ids

    def joined_by(self, other: Person) -> Person:
        """This person with the samples of the other entry, whose ids lead here from now on."""
        former_ids = tuple(dict.fromkeys(self.ids + other.ids))[1:]
        return replace(self, samples=tuple(dict.fromkeys(self.samples + other.samples)), former_ids=former_ids)


@dataclass(frozen=True)
class Gallery:
    """No two of its people share an id or a name."""

    people: tuple[Person, ...] = ()

    def __iter__(self) -> Iterator[Person]:
        return iter(self.people)

    def __len__(self) -> int:
        return len(self.people)

    @cached_property
    def sample_count(self) -> int:
        return sum(len(person.samples) for person in self.people)

    @property
    def ids(self) -> KeysView[str]:
        """Former ones included."""
        return self._by_id.keys()

    def samples(self) -> Iterator[bytes]:
        return (sample for person in self.people for sample in person.samples)

    def find(self, name: str) -> Person | None:
        return self._by_name.get(name_key(name))

    def find_id(self, person_id: str) -> Person | None:
        """The person who has this id, or had it before a merge."""
        return self._by_id.get(person_id)

    def person(self, name: str) -> Person:
        person = self.find(name)
        if person is None:
            raise StreamfacesError(f"Nobody is enrolled as {name!r}. `streamfaces people MODEL` lists the names.")
        return person

    def with_people(self, people: Iterable[Person]) -> Gallery:
        """Adds or replaces people by their id. One without samples is removed."""
        by_id = {person.id: person for person in (*self.people, *people)}
        return Gallery(tuple(person for person in by_id.values() if person.samples))

    def with_samples(self, additions: Iterable[Person]) -> Gallery:
        """Each addition's samples go to whoever has its id, or else its name. Otherwise it is a new person."""
        changed: dict[str, Person] = {}
        for addition in additions:
            known = self.find_id(addition.id) or self.find(addition.name) or addition
            key = name_key(known.name)
            changed[key] = changed.get(key, known).joined_by(replace(addition, id=known.id))
        return self.with_people(changed.values()) if changed else self

    def without(self, name: str) -> Gallery:
        return self.with_people([replace(self.person(name), samples=())])

    def without_sample(self, name: str, sample: bytes) -> Gallery:
        person = self.person(name)
        return self.with_people([replace(person, samples=tuple(kept for kept in person.samples if kept != sample))])

    def renamed(self, old: str, new: str) -> Gallery:
        person, new = self.person(old), clean_name(new)
        if self.find(new) not in (None, person):
            raise StreamfacesError(
                f"{new!r} is enrolled already. Choose another name, or merge the two if they are one."
            )
        return self.with_people([replace(person, name=new)])

    def merged(self, name: str, into: str) -> Gallery:
        """With the two entries as one person, under the name and id of the second."""
        source, target = self.person(name), self.person(into)
        if source is target:
            raise StreamfacesError(f"{name!r} and {into!r} are the same entry. Name two different ones.")
        return self.with_people([target.joined_by(source), replace(source, samples=())])

    @cached_property
    def _by_name(self) -> dict[str, Person]:
        return {name_key(person.name): person for person in self.people}

    @cached_property
    def _by_id(self) -> dict[str, Person]:
        return {person_id: person for person in self.people for person_id in person.ids}
