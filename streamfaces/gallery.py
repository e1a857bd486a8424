"""The enrolled people: a capped, varied set of aligned crops for each."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.features.base import CROP_SIDE
from streamfaces.limits import MAX_NAME_LENGTH

MAX_SAMPLES = 32
DUPLICATE = 0.9999  # cosine between two samples


def clean_name(name: str) -> str:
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


def encode_crop(crop: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


def decode_crops(samples: Iterable[bytes]) -> np.ndarray:
    crops = [cv2.imdecode(np.frombuffer(sample, np.uint8), cv2.IMREAD_COLOR) for sample in samples]
    return np.array(crops, np.uint8).reshape(-1, CROP_SIDE, CROP_SIDE, 3)


@dataclass(frozen=True)
class Person:
    name: str
    samples: tuple[bytes, ...]  # JPEG files


@dataclass(frozen=True)
class Gallery:
    people: tuple[Person, ...] = ()

    def __iter__(self) -> Iterator[Person]:
        return iter(self.people)

    def __len__(self) -> int:
        return len(self.people)

    @cached_property
    def _by_key(self) -> dict[str, Person]:
        return {name_key(person.name): person for person in self.people}

    @cached_property
    def sample_count(self) -> int:
        return sum(len(person.samples) for person in self.people)

    def find(self, name: str) -> Person | None:
        return self._by_key.get(name_key(name))

    def person(self, name: str) -> Person:
        person = self.find(name)
        if person is None:
            raise StreamfacesError(f"Nobody is enrolled as {name!r}. `streamfaces people MODEL` lists the names.")
        return person

    def with_people(self, people: Iterable[Person]) -> Gallery:
        """Adds or replaces people. One without samples is removed."""
        by_key = self._by_key | {name_key(person.name): person for person in people}
        return Gallery(tuple(person for person in by_key.values() if person.samples))

    def without(self, name: str) -> Gallery:
        return self.with_people([Person(self.person(name).name, ())])

    def without_sample(self, name: str, sample: bytes) -> Gallery:
        person = self.person(name)
        return self.with_people([Person(person.name, tuple(kept for kept in person.samples if kept != sample))])

    def renamed(self, old: str, new: str) -> Gallery:
        person, new = self.person(old), clean_name(new)
        if self.find(new) not in (None, person):
            raise StreamfacesError(f"{new!r} is enrolled already. Choose another name, or forget that person first.")
        return Gallery(tuple(Person(new, other.samples) if other is person else other for other in self.people))

    def merged(self, base: Gallery, changed: Gallery) -> Gallery:
        """This gallery, with the edits that led from `base` to `changed`."""
        if self == base:
            return changed
        edits = []
        for key in base._by_key | changed._by_key:
            before, after, here = (gallery._by_key.get(key) for gallery in (base, changed, self))
            if before == after:
                continue
            if after is None:
                edits.append(Person(key, ()))
                continue
            old, kept = before.samples if before else (), here.samples if here else ()
            samples = [sample for sample in kept if sample in after.samples or sample not in old]
            samples += [sample for sample in after.samples if sample not in old and sample not in kept]
            edits.append(Person(after.name, tuple(samples[-MAX_SAMPLES:])))
        return self.with_people(edits) if edits else self


def most_varied(embeddings: np.ndarray, count: int) -> Sequence[int]:
    """Up to `count` rows that stand for all of them, without duplicates.

    Each pick most raises the likeness of every row to its closest pick. Unlike picking the farthest row,
    this does not collect the freaks.
    """
    likeness = embeddings @ embeddings.T
    covered = np.full(len(likeness), -1.0)
    picks: list[int] = []
    while len(picks) < count and (covered < DUPLICATE).any():
        gains = np.maximum(likeness - covered, 0).sum(axis=1) * (covered < DUPLICATE)
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[picks[-1]])
        covered[picks[-1]] = 1
    return sorted(picks)
