"""Which earlier visit shows the same person as a face that has no name to go by."""

from collections.abc import Sequence

import numpy as np

from streamfaces.faces.detection.detector import SAME_PLACE
from streamfaces.faces.geometry import overlap
from streamfaces.live.opinions import HOLDS_FROM
from streamfaces.live.views import View, best_view, described, one_person_to
from streamfaces.live.visits.visit import Visit
from streamfaces.model.matching.likeness import surely_one_person
from streamfaces.model.matching.metric import Embedded
from streamfaces.model.model import Model
from streamfaces.model.network import Network

COMPARED_VISITS, COMPARED_VIEWS = 2, 8  # at most; each visit may cost two opinions of the network
AT_ONCE = 0.3  # seconds within which a face that takes another's place is probably the same head, turned


def visit_showing(
    views: Sequence[View], candidates: Sequence[Visit], model: Model, network: Network | None
) -> Visit | None:
    """The eigenfaces decide where they are sure. Otherwise the network does, or without one the face's place."""
    if not candidates:
        return None
    asked, views = _asked_about(views), _spread(views)
    embedded = described(views, model)
    for visit in _likeliest(embedded, candidates, model):
        theirs = _spread(visit.views)
        table = embedded.likeness(described(theirs, model))
        if table.max() >= surely_one_person(model.matcher.metric):
            return visit
        if network and asked and (theirs_asked := _asked_about(visit.views)):
            if one_person_to(network, asked, theirs_asked).any():
                return visit
        elif network:
            row, column = divmod(int(table.argmax()), len(theirs))
            # The closest two may both be turned away, which the network makes less of than a typical view.
            pairs = (views[row], theirs[column]), (best_view(views, model), best_view(theirs, model))
            if any(one_person_to(network, [one], [other]).item() for one, other in pairs):
                return visit
        elif _takes_place_of(views[0], visit) and (table.max() >= HOLDS_FROM or model.faces_missing_from_basis):
            return visit
    return None


def _likeliest(face: Embedded, candidates: Sequence[Visit], model: Model) -> Sequence[Visit]:
    """Going by the first and the latest view of each, which is quick also in a crowd."""
    if len(candidates) == 1:
        return candidates
    ends = described([visit.views[end] for visit in candidates for end in (0, -1)], model)
    likeness = ends.likeness(face).reshape(len(candidates), -1).max(axis=1)
    return [candidates[place] for place in (-likeness).argsort()[:COMPARED_VISITS]]


def _asked_about(views: Sequence[View]) -> Sequence[View]:
    """Those whose opinions are there already. New ones would hold up the next frames."""
    return _spread([view for view in views if view.second_opinion])


def _spread(views: Sequence[View]) -> Sequence[View]:
    """A few from the first to the latest."""
    return [views[place] for place in np.linspace(0, len(views) - 1, min(len(views), COMPARED_VIEWS), dtype=int)]


def _takes_place_of(view: View, visit: Visit) -> bool:
    return view.time - visit.last_seen <= AT_ONCE and overlap(view.box, visit.box) >= SAME_PLACE
