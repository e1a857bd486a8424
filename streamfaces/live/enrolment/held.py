"""A face that is being named: one that was clicked in a stream, or the subject of some photos."""

from dataclasses import dataclass, field

from streamfaces.errors import StreamfacesError
from streamfaces.live.enrolment.guide import Guide
from streamfaces.live.opinions import HOLDS_FROM
from streamfaces.live.results import Result
from streamfaces.live.views import View, best_varied, best_view, described, one_person_to
from streamfaces.live.visits import Visit, Visits
from streamfaces.model.matching.likeness import linked_to
from streamfaces.model.model import Model

SAMPLES = 20  # enrolled at one go
BLINK = 0.5  # seconds for which a face may be missed and still count as in view


@dataclass(eq=False)
class HeldFace:
    """It follows the face from track to track and from visit to visit, and so gains views while a name is typed."""

    first: Visit
    latest: Visit
    clicked: View | None  # None for a visit that was chosen whole, or has no good view yet
    guide: Guide = field(default_factory=Guide)
    seen_just_now: bool = False

    @classmethod
    def of(cls, visit: Visit, time: float | None = None) -> HeldFace:
        """`time` is that of the frame in which the face was clicked."""
        clicked = None if time is None else min(visit.views, key=lambda view: abs(view.time - time), default=None)
        return cls(visit, _last_of(visit), clicked, seen_just_now=not _last_of(visit).ended)

    @property
    def in_view(self) -> bool:
        return self.seen_just_now and not _last_of(self.latest).ended

    @property
    def views(self) -> list[View]:
        clicked = [self.clicked] if self.clicked else []
        return list(dict.fromkeys([*clicked, *self.first.views, *self.latest.views]))

    def follow(self, result: Result, visits: Visits) -> None:
        """Call it with each result, after `visits` has had it."""
        visit = _last_of(self.latest)
        if visit.ended and visit.who:
            visit = next((back for back in visits.present if back.who == visit.who), visit)
        self.latest, self.seen_just_now = visit, result.time - visit.last_seen <= BLINK
        face = next((face for face in result.faces if face.track == visit.track and not visit.ended), None)
        if self.guide.progress < 1:
            self.guide.observe(result.time, face.flaw if face else "no face")

    def portrait(self, model: Model) -> View | None:
        views = self.first.views or self.views
        return self.clicked or (best_view(views, model) if views else None)

    def samples(self, model: Model) -> list[View]:
        """The most varied views of the person in the portrait.

        A visit can hold somebody else: one face may fade into another, or be given the other's name by mistake.
        """
        portrait = self.portrait(model)
        if portrait is None:
            raise StreamfacesError("There is no clear view of this face yet. Come closer, face the camera, and retry.")
        views = list(dict.fromkeys([portrait, *best_varied(self.views, SAMPLES - 1, model)]))
        if network := model.network:
            alike = one_person_to(network, views, views)
            # The portrait alone would turn away views whose pose is far from its own.
            same = alike[0] | (alike[alike[0]].mean(axis=0) >= 0.5)
        elif model.faces_missing_from_basis:  # it cannot tell people apart yet
            return views
        else:
            embedded = described(views, model)
            same = linked_to(0, embedded.likeness(embedded) >= HOLDS_FROM)
        return [view for view, is_same in zip(views, same, strict=True) if is_same or view is portrait]


@dataclass(eq=False)
class HeldPhotos:
    views: list[View] = field(default_factory=list)

    def portrait(self, model: Model) -> View | None:
        return self.views[0] if self.views else None

    def samples(self, model: Model) -> list[View]:
        if not self.views:
            raise StreamfacesError("None of the photos shows a usable face. Choose a sharp one of one person.")
        return self.views


def _last_of(visit: Visit) -> Visit:
    while visit.successor:
        visit = visit.successor
    return visit
