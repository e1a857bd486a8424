"""A visit, and the events that tell of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from streamfaces.live.views import View
from streamfaces.model.gallery import Gallery, Person
from streamfaces.system.clock import clock_text


@dataclass(eq=False)
class Visit:
    """`Visits` changes it while it lasts. Any thread may read it, since each field is replaced whole."""

    source: str
    track: int | None  # the latest; None once that shows somebody else
    box: tuple[int, int, int, int]  # where the face was last seen
    first_seen: float  # in seconds from the source's start
    last_seen: float
    first_clock: float  # the same two as Unix times
    last_clock: float
    number: int = 0  # counts from 1; it is 0 until the face has been there long enough to begin a visit
    person_id: str | None = None  # who the engine took it for
    name: str | None = None  # theirs when the visit began, so that both of its events agree
    stranger: int | None = None  # for anybody else: the number of the first of their recent visits
    score: float | None = None  # the best that the person reached
    views: tuple[View, ...] = field(default=(), repr=False)  # from all of its tracks, the oldest first
    ended: bool = False
    successor: Visit | None = field(default=None, repr=False)  # where it goes on, if the face never left
    predecessor: Visit | None = field(default=None, repr=False)  # the person whose track it has taken over
    taught_as: str | None = None  # the id of the person that a user said it is
    # Poor faces all look alike, so after one the track may show somebody else.
    interrupted: bool = field(default=False, repr=False)

    @property
    def who(self) -> str | int | None:
        """Equal for the visits of one person or stranger."""
        return self.taught_as or self.person_id or self.stranger

    def person_in(self, gallery: Gallery) -> Person | None:
        """Who it is by now, after any teaching, rename or merge."""
        return gallery.find_id(self.taught_as or "") or gallery.find_id(self.person_id or "")

    def is_forgotten_in(self, gallery: Gallery) -> bool:
        return bool(self.taught_as or self.person_id) and not self.person_in(gallery)


@dataclass(frozen=True)
class Event:
    kind: Literal["begin", "end"]
    visit: Visit

    def in_words(self) -> str:
        visit = self.visit
        verb = "arrived" if self.kind == "begin" else f"left after {visit.last_seen - visit.first_seen:.0f} s"
        return f"{visit.name or 'A stranger'} {verb}"

    def to_dict(self) -> dict[str, Any]:
        """A line of `--events`, to which the service adds the camera."""
        visit, begins = self.visit, self.kind == "begin"
        time, clock = (visit.first_seen, visit.first_clock) if begins else (visit.last_seen, visit.last_clock)
        line = {
            "event": self.kind,
            "visit": visit.number,
            "name": visit.name,
            "clock": clock_text(clock),
            "time": round(time, 3),
            "source": visit.source,
            "score": None if visit.score is None else round(visit.score, 4),
        }
        return line if begins else line | {"seconds": round(visit.last_seen - visit.first_seen, 3)}
