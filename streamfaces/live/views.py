"""Views of a face: which to keep, and whether two sets of them show one person."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamfaces.faces.crops import CROP_SIDE, decode_crops
from streamfaces.faces.features.choice import FeatureChoice
from streamfaces.live.observation import Observation
from streamfaces.live.opinions import SHARP_WIDTH
from streamfaces.model.matching.likeness import most_varied
from streamfaces.model.matching.metric import Embedded, Metric
from streamfaces.model.matching.second_opinion import likeness
from streamfaces.model.model import Model
from streamfaces.model.network import Network

# The network's score from which two views are one person when nothing else links them. It lies well above the usual
# threshold, since joining two people spoils an enrolment. Within a track the lower `opinions.SAME_FACE` is enough.
SAME_PERSON_TO_NETWORK = 0.5
LARGE_ENOUGH = 0.6  # of the widest view's width


@dataclass(eq=False)
class View:
    """One good face. Its features and the network's opinion are worked out when first needed, and then kept."""

    crop: np.ndarray = field(repr=False)
    box: tuple[int, int, int, int]
    time: float = 0.0
    second_opinion: bool = False  # whether the engine asked the network about it
    _rows: dict[FeatureChoice, np.ndarray] = field(default_factory=dict, repr=False)
    _opinions: dict[Network, np.ndarray] = field(default_factory=dict, repr=False)
    # A metric's gains stand for it here, since the metric itself would keep megabytes alive after a learning step.
    _embedded: tuple[np.ndarray, Embedded] | None = field(default=None, repr=False)

    def keep_description(self, model: Model, seen: Observation) -> None:
        """What the engine has worked out already."""
        self._rows[model.settings.features] = seen.row
        self._embedded = model.matcher.metric.gains, seen.embedding

    def keep_opinion(self, network: Network, opinion: np.ndarray) -> None:
        self._opinions[network], self.second_opinion = opinion, True

    def embedded_under(self, metric: Metric) -> Embedded | None:
        """None unless the engine described it under this very metric."""
        return self._embedded[1] if self._embedded and self._embedded[0] is metric.gains else None

    def row(self, model: Model) -> np.ndarray:
        if (features := model.settings.features) not in self._rows:
            self._rows[features] = model.features(self.crop[None])[0]
        return self._rows[features]

    def opinion(self, network: Network) -> np.ndarray:
        if network not in self._opinions:
            self._opinions[network] = network.opinion(self.crop)
        return self._opinions[network]


def views_of(samples: Iterable[bytes]) -> list[View]:
    """Stored crops, whose place in their frame is no longer known."""
    return [View(crop, (0, 0, CROP_SIDE, CROP_SIDE)) for crop in decode_crops(samples)]


def described(views: Sequence[View], model: Model) -> Embedded:
    metric = model.matcher.metric
    known = [embedded for view in views if (embedded := view.embedded_under(metric))]
    if known and len(known) == len(views):
        return Embedded.stacked(known)
    return model.describe([view.crop for view in views], np.array([view.row(model) for view in views]))


def best_view(views: Sequence[View], model: Model) -> View:
    """The most typical of the large ones, which is seldom turned or half hidden."""
    large = _large(views, 1)
    embedded = described(large, model)
    return large[embedded.likeness(embedded).sum(axis=1).argmax()]


def best_varied(views: Sequence[View], count: int, model: Model) -> tuple[View, ...]:
    """Up to `count` that stand for all of them, in their order."""
    large = _large(views, count)
    if model.faces_missing_from_basis:  # it cannot tell views apart yet
        return tuple(large[:: -(-len(large) // count)])
    return tuple(large[pick] for pick in most_varied(described(large, model).vector, count))


def one_person_to(network: Network, these: Sequence[View], those: Sequence[View]) -> np.ndarray:
    """For each of these views and each of those, whether the network takes them for one person."""
    ours, theirs = (np.array([view.opinion(network) for view in views]) for views in (these, those))
    return likeness(ours, theirs, network.calibration) >= SAME_PERSON_TO_NETWORK


def _large(views: Sequence[View], fewest: int) -> list[View]:
    """Without the views from afar, as long as `fewest` are left."""
    widths = sorted((min(view.box[2], SHARP_WIDTH) for view in views), reverse=True)
    least = min(LARGE_ENOUGH * widths[0], widths[:fewest][-1])
    return [view for view in views if view.box[2] >= least]
