"""One source of a service: its stream, its visits and its health."""

import hashlib
import re
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple

from streamfaces.live.results import Result
from streamfaces.live.tracker import LOST_AFTER
from streamfaces.live.visits import Visits
from streamfaces.model.gallery import Gallery, Person
from streamfaces.recognizer import Recognizer
from streamfaces.recording.recorder import Recorder
from streamfaces.service.resting import Rest
from streamfaces.sources import Source
from streamfaces.sources.live import LiveSource
from streamfaces.system.log import log

type Sink = Callable[[Result], object]

MEASURED_SECONDS = 10.0
OVERLOADED = 0.25  # the share of frames that are dropped
REMINDER_SECONDS = 600.0


def topic_id(name: str) -> str:
    """For topics and addresses. A name that has to be changed gets a checksum, so that no two become one."""
    if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        return name
    checksum = hashlib.blake2b(name.encode(errors="replace"), digest_size=4).hexdigest()
    return "-".join([*re.findall(r"[A-Za-z0-9]+", name[:48]), checksum])


class _Count(NamedTuple):
    time: float
    frames: int
    dropped: int


class Camera:
    """`run` has a thread to itself. All else may be read from any thread."""

    def __init__(self, name: str, source: Source, visits: Visits, recorder: Recorder | None) -> None:
        self.name, self.id = name, topic_id(name)
        self.source, self.visits, self.recorder = source, visits, recorder
        self.latest: Result | None = None
        self.ended = False
        self._receiver = source.receiver if isinstance(source, LiveSource) else None
        self._sinks: list[Sink] = []
        self._rest, self._may_rest = Rest(), recorder is None
        self._labelled = self._dropped_at_start = 0
        self._counts = deque([_Count(time.monotonic(), 0, 0)])
        self._next_reminder = 0.0

    @property
    def online(self) -> bool | None:
        """None until the first attempt to connect has ended."""
        return self._receiver.online if self._receiver else not self.ended

    @property
    def problem(self) -> str | None:
        return self._receiver.problem if self._receiver else None

    @property
    def silent_for(self) -> float:
        """The seconds since a live source's last frame."""
        return time.monotonic() - self._receiver.last_arrival if self._receiver else 0.0

    @property
    def frames(self) -> int:
        """Those that were labelled, or passed over because nothing had changed."""
        return self._labelled + self._rest.frames

    @property
    def dropped(self) -> int:
        """Without the frames that came while the networks were loading."""
        return self._receiver.dropped - self._dropped_at_start if self._receiver and self.latest else 0

    def rates(self) -> tuple[float, float]:
        """The frames that were dealt with and those that were dropped, in each of the last seconds."""
        first, last = self._counts[0], self._counts[-1]
        seconds = last.time - first.time or 1
        return (last.frames - first.frames) / seconds, (last.dropped - first.dropped) / seconds

    @property
    def overloaded(self) -> bool:
        handled, dropped = self.rates()
        return dropped > OVERLOADED * (handled + dropped)

    def in_view(self, gallery: Gallery) -> tuple[list[Person], int]:
        """The people who are there, and the number of strangers."""
        found = [visit.person_in(gallery) for visit in self.visits.present if not visit.is_forgotten_in(gallery)]
        return list({person.id: person for person in found if person}.values()), found.count(None)

    def add_sink(self, sink: Sink, every_frame: bool = False) -> None:
        """`sink` gets each result after the visits have had it. For `every_frame`, the camera never rests."""
        self._sinks.append(sink)
        self._may_rest &= not every_frame

    def stay_awake(self) -> None:
        """Has every frame labelled for a moment."""
        self._rest.awake_until = time.monotonic() + LOST_AFTER

    def run(self, results: Generator[Result], recognizer: Recognizer) -> None:
        try:
            with closing(results):
                for result in results:
                    if self._receiver and self.latest is None:
                        self._dropped_at_start = self._receiver.dropped
                        self._receiver.wanted = self._rest.wants if self._may_rest else None
                    self.latest = result
                    if result.faces:
                        self.stay_awake()
                    self.visits.update(result, recognizer.model)
                    for sink in self._sinks:
                        sink(result)
                    self._labelled += 1
        finally:
            self.visits.finish()
            self.ended = True

    def tick(self) -> None:
        """What must happen by the clock, also while no frame comes."""
        now, counts = time.monotonic(), self._counts
        counts.append(_Count(now, self.frames, self.dropped))
        if self.source.live:
            self.visits.tick()
        if now - counts[0].time < MEASURED_SECONDS:
            return
        counts.popleft()
        if self.overloaded and now >= self._next_reminder:
            self._next_reminder = now + REMINDER_SECONDS
            handled, dropped = self.rates()
            log.warning(
                "%s: %.0f%% of the frames are dropped, since they come faster than they can be labelled. "
                "Lower the resolution or frame rate, or watch fewer cameras.",
                self.name,
                100 * dropped / (handled + dropped),
            )
