"""The embeddings that a history keeps, and how alike two must be to show one person.

A model's own metric changes at every learning step, so the history cannot use it. It goes by the model's network or,
where there is none, by the eigenfaces of the packaged starter. Its crops are always aligned to the template.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache

import numpy as np

from streamfaces.faces.alignment import Framing, unframed
from streamfaces.faces.features.choice import DEFAULT_FEATURES, FeatureChoice
from streamfaces.live.views import SAME_PERSON_TO_NETWORK, View, views_of
from streamfaces.model.creation import new_model
from streamfaces.model.gallery import Person
from streamfaces.model.matching.calibration import STARTER
from streamfaces.model.matching.likeness import surely_one_person
from streamfaces.model.matching.metric import Embedded, unit
from streamfaces.model.matching.second_opinion import embedding_in, likeness
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES, deviations_for
from streamfaces.model.model import Model
from streamfaces.model.network import Network
from streamfaces.model.settings import Settings
from streamfaces.model.starter import packaged_importance, packaged_starter

STRANGERS_IN_A_STUDIO = 0.1  # their mean likeness under the starter's eigenfaces


class Describer(ABC):
    """An embedding is one float32 row, and stands for all the views of a visit or all the samples of a person."""

    kind: str  # embeddings of two kinds cannot be compared
    _sure: float
    _strangers: tuple[float, float]  # the mean and deviation of their likeness

    @abstractmethod
    def embedding(self, views: Sequence[View]) -> np.ndarray: ...

    @abstractmethod
    def of_people(self, people: Sequence[Person], model: Model) -> list[np.ndarray]: ...

    @abstractmethod
    def likeness(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        """Of each of these embeddings to each of those."""

    @abstractmethod
    def direction(self, embedding: np.ndarray) -> np.ndarray:
        """The part whose cosine is nearly the likeness."""

    def same_person(self, visits: int) -> float:
        """The likeness from which two are one person. Among more visits, chance brings strangers closer."""
        mean, deviation = self._strangers
        return max(self._sure, mean + deviation * deviations_for(DEFAULT_WRONG_NAMES, visits))


class NetworkDescriber(Describer):
    def __init__(self, choice: FeatureChoice) -> None:
        self._network = Network(choice, None)
        self.kind = f"{choice.sha256 or choice.name} {choice.scaling or 'default'} {_starter_digest()}"
        calibration = self._network.calibration
        self._sure, self._strangers = SAME_PERSON_TO_NETWORK, (calibration.mean, calibration.deviation)

    def embedding(self, views: Sequence[View]) -> np.ndarray:
        mean = np.mean([view.opinion(self._network) for view in views], axis=0)
        mean[: len(embedding_in(mean))] = unit(embedding_in(mean))  # or a hand in one view would weaken the others
        return mean

    def likeness(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        return likeness(these, those, self._network.calibration)

    def direction(self, embedding: np.ndarray) -> np.ndarray:
        return embedding_in(embedding)

    def of_people(self, people: Sequence[Person], model: Model) -> list[np.ndarray]:
        """Plain means, as the engine has them: at unit length, many samples would draw look-alikes closer."""
        stored = model.opinions_by_sample() if model.network == self._network else {}

        def opinion(sample: bytes) -> np.ndarray:
            if sample in stored:
                return stored[sample]
            return in_template(views_of([sample]), model.settings.framing)[0].opinion(self._network)

        return [np.mean([opinion(sample) for sample in person.samples], 0, np.float32) for person in people]


class EigenfaceDescriber(Describer):
    """An embedding is the unit vector, followed by the unusualness."""

    def __init__(self) -> None:
        self._starter = new_model(detector="cascade", network="none")
        self.kind = f"eigenfaces {_starter_digest()}"
        self._sure = surely_one_person(self._starter.matcher.metric)
        self._strangers = STRANGERS_IN_A_STUDIO, STARTER.room_spread

    def embedding(self, views: Sequence[View]) -> np.ndarray:
        faces = self._starter.describe(np.array([view.crop for view in views]))
        return np.append(unit(faces.vector.mean(axis=0)), faces.unusualness.mean())

    def of_people(self, people: Sequence[Person], model: Model) -> list[np.ndarray]:
        return [self.embedding(in_template(views_of(person.samples), model.settings.framing)) for person in people]

    def likeness(self, these: np.ndarray, those: np.ndarray) -> np.ndarray:
        ours, theirs = (Embedded.without_covers(rows[:, :-1], rows[:, -1]) for rows in (these, those))
        return ours.likeness(theirs)

    def direction(self, embedding: np.ndarray) -> np.ndarray:
        return embedding[..., :-1]


def describer_for(settings: Settings) -> Describer:
    features_are_a_network = not settings.features.kind.needs_basis
    return _describer(settings.network or (settings.features if features_are_a_network else None))


def in_template(views: Sequence[View], framing: Framing) -> Sequence[View]:
    """Views that were cut under a model's framing, as the history keeps them."""
    return views if framing is None else [View(unframed(view.crop, framing), view.box, view.time) for view in views]


def packed(embedding: np.ndarray) -> bytes:
    return embedding.astype("<f2").tobytes()


def unpacked(embeddings: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(embeddings), "<f2").reshape(len(embeddings), -1).astype(np.float32)


@cache
def _describer(network: FeatureChoice | None) -> Describer:
    return NetworkDescriber(network) if network else EigenfaceDescriber()


@cache
def _starter_digest() -> str:
    """Both kinds of embedding depend on the packaged starter, which a later release may change."""
    numbers = packaged_starter(DEFAULT_FEATURES).bare_variances.tobytes() + packaged_importance().tobytes()
    return hashlib.sha256(numbers).hexdigest()[:8]
