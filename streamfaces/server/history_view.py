"""The history in the page: strangers' groups, a day's timeline, and mending both. Each method is one request."""

import io
import math
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

from streamfaces.errors import StreamfacesError
from streamfaces.faces.crops import encode_crop
from streamfaces.history import History, StoredVisit
from streamfaces.history.attendance import Attendance, attendance, span_of
from streamfaces.history.groups import Group
from streamfaces.history.history import hours_of
from streamfaces.history.review import Review
from streamfaces.history.sheets import write_attendance
from streamfaces.live.enrolment.naming import typed_name
from streamfaces.recognizer import Recognizer
from streamfaces.server.editor import Editor, Outcome
from streamfaces.server.pictures import sample_id
from streamfaces.system.clock import local_time

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

FACES_ON_A_CARD = 4
TIMELINE_ROWS = 200


class HistoryView:
    """A `Part` of the page."""

    script: str | None = "history.js"

    def __init__(self, history: History, recognizer: Recognizer, editor: Editor) -> None:
        self.history = history
        self._review, self._recognizer, self._editor = Review(history), recognizer, editor
        actions = (self.strangers, self.visits, self.timeline, self.name, self.take_out, self.join, self.dismiss)
        self.actions = {action.__name__: action for action in actions}

    def routes(self) -> list[RouteDef]:
        from streamfaces.server.history_routes import routes_to

        return routes_to(self.history, self.actions, self.sheet)

    def strangers(self, dismissed: bool, count: int) -> dict[str, Any]:
        found = self._review.strangers(dismissed, count + 1)
        return {"groups": [self._card_of(group) for group in found[:count]], "more": len(found) > count}

    def visits(self, name: str, group: int, count: int) -> dict[str, Any]:
        """The latest of a person or, without a name, of a group."""
        whose: dict[str, Any] = {"name": name} if name else {"group": group}
        found = list(self.history.visits(**whose, newest_first=True, limit=count + 1))
        return {"visits": [_described(visit) for visit in found[:count]], "more": len(found) > count}

    def timeline(self, day: str) -> dict[str, Any]:
        """Without a day, of the latest on which somebody came."""
        shown = _day_in(day) if day else self._nearest_day(end=math.inf) or date.today()
        start, end = span_of(shown)
        rows = sorted(attendance(self.history, start=start, end=end), key=lambda row: not row.name)
        earlier, later = self._nearest_day(end=start), self._nearest_day(start=end)
        return {
            "day": str(shown),
            "earlier": earlier and str(earlier),
            "later": later and str(later),
            "hours": [f"{local_time(hour):%H}" for hour in range(int(start), int(end), 3600)],
            "rows": [_row_of(row, start, end) for row in rows[:TIMELINE_ROWS]],
            "left_out": max(len(rows) - TIMELINE_ROWS, 0),
        }

    def sheet(self, day: str) -> str:
        """What `visits --daily --csv` writes, for one day or without one for all."""
        start, end = span_of(_day_in(day)) if day else (-math.inf, math.inf)
        write_attendance(file := io.StringIO(), attendance(self.history, start=start, end=end, named=True))
        return file.getvalue()

    def name(self, group: int, name: str, sure: bool) -> Outcome:
        """Enrols a group's best views, or gives the question to ask first."""
        name, stranger = typed_name(name), self._review.stranger(group)
        views = self._review.best_views(stranger, self._recognizer.model)
        if not sure and (question := self._editor.question(views, name, "", self._review.names_beside(stranger))):
            return {"question": question}
        enrolled = self._editor.name(views, name, "", "add", ())
        undo_naming = self._review.name(stranger, self._recognizer.model.gallery.person(name).id)
        return enrolled | self._editor.undoable(lambda: self._editor.undo(enrolled["undo"]), undo_naming)

    def take_out(self, visit: int) -> Outcome:
        """If the face was enrolled with its group, those samples go too, or they would name that stranger."""
        model, undos = self._recognizer.model, []
        names = [found.name for found in self.history.visits(among=[visit]) if found.name]
        samples = [encode_crop(view.crop) for view in self._review.views_of([visit], model)]
        undo_moving = self._review.take_out(visit)
        for name, sample in product(names, samples):
            with suppress(StreamfacesError):  # it is no sample of theirs, or their last
                undos.append(partial(self._editor.undo, self._editor.remove_sample(name, sample_id(sample))["undo"]))
        return self._editor.undoable(*undos, undo_moving)

    def join(self, groups: list, sure: bool) -> Outcome:
        if len(groups) < 2 or not all(type(group) is int for group in groups):
            raise StreamfacesError("Select at least two groups to join.")
        if not sure and self._review.were_together(groups):
            return {"question": "together"}
        return self._editor.undoable(self._review.join(groups))

    def dismiss(self, group: int, dismissed: bool) -> Outcome:
        return self._editor.undoable(self._review.dismiss(group, dismissed))

    def _card_of(self, group: Group) -> dict[str, Any]:
        latest = self.history.visits(group=group.id, newest_first=True, limit=FACES_ON_A_CARD)
        return {"group": group.id, "size": group.size, "latest": [_described(visit) for visit in latest]}

    def _nearest_day(self, start: float = -math.inf, end: float = math.inf) -> date | None:
        """The last day with a visit before `end`, or the first from `start` on."""
        backwards = start == -math.inf
        visit = next(self.history.visits(start=start, end=end, newest_first=backwards, limit=1), None)
        return visit and date.fromtimestamp(min(visit.ended, end - 1) if backwards else max(visit.began, start))


def _day_in(text: str) -> date:
    try:
        span_of(day := date.fromisoformat(text))
    except ValueError, OverflowError, OSError:
        raise StreamfacesError("That is no day such as 2031-05-04.") from None
    return day


def _described(visit: StoredVisit) -> dict[str, Any]:
    """Times are written out here, so that the page and the sheet agree wherever the browser is."""
    return {"visit": visit.id, "when": f"{local_time(visit.began):%Y-%m-%d %H:%M}", "where": visit.place}


def _row_of(row: Attendance, start: float, end: float) -> dict[str, Any]:
    return {
        "name": row.name,
        "group": row.group,
        "visit": row.visit,
        "first": row.time_of_day(row.first_seen)[:5],
        "last": row.time_of_day(row.last_seen)[:5],
        "present": hours_of(row.seconds) if row.seconds >= 1 else None,
        "stays": [[round((clock - start) / (end - start), 5) for clock in stay] for stay in row.stays],  # of the day
    }
