"""A set of photos put through the product once, so that many galleries can be tried on it."""

from collections.abc import Iterator
from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks.protocols import Photo
from streamfaces import Recognizer
from streamfaces.faces.extractor import NoUsableFace, subject_among
from streamfaces.model.gallery import Gallery
from streamfaces.model.matching.calibration import NetworkCalibration
from streamfaces.model.matching.matcher import Matcher
from streamfaces.model.matching.metric import Embedded
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model.model import Model

GALLERY_SIZES = (1, 2, 4, 10)
# `benchmarks.calibration` fits this as it does the product's numbers, so that the two compare fairly.
SFACE_ALONE = NetworkCalibration(mean=0.229, deviation=0.06, same_setting=0.356, eigenface_share=0, same_lens=10)


@dataclass(frozen=True)
class Trial:
    model: Model  # with everyone enrolled
    people: np.ndarray  # for each photo
    roles: np.ndarray
    crops: np.ndarray  # black where no face was found
    found: np.ndarray
    good: np.ndarray  # passed the quality gate
    rows: np.ndarray
    opinions: np.ndarray | None  # the network's
    uses_eigenfaces: bool = True

    @classmethod
    def of(cls, model: Model, photos: list[Photo]) -> Trial:
        recognizer, enrolled = Recognizer(model), {}
        for photo in photos:
            if photo.role == "enrol":
                enrolled.setdefault(photo.person, []).append(photo.image)
        recognizer.enroll_many(enrolled)
        model = recognizer.model
        finder = Recognizer(model.with_gallery(Gallery()))
        faces = [_subject(result) for result in finder.identify(photo.image for photo in photos)]
        crops = np.array([face.crop if face else np.zeros((112, 112, 3), np.uint8) for face in faces])
        people, roles = np.array([[photo.person, photo.role] for photo in photos]).T
        found, good = np.array([[face is not None, face is not None and not face.flaw] for face in faces]).T
        opinions = model.network.opinions(crops).astype(np.float32) if model.network else None
        return cls(model, people, roles, crops, found, good, model.features(crops), opinions)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(self.people[self.roles == "enrol"].tolist()))

    @cached_property
    def faces(self) -> Embedded:
        return self.model.describe(self.crops, self.rows)

    def under(self, model: Model) -> Trial:
        """The same people and photos under another model's basis."""
        return replace(self, model=Model.build(model.settings, model.basis, self.model.gallery, earlier=[self.model]))

    def only(self, names: list[str]) -> Trial:
        keep = np.isin(self.people, names)
        arrays = (self.people, self.roles, self.crops, self.found, self.good, self.rows)
        opinions = None if self.opinions is None else self.opinions[keep]
        return Trial(self._with_gallery(names), *(array[keep] for array in arrays), opinions)

    def from_one_photo(self) -> Trial:
        people = tuple(replace(person, samples=person.samples[:1]) for person in self.model.gallery)
        return replace(self, model=self.model.with_gallery(Gallery(people)))

    def eigenfaces_alone(self) -> Trial:
        return replace(self, opinions=None)

    def network_alone(self) -> Trial:
        return replace(self, uses_eigenfaces=False)

    def rank_one(self) -> float:
        ((right, _),) = self._outcomes(len(self.names), with_strangers=False)
        return 100 * float(np.mean(right[:, 0] > -np.inf))

    def true_pairs(self) -> float:
        """The share of probes whose own person scores above all but one in a thousand of the pairs of strangers."""
        matcher, probes = self.model.matcher, self.roles == "probe"
        scores = matcher.scores(self.faces, self.opinions).joint
        scores = np.where(self.found[:, None], scores, -1)[probes]
        own = self.people[probes, None] == np.array(matcher.names)
        return 100 * float(np.mean(scores[own] > np.quantile(scores[~own], 0.999)))

    def dir_at_one_percent(self, size: int = 10) -> float:
        right, strangers = (np.concatenate(part) for part in zip(*self._outcomes(size), strict=True))
        return 100 * float(np.mean(right[:, 0] > np.quantile(strangers[:, 0], 0.99, method="higher")))

    def at_defaults(self, sizes: tuple[int, ...] = GALLERY_SIZES) -> tuple[float, float]:
        """Right names and strangers named in percent, as the mean over the sizes of gallery that leave strangers."""
        rates = []
        for size in (size for size in sizes if size < len(self.names)):
            outcomes = zip(*self._outcomes(size), strict=True)
            rates.append([100 * np.concatenate(part)[:, 1].mean() for part in outcomes])
        return tuple(np.mean(rates, axis=0).tolist())

    def _with_gallery(self, names: list[str]) -> Model:
        return self.model.with_gallery(Gallery(tuple(filter(None, map(self.model.gallery.find, names)))))

    def _matcher(self, names: list[str]) -> Matcher:
        matcher = self._with_gallery(names).matcher
        if self.uses_eigenfaces or not matcher.network:
            return matcher
        return replace(matcher, network=replace(matcher.network, calibration=SFACE_ALONE))

    def _outcomes(self, size: int, with_strangers: bool = True) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each gallery, rows of (score, named) for its probes and its strangers. A miss scores -inf."""
        faces, names = self.faces, self.names
        for first in range(0, len(names) - size + 1, size):
            inside = np.isin(self.people, names[first : first + size])
            matcher = self._matcher(names[first : first + size])
            scores = matcher.scores(faces, self.opinions)
            thresholds = matcher.thresholds(DEFAULT_WRONG_NAMES, joint=self.opinions is not None)
            nobody = np.full((len(self.rows), 1), -np.inf)  # for a gallery in which nobody could be enrolled
            best = np.hstack([scores.closeness(thresholds), nobody]).argmax(axis=1)
            score = np.where(self.found, np.hstack([scores.joint, nobody])[np.arange(len(best)), best], -np.inf)
            right = np.array([*matcher.names, ""])[best] == self.people
            named = self.good & (score >= np.append(thresholds, np.inf)[best])
            strangers = self.roles == "stranger" if "stranger" in self.roles else ~inside & with_strangers
            probes = np.column_stack([np.where(right, score, -np.inf), named & right])
            yield probes[inside & (self.roles == "probe")], np.column_stack([score, named])[strangers]


def _subject(result):
    """The face that the photo is of, also if it is poor or has company."""
    with suppress(NoUsableFace):
        return subject_among(result.faces, result.image.shape)
    middle = np.array(result.image.shape[1::-1]) / 2
    return min(result.faces, key=lambda f: np.abs(f.box[:2] + np.array(f.box[2:]) / 2 - middle).sum(), default=None)
