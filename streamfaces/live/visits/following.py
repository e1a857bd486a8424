"""Turning one source's results into visits."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import count
from typing import NamedTuple

from streamfaces.live.results import Face, Result
from streamfaces.live.views import View, best_varied
from streamfaces.live.visits.linking import visit_showing
from streamfaces.live.visits.visit import Event, Visit
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.model import Model
from streamfaces.system.process_settings import single_threaded

ABSENCE = 2.0  # seconds unseen that end a visit
STRANGER_AFTER = 0.7  # seconds of a good face without a name
LATEST_STRANGER = 2.0  # in a crowd, where each waits their turn
KEEPS_PRESENT = 0.5  # the share of their threshold at which a face without a name keeps a person present
SIZE_JUMP = 2  # a poor face that is suddenly so many times as large or small is another, in the same place
TICK = 0.25  # seconds; also the time that a frame is given to get from the camera to `update`
VIEWS, SPARE_VIEWS = 20, 12  # a visit's views are thinned to the first number whenever the spare ones are used up
SPACING = 0.25  # seconds between two views
EARLY_SPACING, EARLY = 0.08, 2.0  # and in the first seconds, which may be all that a visit has
PLAIN_VIEWS = 6  # the latest ones, which are all that is kept unless `thorough`
RECENT = 12  # people and strangers who have left
GLIMPSES = 8  # faces that were lost before their visit began


class _Moment(NamedTuple):
    result: Result
    model: Model
    clock: float


class Visits:
    """One source's visits. `present` and `recent` can be read from any thread.

    Args:
        listener: Hears of each begin and end, in order, on the thread that caused it.
        began: The clock time of the source's start. By default the first result counts as now.
        thorough: Whether to keep each visit's best varied views, know a stranger who returns, and ask the model's
            network where the eigenfaces are in doubt. Without it, a face that stays in view costs next to nothing.
        numbers: Gives the visits their numbers. Sources that share one have no number in common.
    """

    def __init__(
        self,
        listener: Callable[[Event], object] = lambda event: None,
        *,
        began: datetime | None = None,
        thorough: bool = True,
        numbers: Iterator[int] | None = None,
    ) -> None:
        self.recent: tuple[Visit, ...] = ()  # the last visit of each who has left, the latest first
        self._open: tuple[Visit, ...] = ()  # every face in view has one, also before it has begun
        self._listener, self._thorough = listener, thorough
        self._began = began.timestamp() if began else 0.0
        self._follows_clock = began is None
        self._numbers = numbers or count(1)
        # Whether views have been compared in this frame. What can wait then does, so that a crowd stalls nothing.
        self._busy = False
        self._gallery = Gallery()
        self._lock = threading.Lock()

    @property
    def present(self) -> list[Visit]:
        return [visit for visit in self._open if visit.number]

    def of_track(self, track: int | None) -> Visit | None:
        """It may not have begun yet."""
        return next((visit for visit in self._open if visit.track == track), None)

    def update(self, result: Result, model: Model) -> None:
        """Takes each result of a stream in turn, with the stream's present model."""
        with self._lock, single_threaded():
            now = _Moment(result, model, self._clock_of(result))
            self._end_unseen_since(now.clock - ABSENCE)
            self._let_go_of_forgotten(model)
            self._busy = False
            for face in result.faces:
                visit = self._see_poor(face, now) if face.flaw else self._see_good(face, now)
                if visit:
                    visit.box, visit.last_seen, visit.last_clock = face.box, result.time, now.clock
            glimpses = [visit for visit in self._lost(now) if not visit.number]
            for visit in glimpses[:-GLIMPSES] if self._thorough else glimpses:
                self._end(visit)

    def tick(self) -> None:
        """Ends the visits whose time is up by the clock. For a live source, whose frames may stop coming."""
        with self._lock:
            self._end_unseen_since(time.time() - TICK - ABSENCE)

    def finish(self) -> None:
        """Ends every visit, as at the source's end."""
        with self._lock:
            self._end_unseen_since(float("inf"))

    def _clock_of(self, result: Result) -> float:
        # A live source's time stands still while the machine sleeps, so the clock is read anew for each frame.
        if self._follows_clock and (result.arrived or not self._began):
            delay = time.monotonic() - result.arrived if result.arrived else 0
            self._began = time.time() - delay - result.time
        return self._began + result.time

    def _see_poor(self, face: Face, now: _Moment) -> Visit:
        visit = self.of_track(face.track)
        if visit and max(face.box[2], visit.box[2]) > SIZE_JUMP * min(face.box[2], visit.box[2]):
            visit.track, visit = None, None
        visit = visit or self._opened(face, now)
        visit.interrupted = True
        return visit

    def _see_good(self, face: Face, now: _Moment) -> Visit | None:
        person = now.model.gallery.find(face.name) if face.name else None
        if face.name and not person:
            return None  # renamed or forgotten since the frame was labelled
        view, visit = face.view, self.of_track(face.track)
        if visit and visit.views and not self._still_shows(visit, face, view, now):
            before, visit = visit, self._opened(face, now)
            before.track, visit.predecessor = None, before if before.person_id else None
        if visit and visit.views:
            self._add_view(visit, view, now.model)
        else:
            visit = visit or self._opened(face, now)
            visit.views, visit.first_seen, visit.first_clock = (view,), view.time, now.clock
            if not self._busy:
                visit = self._joined_to_lost(visit, face, now)
        visit.interrupted = False
        if person:
            return self._as_person(visit, person, face, now)
        if visit.predecessor and not visit.predecessor.ended:
            return visit  # it may yet turn out to be that person in a bad moment
        waited = view.time - visit.first_seen
        if not visit.number and waited >= (LATEST_STRANGER if self._busy else STRANGER_AFTER):
            visit = self._joined_to_lost(visit, face, now)  # with more views than at first
            if not visit.number:
                self._begin_stranger(visit, now)
        return visit

    def _still_shows(self, visit: Visit, face: Face, view: View, now: _Moment) -> bool:
        """A track alone keeps nobody present, since it may have passed to someone else."""
        if visit.person_id:
            if face.name == _name_now(visit, now.model):
                return True
            if not face.name and not _resembles(face, visit, now.model):
                return False
        in_doubt = visit.interrupted and (visit.number or self._thorough)
        return not in_doubt or self._showing([view], [visit], now) is not None

    def _joined_to_lost(self, visit: Visit, face: Face, now: _Moment) -> Visit:
        """The visit that this face had before its track broke, or else its own."""
        candidates = [
            lost
            for lost in self._lost(now)
            if lost.views
            and lost.last_seen < visit.first_seen  # two faces in one frame are never one person
            and (lost.number or self._thorough)
            and (not lost.person_id or (not face.name and _resembles(face, lost, now.model)))
        ]
        if (earlier := self._showing(visit.views, candidates, now)) is None:
            return visit
        self._hand_over(visit, earlier, now.model)
        return earlier

    def _as_person(self, visit: Visit, person: Person, face: Face, now: _Moment) -> Visit:
        """The person's visit. One that the face had as a stranger or under another name ends."""
        own = next((known for known in (visit, *self._open) if known.person_id in person.ids), None)
        if own is None:
            own = self._opened(face, now)
            own.person_id, own.name = person.id, person.name
        if own is not visit:
            self._hand_over(visit, own, now.model)
            own.views = own.views or (face.view,)
        own.score = max(own.score or 0, face.score or 0)
        if not own.number:
            self._begin(own)
        return own

    def _begin_stranger(self, visit: Visit, now: _Moment) -> None:
        strangers = [
            left for left in self.recent if left.stranger and not left.taught_as and left.last_seen < visit.first_seen
        ]
        earlier = self._showing(visit.views, strangers, now)
        visit.stranger = earlier.stranger if earlier else None
        self._begin(visit)

    def _showing(self, views: Sequence[View], candidates: Sequence[Visit], now: _Moment) -> Visit | None:
        self._busy |= bool(candidates)
        return visit_showing(views, candidates, now.model, now.model.network if self._thorough else None)

    def _lost(self, now: _Moment) -> list[Visit]:
        in_view = {face.track for face in now.result.faces}
        return [visit for visit in self._open if visit.track not in in_view]

    def _add_view(self, visit: Visit, view: View, model: Model) -> None:
        spacing = EARLY_SPACING if self._thorough and view.time - visit.first_seen < EARLY else SPACING
        must_wait = self._busy and len(visit.views) >= VIEWS + SPARE_VIEWS
        if (view.second_opinion or abs(view.time - visit.views[-1].time) >= spacing) and not must_wait:
            visit.views = self._kept((*visit.views, view), model)

    def _kept(self, views: tuple[View, ...], model: Model) -> tuple[View, ...]:
        if not self._thorough:
            return views[-PLAIN_VIEWS:]
        if len(views) <= VIEWS + SPARE_VIEWS:
            return views
        self._busy = True
        return (*best_varied(views[:-1], VIEWS - 1, model), views[-1])  # the next face is most like the latest

    def _opened(self, face: Face, now: _Moment) -> Visit:
        result = now.result
        visit = Visit(result.source, face.track, face.box, result.time, result.time, now.clock, now.clock)
        self._open += (visit,)
        return visit

    def _hand_over(self, visit: Visit, successor: Visit, model: Model) -> None:
        """The face goes on in `successor`. Views that were taken under another person's name stay behind."""
        if not visit.person_id:
            successor.views = self._kept(successor.views + visit.views, model)
        successor.track, successor.interrupted, visit.successor = visit.track, False, successor
        self._end(visit)

    def _begin(self, visit: Visit) -> None:
        visit.number = next(self._numbers)
        if not visit.person_id:
            visit.stranger = visit.stranger or visit.number
        self.recent = tuple(left for left in self.recent if left.who != visit.who)
        self._listener(Event("begin", visit))

    def _end(self, visit: Visit) -> None:
        visit.ended = True
        if visit.number and not visit.successor and self._thorough:
            self.recent = (visit, *self.recent[: RECENT - 1])
        self._open = tuple(other for other in self._open if other is not visit)
        if visit.number:
            self._listener(Event("end", visit))

    def _end_unseen_since(self, clock: float) -> None:
        for visit in self._open:
            if visit.last_clock < clock:
                self._end(visit)

    def _let_go_of_forgotten(self, model: Model) -> None:
        if model.gallery is self._gallery:
            return
        self._gallery = model.gallery
        for visit in self.present:
            if visit.person_id and visit.person_id not in model.gallery.ids and not visit.taught_as:
                self._end(visit)
        self.recent = tuple(left for left in self.recent if not left.person_id or left.person_in(model.gallery))


def _name_now(visit: Visit, model: Model) -> str | None:
    person = model.gallery.find_id(visit.person_id or "")
    return person.name if person else None


def _resembles(face: Face, visit: Visit, model: Model) -> bool:
    return face.best == _name_now(visit, model) and (face.score or 0) >= KEEPS_PRESENT * (face.threshold or 0)
