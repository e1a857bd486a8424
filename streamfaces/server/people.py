"""The enrolled people as the page lists and finds them."""

import heapq
import unicodedata
from typing import Any

from streamfaces.model.gallery import Gallery, Person, name_key
from streamfaces.server.pictures import sample_id

LISTED_PEOPLE = 60
# Letters whose stroke or second half Unicode does not split off as it does accents.
PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "æ": "ae", "œ": "oe", "\u0131": "i"})


def listed_people(gallery: Gallery, find: str) -> dict[str, Any]:
    """The first of those whose name holds `find`, whatever its case and accents. Names that begin so come first."""
    wanted = _plain(find)
    names = ((_plain(person.name), person) for person in gallery)
    found = [(not name.startswith(wanted), name, person) for name, person in names if wanted in name]
    people = [
        {"id": person.id, "name": person.name, "samples": len(person.samples), "cover": sample_id(person.samples[0])}
        for *_, person in heapq.nsmallest(LISTED_PEOPLE, found, key=lambda entry: entry[:2])
    ]
    return {"total": len(gallery), "people": people}


def described_person(person: Person) -> dict[str, Any]:
    return {"id": person.id, "name": person.name, "samples": [sample_id(sample) for sample in person.samples]}


def _plain(name: str) -> str:
    if name.isascii():
        return " ".join(name.lower().split())
    letters = unicodedata.normalize("NFD", name_key(name))
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).translate(PLAIN_LETTERS)
