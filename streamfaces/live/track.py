"""A face followed from frame to frame, and the vote on its name."""

from dataclasses import dataclass, field

import numpy as np

from streamfaces.live.observation import Observation
from streamfaces.model.matching.matcher import Candidate

VOTES = 60  # good frames remembered
# A person's vote is their best mean score over this many frames in a row, so a name outlasts a turn of the head.
STRETCH = 8
# A frame that scores below this share of the track's vote may show someone else, and gets no name.
SUPPORT = 0.25


@dataclass(eq=False)
class Track:
    number: int
    seen: Observation  # its last face, whose features outlast a change of basis
    detected_at: float  # when the detector last saw it
    usual_row: np.ndarray  # a running mean of its good faces
    good_frames: int = 0
    votes: list[dict[str, float]] = field(default_factory=list)  # the closest people's scores, per good frame

    def likeness(self, seen: Observation) -> float:
        return float(self.seen.embedding @ seen.embedding)

    def vote(self, closest: tuple[Candidate, ...], row: np.ndarray) -> None:
        self.good_frames += 1
        self.usual_row = self.usual_row + (row - self.usual_row) / min(self.good_frames, VOTES)
        self.votes = [*self.votes[1 - VOTES :], {person.name: person.score for person in closest}]

    def scores_for(self, name: str) -> tuple[float, ...]:
        return tuple([vote.get(name, 0.0) for vote in self.votes])

    def verdict(self, closest: tuple[Candidate, ...]) -> tuple[Candidate, bool]:
        """The person with the best vote, and whether the present frame bears that out."""
        scores = np.array([self.scores_for(person.name) for person in closest])
        stretch = min(STRETCH, len(self.votes))
        sums = scores.cumsum(axis=1)
        sums[:, stretch:] -= sums[:, :-stretch].copy()
        means = sums[:, stretch - 1 :].max(axis=1) / stretch
        mean, person = float(means.max()), closest[means.argmax()]
        contested = closest[0] is not person and closest[0].score >= closest[0].threshold
        return person._replace(score=mean), person.score >= SUPPORT * mean and not contested
