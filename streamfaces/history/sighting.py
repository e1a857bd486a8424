"""A visit as it is handed to the history."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamfaces.history.describing import describer_for, in_template
from streamfaces.live.views import LARGE_ENOUGH, View, best_varied, best_view
from streamfaces.live.visits import Visit
from streamfaces.model.model import Model

KEPT_VIEWS = 3
BRIEF = 5.0  # seconds


@dataclass(frozen=True)
class Sighting:
    began: float  # as Unix times
    ended: float
    time: float  # when it began, in seconds from the source's start
    person: str | None  # the id of whoever the engine took it for, or a user has said it is
    score: float | None
    views: Sequence[View]  # aligned to the template, the best first
    part: str = ""  # which picture of an archive or dataset it is in; follows the source's name


def sighting_of(visit: Visit, model: Model, earlier: Visit | None = None) -> Sighting:
    """`earlier` is the stranger's visit that turned out to be this one."""
    first = min(visit, earlier or visit, key=lambda one: one.first_clock)
    kept = prepared(_views_to_keep(visit, model), model)
    person = visit.taught_as or visit.person_id
    return Sighting(first.first_clock, visit.last_clock, first.first_seen, person, visit.score, kept)


def _views_to_keep(visit: Visit, model: Model) -> list[View]:
    """The best, and some varied ones.

    The network takes most of a brief visit's time, so there the varied ones are those that it has seen already.
    """
    best, others = best_view(visit.views, model), visit.views
    if visit.last_seen - visit.first_seen < BRIEF:
        large = (view for view in others if view.box[2] >= LARGE_ENOUGH * best.box[2])
        others = tuple(view for view in large if view.second_opinion and view is not best) or others
    return list(dict.fromkeys([best, *best_varied(others, KEPT_VIEWS - 1, model)]))


def prepared(views: Sequence[View], model: Model) -> Sequence[View]:
    """Aligned to the template. The network is asked now, so that the history need not be locked for that long."""
    views = in_template(views, model.settings.framing)
    describer_for(model.settings).embedding(views)
    return views


def became_known(visit: Visit) -> Visit | None:
    """The visit that a stranger's goes on in, since the engine has named the face. The history keeps only that."""
    return None if visit.person_id else visit.successor
