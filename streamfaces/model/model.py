"""Everything that a decision needs, as one immutable value."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamfaces.faces.alignment import Framing
from streamfaces.faces.extractor import FaceExtractor
from streamfaces.faces.features.base import Features
from streamfaces.model.basis import Basis, Origin
from streamfaces.model.describing import describe
from streamfaces.model.gallery import Gallery
from streamfaces.model.matching.matcher import Matcher, Ranking, Summary
from streamfaces.model.matching.method_names import DEFAULT_METHOD
from streamfaces.model.matching.methods import Method, Requirement, method_named
from streamfaces.model.matching.metric import Embedded, Metric
from streamfaces.model.matching.second_opinion import NetworkGallery
from streamfaces.model.network import Network
from streamfaces.model.projection import Samples, describe_samples, rows_of, summaries_of
from streamfaces.model.settings import Settings
from streamfaces.model.training import metric_for, training_counts
from streamfaces.subspace.linalg import in_row_order
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Progress

# A gallery of more samples than this is not projected again at every learning step.
SMALL_GALLERY = 1000
SAMPLES_PER_NEW_FACE = 4  # it waits for one new face for so many of its further samples


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings
    basis: Basis
    gallery: Gallery
    matcher: Matcher  # of `gallery`

    @classmethod
    def build(
        cls,
        settings: Settings,
        basis: Basis,
        gallery: Gallery,
        progress: Progress | None = None,
        earlier: Sequence[Model] = (),
    ) -> Model:
        """Fits the metric, and projects every enrolled person with it.

        The network is asked only about samples that none of the `earlier` models holds its opinion of.
        """

        def first_rows(person: int, count: int) -> np.ndarray:
            return rows_of(settings.features, gallery.people[person].samples[:count])

        basis = in_row_order(basis)
        with single_threaded():
            metric = metric_for(settings, basis, [len(person.samples) for person in gallery], first_rows)
            matcher = _matcher(settings, metric, basis.faces_seen, gallery, {}, earlier, progress)
        return cls(settings, basis, gallery, matcher)

    @property
    def features(self) -> Features:
        return self.settings.features.load()

    @property
    def network(self) -> Network | None:
        return _network_of(self.settings)

    @property
    def blank(self) -> bool:
        """Whether nothing in it depends on its framing yet, so that its first pictures may still choose that."""
        return not (self.gallery or self.basis.faces_seen) and self.basis.origin in (Origin.NOTHING, Origin.PACKAGE)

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
        return max(self.faces_missing_from_basis, self._requirement.faces if self._requirement else 0)

    @property
    def unready(self) -> str | None:
        """Why nobody can be named yet, and what to do about it."""
        if count := self.faces_missing_from_basis:
            return (
                f"The {self.settings.features.name} basis needs {count} more face{'s' * (count > 1)} before it can "
                f"name anyone. Enrol more{'' if self.frozen else ', let it watch'}, or run `streamfaces fit`."
            )
        if requirement := self._requirement:
            return (
                f"The {self.settings.method} method needs {requirement.what} before it can name anyone. "
                f"Enrol more, or run `streamfaces rebuild MODEL --method {DEFAULT_METHOD}`."
            )
        return None

    @cached_property
    def _requirement(self) -> Requirement | None:
        return self.method.requirement(self.matcher.counts.tolist()) if self.method.uses_gallery else None

    @property
    def faces_missing_from_basis(self) -> int:
        kind = self.settings.features.kind
        if kind.starter or not kind.needs_basis:
            return 0
        return max(self.features.least_faces - max(self.basis.faces_seen, int(self.basis.space.weight)), 0)

    def embed(self, crops: np.ndarray) -> np.ndarray:
        return self.describe(crops).vector

    def describe(self, crops: np.ndarray | Sequence[np.ndarray], rows: np.ndarray | None = None) -> Embedded:
        """`rows` are the crops' features, if they are at hand."""
        rows = self.features(np.asarray(crops)) if rows is None else rows
        return describe(self.settings, self.matcher.metric, rows, crops.__getitem__)

    def describe_samples(self, samples: Samples) -> Embedded:
        return describe_samples(self.settings, self.matcher.metric, samples)

    def ranking_of(self, crop: np.ndarray, wrong_names: float) -> Ranking:
        """The people closest to one face, by both opinions if the model has a network."""
        opinion = self.network.opinion(crop) if self.network else None
        return self.matcher.ranking(self.describe(crop[None])[0], wrong_names, opinion)

    def opinions_by_sample(self) -> dict[bytes, np.ndarray]:
        stored = self.matcher.network
        return dict(zip(self.gallery.samples(), stored.samples, strict=True)) if stored else {}

    def extractor(self, cropped: bool | None) -> FaceExtractor:
        """What finds and cuts faces as this model wants them."""
        return FaceExtractor(self.settings.detector, self.settings.framing, cropped)

    def with_framing(self, framing: Framing) -> Model:
        """For a blank model only."""
        if framing == self.settings.framing:
            return self
        return Model.build(replace(self.settings, framing=framing), self.basis, self.gallery)

    def with_gallery(self, gallery: Gallery, earlier: Sequence[Model] = ()) -> Model:
        """With other people on the same basis. Only those whose samples have changed are projected."""
        if gallery is self.gallery:
            return self
        if self.method.uses_gallery and self._training_samples(gallery) != self._training_samples(self.gallery):
            # Also so that nothing of a forgotten person stays in what was fitted.
            return Model.build(self.settings, self.basis, gallery, earlier=(self, *earlier))
        old = self.matcher
        summaries = map(Summary, old.templates, old.agreements, old.unusualness, old.from_covers, strict=True)
        known = dict(zip((person.samples for person in self.gallery), summaries, strict=True))
        with single_threaded():
            matcher = _matcher(self.settings, old.metric, old.faces_seen, gallery, known, (self, *earlier))
        return replace(self, gallery=gallery, matcher=matcher)

    def with_basis(self, basis: Basis) -> Model:
        """After learning. A large gallery keeps its metric until enough has been learned to be worth it."""
        new_faces = basis.faces_seen - self.matcher.faces_seen
        if new_faces * SAMPLES_PER_NEW_FACE < self.gallery.sample_count - SMALL_GALLERY:
            return replace(self, basis=in_row_order(basis))
        return Model.build(self.settings, basis, self.gallery, earlier=[self])

    def _training_samples(self, gallery: Gallery) -> list[tuple[bytes, ...]]:
        counts = training_counts(self.method, self.basis, [len(person.samples) for person in gallery])
        return [gallery.people[person].samples[:count] for person, count in counts.items()]


def _network_of(settings: Settings) -> Network | None:
    return Network(settings.network, settings.framing) if settings.network else None


def _matcher(
    settings: Settings,
    metric: Metric,
    faces_seen: int,
    gallery: Gallery,
    known: dict[tuple[bytes, ...], Summary],
    earlier: Sequence[Model],
    progress: Progress | None = None,
) -> Matcher:
    network, summaries, opinions = _network_of(settings), [], []
    known_opinions: dict[bytes, np.ndarray] = {}
    for model in earlier:
        known_opinions |= model.opinions_by_sample() if model.network == network else {}
    new = summaries_of([person.samples for person in gallery if person.samples not in known], settings, metric)
    for person in gallery:
        samples = person.samples
        summaries.append(known.get(samples) or next(new))
        opinions += network.opinions_of_samples(samples, known_opinions) if network else []
        if progress:
            progress(1)
    counts = {person.name: len(person.samples) for person in gallery}
    second = None
    if network and gallery:
        second = NetworkGallery(network.calibration, np.array(opinions), np.array([*counts.values()]))
    return Matcher.of(metric, settings.features.load().width, counts, summaries, faces_seen, second)
