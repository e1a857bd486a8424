"""The network's opinions of one track, and when another is worth its cost.

An opinion costs as much as ten frames or more, so it is kept for as long as the eigenfaces say that the track still
shows the view that it was given for. Everything here depends on the frames alone, so a replay asks at the same ones.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streamfaces.live.observation import Observation
from streamfaces.model.matching.calibration import NetworkCalibration
from streamfaces.model.matching.matcher import Ranking
from streamfaces.model.matching.second_opinion import likeness

KEPT = 4  # the first opinion, and the latest ones
# An opinion holds for a view that is this like its own, under the eigenfaces.
HOLDS_FROM = 0.25
MAY_HOLD_FROM = 0.2  # for the few frames until the network can be asked again
# A face that fades into another stays like the latest view, while its likeness to an earlier one falls away by this.
DRIFT = 0.12
SAME_FACE = 0.36  # the network's score between two opinions of one person
SAME_VIEW = 0.9  # asking again would give the same answer
DOUBT = 0.08  # a score's distance from its threshold
BETTER_VIEW = 1.4  # times the clearest so far
SHARP_WIDTH = 100  # pixels; a wider face shows the network nothing more
SHORTEST_WAIT, LONGEST_WAIT = 0.09, 3.0  # seconds between two opinions of a track


class Need(IntEnum):
    """Why a track wants an opinion. Of several tracks, the one with the highest need gets it."""

    NONE = 0
    CONFIRMATION = 1
    BETTER_VIEW = 2
    DOUBT = 3
    NEW_VIEW = 4
    FIRST = 5


class Opinion(NamedTuple):
    values: np.ndarray  # as `Network.opinion` gives them
    view: Observation


@dataclass(eq=False)
class TrackOpinions:
    kept: list[Opinion] = field(default_factory=list)  # all of one person, the oldest first
    asked_at: float = 0.0
    times_asked: int = 0  # about this person

    def add(self, values: np.ndarray, seen: Observation, time: float, calibration: NetworkCalibration) -> bool:
        """Whether it shows the same person as the earlier ones. If not, they are dropped."""
        same = all(likeness(values, earlier.values, calibration) >= SAME_FACE for earlier in self.kept)
        earlier = self.kept[:1] + self.kept[1:][2 - KEPT :] if same else []
        self.kept, self.asked_at = [*earlier, Opinion(values, seen)], time
        self.times_asked = self.times_asked + 1 if same else 1
        return same

    def of(self, seen: Observation) -> np.ndarray | None:
        """The mean of the opinions, in which those of like views count most. None if none was of such a view."""
        alike = self._likeness_to(seen)
        if not self.kept or alike.max() < MAY_HOLD_FROM:
            return None
        weights = np.maximum(alike, 0.05, dtype=np.float32)
        return weights @ np.array([opinion.values for opinion in self.kept]) / weights.sum()

    def need(self, seen: Observation, time: float, ranking: Ranking, eigenfaces_disagree: bool) -> Need:
        """`ranking` is by the opinions so far, if they hold for this view."""
        if not self.kept:
            return Need.FIRST
        waited, alike = abs(time - self.asked_at), self._likeness_to(seen)
        if waited < SHORTEST_WAIT:
            return Need.NONE
        drift = self._likeness_to(self.kept[alike.argmax()].view) - alike
        if not ranking.is_joint or alike.max() < HOLDS_FROM or ((drift > DRIFT) & (alike < MAY_HOLD_FROM)).any():
            return Need.NEW_VIEW
        best = ranking.closest[0]
        in_doubt = eigenfaces_disagree or abs(best.score - best.threshold) < DOUBT
        # A doubt that the next opinions do not settle is asked about less and less often.
        if in_doubt and alike.max() < SAME_VIEW and waited >= SHORTEST_WAIT * 2 ** min(self.times_asked, 10):
            return Need.DOUBT
        if _clearness(seen) > BETTER_VIEW * max(_clearness(opinion.view) for opinion in self.kept):
            return Need.BETTER_VIEW
        return Need.CONFIRMATION if waited >= LONGEST_WAIT else Need.NONE

    def _likeness_to(self, seen: Observation) -> np.ndarray:
        return np.array([opinion.view.likeness(seen) for opinion in self.kept])


def _clearness(seen: Observation) -> float:
    """Higher for a larger, more frontal and less hidden face."""
    size = min(seen.face.box[2] / SHARP_WIDTH, 1)
    return float(size * (1 - seen.detection.turn) * (1 - seen.embedding.unusualness**2))
