"""Finding the enrolled people closest to a face."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from streamfaces.model.matching.metric import Metric, unit
from streamfaces.model.matching.sketch import estimated_cosines, sketch
from streamfaces.model.matching.threshold import (
    DEFAULT_WRONG_NAMES,
    PEOPLE_COMPARED,
    agreement_of,
    deviations_for,
    stranger_scores,
)
from streamfaces.model.matching.variants import embedding_width

CANDIDATES = 5
SHORTLIST = 48
EXHAUSTIVE_VALUES = 1_500_000  # in all templates; beyond this, sketches pick a shortlist first


type Summary = tuple[np.ndarray, float]  # a person's template, and how alike their samples are


class Candidate(NamedTuple):
    name: str
    score: float
    threshold: float


@dataclass(frozen=True, eq=False)
class Matcher:
    """A gallery under one metric. Each person is the mean direction of their samples."""

    metric: Metric
    names: tuple[str, ...]
    templates: np.ndarray  # (people, width) int8
    agreements: np.ndarray  # (people,)
    counts: np.ndarray  # (people,) samples
    faces_seen: int  # by the basis that the metric was made from

    @classmethod
    def of(
        cls, metric: Metric, features: int, counts: Mapping[str, int], summaries: Iterable[Summary], faces_seen: int = 0
    ) -> Self:
        """`features` is the width of a row. `counts` names each person, in order, with their number of samples."""
        templates = np.empty((len(counts), embedding_width(metric, features)), np.int8)
        agreements = np.empty(len(counts), np.float32)
        for person, summary in enumerate(summaries):
            templates[person], agreements[person] = summary
        matcher = cls(metric, tuple(counts), templates, agreements, np.array([*counts.values()], np.int32), faces_seen)
        # This builds the tables now, so that the next frame need not.
        matcher.closest(np.zeros(templates.shape[1], np.float32), DEFAULT_WRONG_NAMES)
        return matcher

    def closest(self, embedding: np.ndarray, wrong_names: float) -> tuple[Candidate, ...]:
        """The few people who are most like an embedded face, the closest first."""
        if not self.names:
            return ()
        if self.templates.size <= EXHAUSTIVE_VALUES or len(self.names) <= SHORTLIST:
            people, scores = np.arange(len(self.names)), self.unit_templates @ embedding
        else:
            estimates = estimated_cosines(self._sketches, sketch(embedding), len(embedding))
            people = np.argpartition(estimates, -SHORTLIST)[-SHORTLIST:]
            templates = self.templates[people].astype(np.float32)
            scores = templates @ embedding / np.sqrt(np.vecdot(templates, templates) + 1e-20)
        thresholds = self.thresholds(wrong_names)
        order = np.argsort(-scores)[:CANDIDATES]
        return tuple(
            Candidate(self.names[person], score, float(thresholds[person]))
            for person, score in zip(people[order].tolist(), scores[order].tolist(), strict=True)
        )

    def margins(self, embeddings: np.ndarray, wrong_names: float) -> tuple[np.ndarray, np.ndarray]:
        """For many faces at once: the place of the closest person, and by how much the score passes their threshold."""
        scores = embeddings @ self.unit_templates.T
        best = scores.argmax(axis=1)
        return best, scores.max(axis=1) - self.thresholds(wrong_names)[best]

    def thresholds(self, wrong_names: float) -> np.ndarray:
        """The score that each person needs, if this share of strangers may get a name."""
        if wrong_names not in self._thresholds:
            means, deviations = self._stranger_scores
            self._thresholds[wrong_names] = means + deviations_for(wrong_names, len(self.names)) * deviations
        return self._thresholds[wrong_names]

    @cached_property
    def _thresholds(self) -> dict[float, np.ndarray]:
        return {}

    @cached_property
    def unit_templates(self) -> np.ndarray:
        return unit(self.templates.astype(np.float32))

    @cached_property
    def _sketches(self) -> np.ndarray:
        return np.ascontiguousarray(sketch(self.templates).T)

    @cached_property
    def _stranger_scores(self) -> tuple[np.ndarray, np.ndarray]:
        compared = unit(self.templates[:PEOPLE_COMPARED].astype(np.float32))
        return stranger_scores(compared, self.agreements, self.counts, self.metric.noise)


def summary_of(embeddings: np.ndarray) -> Summary:
    total = embeddings.sum(axis=0)
    return np.rint(total * (127 / max(np.abs(total).max(), 1e-20))).astype(np.int8), agreement_of(embeddings)
