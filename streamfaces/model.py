"""Everything that a decision needs, as one immutable value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np

from streamfaces.basis import Basis
from streamfaces.detection.cutting import Framing
from streamfaces.features import FeatureChoice, Features
from streamfaces.gallery import Gallery, decode_crops
from streamfaces.matching.matcher import Matcher, summary_of
from streamfaces.matching.metric import Metric, fit_metric, separations_of
from streamfaces.threads import single_threaded

# A gallery of more samples waits for one new face per four samples before it is projected again.
SMALL_GALLERY = 1000
CACHED_PEOPLE = 128

Progress = Callable[[int], object]  # called with the number of things just done


@dataclass(frozen=True)
class Settings:
    features: FeatureChoice
    detector: str
    components: int
    ica: int  # independent components; 0 leaves the stage out
    method: str = "ica"
    framing: Framing = None


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    basis: Basis
    gallery: Gallery
    matcher: Matcher  # of `gallery`

    @classmethod
    def build(cls, settings: Settings, basis: Basis, gallery: Gallery, progress: Progress | None = None) -> "Model":
        with single_threaded():
            metric = _metric(settings, basis, gallery)
            return cls(settings, basis, gallery, _matcher(settings, metric, basis.faces_seen, gallery, {}, progress))

    @property
    def features(self) -> Features:
        return self.settings.features.load()

    @property
    def blank(self) -> bool:
        return not (self.gallery or self.basis.faces_seen or self.basis.lineage)

    @property
    def faces_needed(self) -> int:
        """How many more faces the basis must see before anyone can be named."""
        if self.settings.features.neural:
            return 0
        return max(self.features.least_faces - max(self.basis.faces_seen, int(self.basis.space.weight)), 0)

    def embed(self, crops: np.ndarray) -> np.ndarray:
        return self.matcher.metric.embed(self.features(crops))

    def with_gallery(self, gallery: Gallery, progress: Progress | None = None) -> "Model":
        if gallery is self.gallery:
            return self
        old = self.matcher
        known = {person.samples: (old.templates[i], old.agreements[i]) for i, person in enumerate(self.gallery)}
        with single_threaded():
            matcher = _matcher(self.settings, old.metric, old.faces_seen, gallery, known, progress)
        return replace(self, gallery=gallery, matcher=matcher)

    def with_basis(self, basis: Basis) -> "Model":
        """After learning. A large gallery keeps its metric until enough has been learned to be worth it."""
        if 4 * (basis.faces_seen - self.matcher.faces_seen) < self.gallery.sample_count - SMALL_GALLERY:
            return replace(self, basis=basis)
        return Model.build(self.settings, basis, self.gallery)

    def merged(self, base: Gallery, changed: "Model") -> "Model":
        """This model and one changed beside it: the gallery edits of both, on the basis that knows more."""
        ahead = max(changed, self, key=lambda model: (model.basis.lineage, model.basis.faces_seen))
        return ahead.with_gallery(self.gallery.merged(base, changed.gallery))


@lru_cache(maxsize=CACHED_PEOPLE)
def rows_of(features: FeatureChoice, samples: tuple[bytes, ...]) -> np.ndarray:
    return features.load()(decode_crops(samples))


def _metric(settings: Settings, basis: Basis, gallery: Gallery) -> Metric:
    features = settings.features.load()
    if settings.features.neural and basis.space.weight < features.least_faces:
        return Metric.plain(features.width)
    separations = None
    if len(basis.unmixing):
        varied = islice((person for person in gallery if len(person.samples) > 1), CACHED_PEOPLE)
        separations = separations_of(basis, [rows_of(settings.features, person.samples) for person in varied])
    return fit_metric(basis, settings.components, separations)


def _matcher(
    settings: Settings,
    metric: Metric,
    faces_seen: int,
    gallery: Gallery,
    known: dict[tuple[bytes, ...], tuple[np.ndarray, float]],
    progress: Progress | None,
) -> Matcher:
    templates = np.empty((len(gallery), len(metric.mean)), np.int8)
    agreements = np.empty(len(gallery), np.float32)
    for index, person in enumerate(gallery):
        summary = known.get(person.samples) or summary_of(metric.embed(rows_of(settings.features, person.samples)))
        templates[index], agreements[index] = summary
        if progress:
            progress(1)
    counts = np.array([len(person.samples) for person in gallery], np.int32)
    names = tuple(person.name for person in gallery)
    return Matcher(metric, names, templates, agreements, counts, faces_seen).warmed()
