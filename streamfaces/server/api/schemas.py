"""The JSON objects that the API takes and gives. Their docstrings appear in its OpenAPI description."""

from typing import Literal

from msgspec import Struct

type Box = tuple[int, int, int, int]


class Camera(Struct):
    """The counts run from the service's start, and `frames_per_second` and `overloaded` cover ten seconds."""

    id: str
    name: str
    live: bool
    online: bool
    problem: str | None
    frames_per_second: float
    overloaded: bool
    frame: int | None
    dropped: int
    damaged: int
    reconnects: int
    recording: bool
    people: list[str]
    strangers: int


class Person(Struct):
    """The id stays when the name changes, and after a merge it leads to the one who is left."""

    id: str
    name: str
    samples: int


class Enrolment(Person):
    """`passed_over` names each picture that was not used, with the reason."""

    added: int
    passed_over: list[str]


class NewName(Struct, forbid_unknown_fields=True):
    name: str


class Merge(Struct, forbid_unknown_fields=True):
    """`into` is the id or name of the person who stays."""

    into: str


class Face(Struct):
    """`box` is x, y, width and height. `best` is the closest person, and gives the `name` if `score` is enough."""

    box: Box
    name: str | None
    best: str | None
    score: float | None
    threshold: float | None
    flaw: str | None


class Identification(Struct):
    faces: list[Face]


class Visit(Struct):
    """`group` is the same for all visits of one stranger. `picture` is relative to the list's own address."""

    visit: int
    name: str | None
    group: int | None
    source: str
    clock: str
    time: float
    seconds: float
    score: float | None
    box: Box
    picture: str


class Event(Struct):
    """A visit's `begin` and `end` have more than these three fields."""

    event: Literal["begin", "end", "online", "offline"]
    camera: str
    clock: str
    visit: int = 0
    name: str | None = None
    score: float | None = None
    source: str = ""
    time: float = 0
    seconds: float = 0


class Error(Struct):
    error: str
