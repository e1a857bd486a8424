"""Each choice of features and method, tried as a user would: enrol some faces in a new model, and show it others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from copy import replace
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from streamfaces.evaluation.faces import Cut, LabelledFaces
from streamfaces.evaluation.splits import Fold
from streamfaces.faces.crops import decode_crops
from streamfaces.model.edits import with_edited_gallery
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model.model import Model
from streamfaces.model.network import Network
from streamfaces.system.pool import on_threads

# The network's opinion of each face takes most of the time, so of a large set only a part is used.
MOST_PEOPLE = 100
FACES, FEWEST_EACH = 600, 5  # enrolled, and as many tested


@dataclass(frozen=True, eq=False)
class Decisions:
    """What one model said. A margin is by how much the best score passes its threshold: from 0, a name is given."""

    margins: np.ndarray  # of the enrolled people's test faces
    right: np.ndarray  # for each of those, whether the closest person is the right one
    stranger_margins: np.ndarray | None  # None if half of the people are too few for the method


class _Round(NamedTuple):
    model: Model  # with some people enrolled, under the default method
    asked: np.ndarray  # faces


def limited(fold: Fold, labels: np.ndarray) -> Fold:
    """The part of a fold that the models are tried on."""
    people = np.unique(labels[fold.test])[:MOST_PEOPLE]
    each = max(FACES // max(len(people), 1), FEWEST_EACH)

    def part_of(faces: np.ndarray) -> np.ndarray:
        owns = [faces[labels[faces] == person] for person in people]
        return np.concatenate([faces[:0], *(own[:: -(-len(own) // each)] for own in owns)])

    return Fold(part_of(fold.train), part_of(fold.test))


class ModelTrials:
    """Everybody is enrolled and shown their other faces. Then each half is enrolled, with the other as strangers."""

    def __init__(self, faces: LabelledFaces, fold: Fold, threads: int) -> None:
        self._faces, self._fold, self._threads = faces, fold, threads
        self._used = np.concatenate([fold.train, fold.test])
        self._opinions: dict[Network, dict[bytes, np.ndarray]] = {}
        self._earlier: list[Model] = []

    def run(self, cut: Cut, methods: Sequence[str]) -> Iterator[Decisions | str]:
        """For each method what its model said, or why that can name nobody."""
        labels, groups, fold = self._faces.labels, self._faces.groups, self._fold
        rounds = [_Round(self._enrolling(cut, fold.train), fold.test)]
        people = np.unique(labels[fold.test])
        for half in (people[::2], people[1::2]) if len(people) > 1 else ():
            enrolled = fold.train[np.isin(labels[fold.train], half)]
            is_stranger = ~np.isin(labels[self._used], half) & ~np.isin(groups[self._used], groups[enrolled])
            rounds.append(_Round(self._enrolling(cut, enrolled), self._used[is_stranger]))
        ask = self._asker(cut, rounds[0].model)
        tasks = [partial(self._tried, method, rounds, ask) for method in methods]
        with closing(on_threads(tasks, self._threads)) as outcomes:
            yield from outcomes

    def _enrolling(self, cut: Cut, faces: np.ndarray) -> Model:
        """As `enroll` does, it passes over poor faces."""
        labels = self._faces.labels
        people = (Person(str(labels[face]), (cut.samples[face],)) for face in faces if not cut.poor[face])
        model = with_edited_gallery(cut.model, Gallery().with_samples(people), self._earlier)
        if model.network and model.network not in self._opinions:
            self._opinions[model.network] = model.opinions_by_sample()
            self._earlier.append(model)
        return model

    def _asker(self, cut: Cut, enrolled: Model) -> Callable[[Model, int], tuple[str, float]]:
        """Gives a face's closest person and margin. What does not depend on the method is worked out once."""
        good = [face for face in self._used.tolist() if not cut.poor[face]]
        crops = {face: decode_crops([cut.samples[face]]) for face in good}
        rows = {face: enrolled.features(crop) for face, crop in crops.items()}
        opinions = {}
        if network := enrolled.network:
            known = self._opinions[network]
            for face in good:
                (known[cut.samples[face]],) = network.opinions_of_samples([cut.samples[face]], known)
                opinions[face] = known[cut.samples[face]].astype(np.float32)

        def ask(model: Model, face: int) -> tuple[str, float]:
            if face not in rows or not model.gallery:
                return "", -np.inf
            embedded = model.describe(crops[face], rows[face])[0]
            best = model.matcher.ranking(embedded, DEFAULT_WRONG_NAMES, opinions.get(face)).closest[0]
            return best.name, best.score - best.threshold

        return ask

    def _tried(
        self, method: str, rounds: Sequence[_Round], ask: Callable[[Model, int], tuple[str, float]]
    ) -> Decisions | str:
        everybody, *halves = (_with_method(each.model, method) for each in rounds)
        if everybody.unready:
            return everybody.unready.partition(". ")[0] + "."
        names, margins = zip(*(ask(everybody, face) for face in rounds[0].asked), strict=True)
        right = np.array(names) == self._faces.labels[rounds[0].asked].astype(str)
        strangers = None
        if halves and not any(model.unready for model in halves):
            pairs = zip(halves, rounds[1:], strict=True)
            strangers = np.array([ask(model, face)[1] for model, each in pairs for face in each.asked])
        return Decisions(np.array(margins), right, strangers if strangers is not None and len(strangers) else None)


def _with_method(model: Model, method: str) -> Model:
    if method == model.settings.method:
        return model
    return Model.build(replace(model.settings, method=method), model.basis, model.gallery, earlier=[model])
