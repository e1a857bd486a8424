"""Finding the enrolled people closest to a face."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamfaces.matching.metric import Metric, unit
from streamfaces.matching.sketch import estimated_cosines, sketch
from streamfaces.matching.threshold import PEOPLE_COMPARED, agreement_of, deviations_for, stranger_scores

CANDIDATES = 5
SHORTLIST = 48
EXHAUSTIVE_VALUES = 1_500_000  # in all templates; beyond this, sketches pick a shortlist first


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

    def closest(self, embedding: np.ndarray, wrong_names: float) -> tuple[Candidate, ...]:
        if not self.names:
            return ()
        if self.templates.size <= EXHAUSTIVE_VALUES or len(self.names) <= SHORTLIST:
            people, scores = np.arange(len(self.names)), self.unit_templates @ embedding
        else:
            people = np.argpartition(estimated_cosines(self._sketches, sketch(embedding)), -SHORTLIST)[-SHORTLIST:]
            templates = self.templates[people].astype(np.float32)
            scores = templates @ embedding / np.sqrt(np.vecdot(templates, templates) + 1e-20)
        thresholds = self.thresholds(wrong_names)
        order = np.argsort(-scores)[:CANDIDATES]
        return tuple(
            Candidate(self.names[person], score, float(thresholds[person]))
            for person, score in zip(people[order].tolist(), scores[order].tolist(), strict=True)
        )

    def thresholds(self, wrong_names: float) -> np.ndarray:
        """The score that each person needs, if this share of strangers may get a name."""
        means, deviations = self._stranger_scores
        return means + deviations_for(wrong_names, len(self.names)) * deviations

    def warmed(self) -> Matcher:
        """Builds the tables now, so that the next frame need not."""
        self.closest(np.zeros(self.templates.shape[1], np.float32), 0.5)
        return self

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


def summary_of(embeddings: np.ndarray) -> tuple[np.ndarray, float]:
    """A person's template and agreement."""
    total = embeddings.sum(axis=0)
    return np.rint(total * (127 / max(np.abs(total).max(), 1e-20))).astype(np.int8), agreement_of(embeddings)
