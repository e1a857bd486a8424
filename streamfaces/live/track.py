"""A face followed from frame to frame, and the vote on its name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from operator import sub
from typing import NamedTuple

import numpy as np

from streamfaces.live.observation import Observation
from streamfaces.live.opinions import TrackOpinions
from streamfaces.model.matching.matcher import Candidate
from streamfaces.model.matching.sketch import estimated_cosines, sketch

VOTES = 60  # good frames remembered
# A person's vote is their best mean score over this many frames in a row, so a name outlasts a turn of the head.
STRETCH = 8
# A frame that scores below this share of the track's vote may show someone else, and gets no name.
SUPPORT = 0.25
# One face can fade into another with no frame unlike the last. So a frame that falls short of the threshold keeps the
# name only while it is this like the frame of the best vote.
MAYBE_THAT_FACE, STILL_THAT_FACE = 0.2, 0.25
DOUBTFUL_FRAMES = 4  # after more than these, only a score above the threshold brings the name back


class Vote(NamedTuple):
    scores: dict[str, float]  # of the closest people, in one good frame
    view: np.ndarray  # that frame's sketch


@dataclass(eq=False)
class Track:
    number: int
    seen: Observation  # its last face, whose features outlast a change of basis
    detected_at: float  # when the detector last saw it
    usual_row: np.ndarray  # a running mean of its good faces
    good_frames: int = 0
    frames_missed: int = 0  # in a row, up to now
    votes: list[Vote] = field(default_factory=list)
    opinions: TrackOpinions = field(default_factory=TrackOpinions)

    def likeness(self, seen: Observation) -> float:
        return self.seen.likeness(seen)

    def renew_views(self, renewed: Callable[[Observation], Observation]) -> None:
        """Replaces its last face, and those that the network was asked about."""
        self.seen = renewed(self.seen)
        self.opinions.kept = [opinion._replace(view=renewed(opinion.view)) for opinion in self.opinions.kept]

    def vote(self, closest: tuple[Candidate, ...]) -> None:
        """For the face last seen, which is a good one."""
        self.good_frames += 1
        self.usual_row = self.usual_row + (self.seen.row - self.usual_row) / min(self.good_frames, VOTES)
        vote = Vote({person.name: person.score for person in closest}, sketch(self.seen.embedding.vector))
        self.votes = [*self.votes[1 - VOTES :], vote]

    def scores_for(self, name: str) -> tuple[float, ...]:
        return tuple([vote.scores.get(name, 0.0) for vote in self.votes if vote.scores])

    def verdict(self, closest: tuple[Candidate, ...]) -> tuple[Candidate, bool]:
        """The person with the best vote, and whether the present frame bears that out."""
        votes = [vote for vote in self.votes if vote.scores]  # the others were waiting for the network
        # The mean of a track's opinions already outlasts a turn of the head, and a lucky one must not.
        counted = votes[-STRETCH:] if self.opinions.kept else votes
        means = [_best_stretch([vote.scores.get(person.name, 0.0) for vote in counted]) for person in closest]
        mean = max(means)
        person = closest[means.index(mean)]
        contested = closest[0] is not person and closest[0].score >= closest[0].threshold
        supported = person.score >= SUPPORT * mean and not contested
        if supported and person.score < person.threshold <= mean:
            supported = self._still_shows(person, votes, mean)
        return person._replace(score=mean), supported

    def _still_shows(self, person: Candidate, votes: list[Vote], mean: float) -> bool:
        """Whether the frames since the last one that reached the person's threshold have stayed like them."""
        scores = np.array([vote.scores.get(person.name, 0.0) for vote in votes])
        short = list(takewhile(lambda place: scores[place] < person.threshold, reversed(range(len(votes)))))
        views = np.array([votes[place].view for place in short])  # the present frame's first
        alike = estimated_cosines(views.T, votes[scores.argmax()].view, len(self.seen.embedding.vector))
        doubtful = (alike < STILL_THAT_FACE) | (scores[short] < SUPPORT * mean)
        return bool(alike[0] >= MAYBE_THAT_FACE and doubtful.sum() <= DOUBTFUL_FRAMES)


def _best_stretch(scores: list[float]) -> float:
    """The highest mean of STRETCH scores in a row, or the mean of fewer."""
    stretch, sums = min(STRETCH, len(scores)), [0.0, *accumulate(scores)]
    return max(map(sub, sums[stretch:], sums, strict=False)) / stretch
