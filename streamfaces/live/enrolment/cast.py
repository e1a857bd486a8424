"""Who is in a clip: its tracks grouped by person, and which of those people to enrol."""

from typing import NamedTuple

import numpy as np

from streamfaces.live.results import Face
from streamfaces.live.views import SAME_PERSON_TO_NETWORK
from streamfaces.model.matching.likeness import SAME_PERSON, linked_to
from streamfaces.model.matching.matcher import summary_of
from streamfaces.model.matching.metric import Embedded, unit
from streamfaces.model.matching.second_opinion import likeness
from streamfaces.model.network import Network

DOMINANCE = 1.5  # the main person is seen at least this many times as long as anybody else
LISTED = 6


class Sighting(NamedTuple):
    face: Face
    time: float
    across: float  # where the face's middle is, from 0 at the left edge to 1 at the right


class UnclearWho(Exception):
    """The message lists the people of a clip, in words that follow the clip's name."""


def people_among(sightings: list[Sighting], embedded: Embedded, network: Network | None) -> list[np.ndarray]:
    """The places of each person's sightings. The people come in the order in which they appear."""
    numbers = np.array([sighting.face.track or 0 for sighting in sightings])
    tracks = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    templates, _, unusualness, from_covers = zip(*(summary_of(embedded[track]) for track in tracks), strict=True)
    means = Embedded(unit(np.array(templates, np.float32)), np.array(unusualness), np.array(from_covers))
    alike = means.likeness(means) >= SAME_PERSON
    if network and not alike.all():
        typical = [
            track[(embedded.vector[track] @ mean).argmax()] for track, mean in zip(tracks, means.vector, strict=True)
        ]
        opinions = network.opinions(np.array([sightings[place].face.crop for place in typical])).astype(np.float32)
        alike |= likeness(opinions, opinions, network.calibration) >= SAME_PERSON_TO_NETWORK
    groups = {tuple(np.flatnonzero(linked_to(track, alike))) for track in range(len(tracks))}
    people = [np.sort(np.concatenate([tracks[track] for track in group])) for group in groups]
    return sorted(people, key=lambda own: (round(sightings[own[0]].time), sightings[own[0]].across, own[0]))


def chosen_among(people: list[np.ndarray], sightings: list[Sighting], pick: int | None) -> np.ndarray:
    """The picked person's sightings, or else those of whoever is clearly seen most. Raises UnclearWho."""
    if pick is not None and pick <= len(people):
        return people[pick - 1]
    most, *others = sorted(people, key=len, reverse=True)
    if pick is None and all(len(most) >= DOMINANCE * len(other) for other in others):
        return most
    longest = sorted(range(len(people)), key=lambda person: -len(people[person]))[:LISTED]
    listed = "; ".join(f"{person + 1} is {_described(people[person], sightings)}" for person in sorted(longest))
    problem = "nobody is clearly seen most" if pick is None else f"there is no person {pick}"
    raise UnclearWho(f"{problem}. Choose with --pick N (pick=N in Python): {listed}")


def _described(own: np.ndarray, sightings: list[Sighting]) -> str:
    first = sightings[own[0]]
    place = "on the left" if first.across < 0.4 else "on the right" if first.across > 0.6 else "in the middle"
    return f"first seen {place} at {first.time:.1f} s, and has {len(own) / len(sightings):.0%} of the faces"
