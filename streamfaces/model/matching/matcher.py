"""Finding the enrolled people closest to a face."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from streamfaces.model.matching.calibration import EigenCalibration
from streamfaces.model.matching.metric import Embedded, Metric, unit
from streamfaces.model.matching.second_opinion import NetworkGallery
from streamfaces.model.matching.sketch import estimated_cosines, sketch
from streamfaces.model.matching.threshold import (
    DEFAULT_WRONG_NAMES,
    PEOPLE_COMPARED,
    agreement_of,
    clip_margins,
    deviations_for,
    joint_scores,
    stranger_scores,
)
from streamfaces.model.matching.unusualness import beyond
from streamfaces.model.matching.variants import embedding_width

CANDIDATES = 5
SHORTLIST = 48
EXHAUSTIVE_VALUES = 1_500_000  # in all templates; beyond this, a shortlist is picked first


class Summary(NamedTuple):
    """One person's samples under a metric."""

    template: np.ndarray  # int8
    agreement: float  # how alike the samples are
    unusualness: float
    from_covers: float  # the part of that which known covers explain


class Candidate(NamedTuple):
    name: str
    score: float
    threshold: float


class Opinions(NamedTuple):
    """The two parts of a score."""

    eigenfaces: float
    network: float | None  # None if the model has no network, or it was not asked


class Ranking(NamedTuple):
    closest: tuple[Candidate, ...]  # the closest first
    opinions: tuple[Opinions, ...]  # of each of those

    @property
    def is_joint(self) -> bool:
        """Whether the network's opinion counts in it."""
        return any(opinions.network is not None for opinions in self.opinions)


class Scores(NamedTuple):
    """Of one face or many, against each of some people."""

    joint: np.ndarray  # those that count
    eigenfaces: np.ndarray
    network: np.ndarray | None
    undiscounted: np.ndarray  # the joint ones, before unusualness is allowed for

    def closeness(self, thresholds: np.ndarray) -> np.ndarray:
        """What people are ranked by. Those who reach their threshold come first.

        Unusualness says how much of a score may be chance. Ranking by what is left would put the people with the most
        ordinary samples first for every unusual face.
        """
        return self.undiscounted + 2 * (self.joint >= thresholds)


@dataclass(frozen=True, eq=False)
class Matcher:
    """A gallery under one metric, and perhaps a network. Each person is the mean direction of their samples."""

    metric: Metric
    names: tuple[str, ...]
    templates: np.ndarray  # (people, width) int8
    agreements: np.ndarray  # (people,)
    unusualness: np.ndarray  # (people,)
    from_covers: np.ndarray  # (people,)
    counts: np.ndarray  # (people,) samples
    calibration: EigenCalibration
    faces_seen: int = 0  # by the basis that the metric was made from
    network: NetworkGallery | None = None

    @classmethod
    def of(
        cls,
        metric: Metric,
        features: int,
        counts: Mapping[str, int],
        summaries: Iterable[Summary],
        faces_seen: int = 0,
        network: NetworkGallery | None = None,
    ) -> Self:
        """`features` is the width of a row. `counts` names each person, in order, with their number of samples."""
        templates = np.empty((len(counts), embedding_width(metric, features)), np.int8)
        agreements, unusualness, from_covers = np.empty((3, len(counts)), np.float32)
        for person, summary in enumerate(summaries):
            templates[person], agreements[person], unusualness[person], from_covers[person] = summary
        samples = np.array([*counts.values()], np.int32)
        people = tuple(counts), templates, agreements, unusualness, from_covers, samples
        matcher = cls(metric, *people, metric.calibration, faces_seen, network)
        # This builds the tables now, so that the next frame need not.
        matcher.ranking(metric.describe(np.zeros(features, np.float32)), DEFAULT_WRONG_NAMES)
        return matcher

    def ranking(self, face: Embedded, wrong_names: float, opinion: np.ndarray | None = None) -> Ranking:
        """The few people who are most like a face. Given the network's `opinion` of it, the scores are joint ones."""
        if not self.names:
            return Ranking((), ())
        if self.templates.size <= EXHAUSTIVE_VALUES or len(self.names) <= SHORTLIST:
            people, templates = np.arange(len(self.names)), self._unit_templates
        else:
            people = self._shortlist(face, opinion)
            templates = unit(self.templates[people].astype(np.float32))
        scores = self._scores(face, opinion, people, templates)
        joint, own, second, _ = scores
        thresholds = self.thresholds(wrong_names, joint=second is not None)[people]
        order = np.argsort(-scores.closeness(thresholds))[:CANDIDATES].tolist()
        return Ranking(
            tuple(Candidate(self.names[people[i]], float(joint[i]), float(thresholds[i])) for i in order),
            tuple(Opinions(float(own[i]), None if second is None else float(second[i])) for i in order),
        )

    def scores(self, faces: Embedded, opinions: np.ndarray | None = None) -> Scores:
        """(faces, people), for many faces at once."""
        return self._scores(faces, opinions, slice(None), self._unit_templates)

    def thresholds(self, wrong_names: float, joint: bool = False) -> np.ndarray:
        """The score that each person needs, if this share of strangers may get a name."""
        if (wrong_names, joint) not in self._thresholds:
            means, deviations = self._stranger_scores
            if joint and self.network:
                means, deviations = joint_scores((means, deviations), self.network.calibration)
                means = means + clip_margins(self.agreements, self.counts)
            self._thresholds[wrong_names, joint] = means + deviations_for(wrong_names, len(self.names)) * deviations
        return self._thresholds[wrong_names, joint]

    def own_threshold(self, name: str, wrong_names: float) -> float:
        """The score that a person needs from the eigenfaces alone."""
        return float(self.thresholds(wrong_names)[self._places[name]])

    def _scores(
        self, faces: Embedded, opinions: np.ndarray | None, people: np.ndarray | slice, templates: np.ndarray
    ) -> Scores:
        cosines = faces.vector @ templates.T
        own = beyond(cosines, faces.in_common_with(self.unusualness[people], self.from_covers[people]))
        if opinions is None or self.network is None:
            return Scores(own, own, None, cosines)
        second, share = self.network.scores(opinions, people), self.network.calibration.eigenface_share
        return Scores(share * own + (1 - share) * second, own, second, share * cosines + (1 - share) * second)

    def _shortlist(self, face: Embedded, opinion: np.ndarray | None) -> np.ndarray:
        if opinion is not None and self.network:
            return self.network.shortlist(opinion, SHORTLIST)
        estimates = estimated_cosines(self._sketches, sketch(face.vector), len(face.vector))
        return np.argpartition(estimates, -SHORTLIST)[-SHORTLIST:]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _thresholds(self) -> dict[tuple[float, bool], np.ndarray]:
        return {}

    @cached_property
    def _unit_templates(self) -> np.ndarray:
        return unit(self.templates.astype(np.float32))

    @cached_property
    def _sketches(self) -> np.ndarray:
        return np.ascontiguousarray(sketch(self.templates).T)

    @cached_property
    def _stranger_scores(self) -> tuple[np.ndarray, np.ndarray]:
        compared = slice(0 if self.calibration.knows_the_unusual else PEOPLE_COMPARED)
        people = Embedded.without_covers(unit(self.templates[compared].astype(np.float32)), self.unusualness[compared])
        return stranger_scores(
            people.likeness(people), self.agreements, self.unusualness, self.counts, self.metric.noise, self.calibration
        )


def summary_of(samples: Embedded) -> Summary:
    """An unusual sample counts for less, so that it does not spoil the ordinary ones."""
    weights = np.maximum(1 - samples.unusualness, 0.05)
    total = weights @ samples.vector
    shares = weights / max(np.linalg.norm(total), 1e-20)
    unusualness, from_covers = (min(float(shares @ part), 1.0) for part in (samples.unusualness, samples.from_covers))
    template = np.rint(total * (127 / max(np.abs(total).max(), 1e-20))).astype(np.int8)
    return Summary(template, agreement_of(samples.likeness(samples)), unusualness, from_covers)
