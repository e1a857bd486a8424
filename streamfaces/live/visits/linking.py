"""Which earlier visit shows the same person as a face that has no name to go by."""

from collections.abc import Sequence

from streamfaces.faces.detection.detector import SAME_PLACE
from streamfaces.faces.geometry import overlap
from streamfaces.live.opinions import HOLDS_FROM
from streamfaces.live.views import View, best_view, described, one_person_to
from streamfaces.live.visits.visit import Visit
from streamfaces.model.matching.likeness import surely_one_person
from streamfaces.model.model import Model
from streamfaces.model.network import Network

ASKED_ABOUT = 3  # visits at most, since each may cost an opinion of the network
AT_ONCE = 0.3  # seconds within which a face that takes another's place is probably the same head, turned


def visit_showing(
    views: Sequence[View], candidates: Sequence[Visit], model: Model, network: Network | None
) -> Visit | None:
    """The eigenfaces decide where they are sure. Otherwise the network does, or without one the face's place."""
    if not candidates:
        return None
    embedded = described(views, model)
    tables = [embedded.likeness(described(visit.views, model)) for visit in candidates]
    for table, visit in sorted(zip(tables, candidates, strict=True), key=lambda pair: -pair[0].max())[:ASKED_ABOUT]:
        if table.max() >= surely_one_person(model.matcher.metric):
            return visit
        if network:
            ours, theirs = divmod(int(table.argmax()), len(visit.views))
            # The closest two may both be turned away, which the network makes less of than a typical view.
            pairs = (views[ours], visit.views[theirs]), (best_view(views, model), best_view(visit.views, model))
            if any(one_person_to(network, [one], [other]).item() for one, other in pairs):
                return visit
        elif _takes_place_of(views[0], visit) and (table.max() >= HOLDS_FROM or model.faces_missing_from_basis):
            return visit
    return None


def _takes_place_of(view: View, visit: Visit) -> bool:
    return view.time - visit.last_seen <= AT_ONCE and overlap(view.box, visit.box) >= SAME_PLACE
