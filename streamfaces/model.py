"""Everything that a decision needs, as one immutable value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from streamfaces.basis import Basis
from streamfaces.detection.cutting import Framing
from streamfaces.features import FeatureChoice, Features
from streamfaces.gallery import Gallery, decode_crops
from streamfaces.matching.matcher import Matcher, summary_of
from streamfaces.matching.method_names import DEFAULT_METHOD
from streamfaces.matching.methods import Method, Need, Training, method_named
from streamfaces.matching.metric import Metric, fit_metric, separations_of
from streamfaces.matching.variants import embedding_width
from streamfaces.threads import single_threaded

# A gallery of more samples waits for one new face per four samples before it is projected again.
SMALL_GALLERY = 1000
CACHED_PEOPLE = 128
# The starter knows whole faces. Cut tighter, strangers look this much more alike to it.
TIGHT_FRAMING_NOISE = 2.5
TRAINING_ROWS = 1024  # the most that a method is fitted from

type Progress = Callable[[int], object]  # called with the number of things just done


@dataclass(frozen=True)
class Settings:
    features: FeatureChoice
    detector: str
    components: int
    ica: int  # independent components; 0 leaves the stage out
    method: str = DEFAULT_METHOD
    framing: Framing = None


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    basis: Basis
    gallery: Gallery
    matcher: Matcher  # of `gallery`

    @classmethod
    def build(cls, settings: Settings, basis: Basis, gallery: Gallery, progress: Progress | None = None) -> Model:
        with single_threaded():
            metric = _metric(settings, basis, gallery)
            if settings.framing is not None and len(basis.between):
                metric = replace(metric, noise=metric.noise * TIGHT_FRAMING_NOISE)
            return cls(settings, basis, gallery, _matcher(settings, metric, basis.faces_seen, gallery, {}, progress))

    @property
    def features(self) -> Features:
        return self.settings.features.load()

    @property
    def blank(self) -> bool:
        return not (self.gallery or self.basis.faces_seen or self.basis.lineage)

    @property
    def method(self) -> Method:
        return method_named(self.settings.method)

    @property
    def frozen(self) -> bool:
        """Whether the method is fitted offline, so that watching must not learn."""
        return self.method.frozen

    @property
    def faces_needed(self) -> int:
        """How many more faces the basis must see, or the method must have enrolled, before anyone can be named."""
        return max(self._basis_need, self._method_need.faces if self._method_need else 0)

    @property
    def unready(self) -> str | None:
        """Why nobody can be named yet, and what to do about it."""
        if count := self._basis_need:
            return (
                f"The {self.settings.features.name} basis needs {count} more face{'s' * (count > 1)} before it can "
                f"name anyone. Enrol more{'' if self.frozen else ', let it watch'}, or run `streamfaces fit`."
            )
        if need := self._method_need:
            return (
                f"The {self.settings.method} method needs {need.what} before it can name anyone. "
                f"Enrol more, or run `streamfaces rebuild MODEL --method {DEFAULT_METHOD}`."
            )
        return None

    @cached_property
    def _method_need(self) -> Need | None:
        return self.method.need(self.matcher.counts.tolist()) if self.method.uses_gallery else None

    @property
    def _basis_need(self) -> int:
        if self.settings.features.neural:
            return 0
        return max(self.features.least_faces - max(self.basis.faces_seen, int(self.basis.space.weight)), 0)

    def embed(self, crops: np.ndarray) -> np.ndarray:
        return self.matcher.metric.embed(self.features(crops))

    def with_gallery(self, gallery: Gallery, progress: Progress | None = None) -> Model:
        if gallery is self.gallery:
            return self
        if self.method.uses_gallery and _training_samples(gallery) != _training_samples(self.gallery):
            # Also so that nothing of a forgotten person stays in what was fitted.
            return Model.build(self.settings, self.basis, gallery, progress)
        old = self.matcher
        known = {person.samples: (old.templates[i], old.agreements[i]) for i, person in enumerate(self.gallery)}
        with single_threaded():
            matcher = _matcher(self.settings, old.metric, old.faces_seen, gallery, known, progress)
        return replace(self, gallery=gallery, matcher=matcher)

    def with_basis(self, basis: Basis) -> Model:
        """After learning. A large gallery keeps its metric until enough has been learned to be worth it."""
        if 4 * (basis.faces_seen - self.matcher.faces_seen) < self.gallery.sample_count - SMALL_GALLERY:
            return replace(self, basis=basis)
        return Model.build(self.settings, basis, self.gallery)

    def merged(self, base: Gallery, changed: Model) -> Model:
        """This model and one changed beside it: the gallery edits of both, on the basis that knows more."""
        ahead = max(changed, self, key=lambda model: (model.basis.lineage, model.basis.faces_seen))
        return ahead.with_gallery(self.gallery.merged(base, changed.gallery))


@lru_cache(maxsize=CACHED_PEOPLE)
def rows_of(features: FeatureChoice, samples: tuple[bytes, ...]) -> np.ndarray:
    return features.load()(decode_crops(samples))


def _metric(settings: Settings, basis: Basis, gallery: Gallery) -> Metric:
    features = settings.features.load()
    untaught = settings.features.neural and basis.space.weight < features.least_faces
    method = method_named(settings.method)
    if untaught and not method.uses_gallery:
        return Metric.plain(features.width)
    if settings.method != DEFAULT_METHOD:
        people = [rows_of(settings.features, samples) for samples in _training_samples(gallery) if method.uses_gallery]
        labels = np.repeat(np.arange(len(people)), [len(rows) for rows in people]).astype(np.intp)
        rows = np.concatenate([np.zeros((0, features.width), np.float32), *people])
        training = Training(basis, settings.components, rows, labels)
        return method.network_metric(training) if untaught else method.metric(training)
    varied = islice((person for person in gallery if len(person.samples) > 1), CACHED_PEOPLE)
    people = [] if len(basis.between) else [rows_of(settings.features, person.samples) for person in varied]
    separations = separations_of(basis, people) if len(basis.unmixing) else None
    return fit_metric(basis, settings.components, separations, people)


def _training_samples(gallery: Gallery) -> list[tuple[bytes, ...]]:
    """Those of the first people who have several, so that enrolling into a large gallery refits nothing."""
    people = sorted(gallery, key=lambda person: len(person.samples) < 2)[:CACHED_PEOPLE]
    return [person.samples[: TRAINING_ROWS // len(people)] for person in people]


def _matcher(
    settings: Settings,
    metric: Metric,
    faces_seen: int,
    gallery: Gallery,
    known: dict[tuple[bytes, ...], tuple[np.ndarray, float]],
    progress: Progress | None,
) -> Matcher:
    templates = np.empty((len(gallery), embedding_width(metric, settings.features.load().width)), np.int8)
    agreements = np.empty(len(gallery), np.float32)
    for index, person in enumerate(gallery):
        summary = known.get(person.samples) or summary_of(metric.embed(rows_of(settings.features, person.samples)))
        templates[index], agreements[index] = summary
        if progress:
            progress(1)
    counts = np.array([len(person.samples) for person in gallery], np.int32)
    names = tuple(person.name for person in gallery)
    return Matcher(metric, names, templates, agreements, counts, faces_seen).warmed()
