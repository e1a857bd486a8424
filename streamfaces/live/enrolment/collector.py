"""Taking one person's good faces out of sources, and noting what was passed over."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from copy import replace
from dataclasses import dataclass, field
from itertools import chain
from numbers import Integral
from pathlib import Path

import numpy as np

from streamfaces.errors import SourceError, StreamfacesError
from streamfaces.faces.alignment import Framing, peek_ready_cut
from streamfaces.faces.extractor import NoUsableFace, subject_among
from streamfaces.faces.features.choice import NO_NETWORK
from streamfaces.live.engine import Engine, Options
from streamfaces.live.enrolment.cast import Sighting, UnclearWho, chosen_among, people_among
from streamfaces.live.enrolment.guide import Guide
from streamfaces.live.results import Result
from streamfaces.model.creation import framed_for, new_model
from streamfaces.model.gallery import Gallery
from streamfaces.model.matching.likeness import most_varied
from streamfaces.model.matching.method_names import DEFAULT_METHOD
from streamfaces.model.model import Model
from streamfaces.sources import Source
from streamfaces.sources.opening import SourceSpec
from streamfaces.sources.pictures import walk_files

SAMPLES_PER_CLIP = 16
CANDIDATES = 256  # held at a time, however long the clip
SHORTEST_CLIP = 10  # frames of one track; with none so long, the frames are separate photos
NOTEWORTHY_OTHERS = 0.25  # the share of a clip's faces that may show other people before that is pointed out

# Hears of every frame looked at. With a camera, the guide says what the person should do and how far they are.
type Report = Callable[[Result, Guide | None], object]


@dataclass
class Collection:
    crops: list[np.ndarray] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)  # the source of each crop
    passed_over: list[str] = field(default_factory=list)  # each names the source and the reason
    unclear: bool = False  # whether a clip was passed over because it shows several people

    def add(self, crops: Iterable[np.ndarray], origin: str) -> None:
        for crop in crops:
            self.crops.append(crop)
            self.origins.append(origin)


class SampleCollector:
    def __init__(
        self,
        model: Model,
        opened: Callable[[SourceSpec], AbstractContextManager[Source]],
        cropped: bool | None = None,
        report: Report | None = None,
        pick: int | None = None,
    ) -> None:
        if pick is not None and not (isinstance(pick, Integral) and pick >= 1):
            raise StreamfacesError(f"pick={pick!r} is not possible. A clip's people are counted from 1.")
        self._model, self._pick = model, pick
        self._opened, self._cropped, self._report = opened, cropped, report
        self._may_choose_framing = model.blank  # until the first face is cut
        self._engine = Engine(_reference_model(model), Options(learn=False, cropped=cropped))

    @property
    def framing(self) -> Framing:
        """How all the collected crops are cut."""
        return self._engine.model.settings.framing

    def collect(self, specs: Iterable[SourceSpec]) -> Collection:
        collection = Collection()
        for spec in chain.from_iterable(map(_files_of, specs)):
            try:
                with self._opened(spec) as source:
                    (self._take_photos if source.still else self._take_clip)(source, collection)
            except SourceError as error:
                # One bad photo must not spoil the rest, but a mistyped name or a busy camera is a wrong call.
                if isinstance(spec, int | Source) or not os.path.isfile(spec):  # noqa: PTH113
                    raise
                collection.passed_over.append(str(error))
            if len(collection.crops) > 2 * CANDIDATES:
                picks = most_varied(self._engine.model.embed(np.array(collection.crops)), CANDIDATES // 2)
                collection.crops = [collection.crops[pick] for pick in picks]
                collection.origins = [collection.origins[pick] for pick in picks]
        return collection

    def _take_photos(self, source: Source, collection: Collection) -> None:
        for result in self._results(source):
            try:
                collection.add([subject_among(result.faces, result.image.shape).crop], result.source)
            except NoUsableFace as reason:
                collection.passed_over.append(f"{result.source}: {reason}")
            if self._report:
                self._report(result, None)

    def _take_clip(self, source: Source, collection: Collection) -> None:
        frames: list[list[Sighting]] = []
        problems = Counter[str]()
        stride = 1  # doubles whenever too many faces are held
        for number, seen in enumerate(self._sightings(source, problems), 1):
            if number % stride == 0:
                frames.append(seen)
            if len(frames) > 1 and sum(map(len, frames)) > CANDIDATES:
                frames, stride = frames[::2], 2 * stride
        sightings = list(chain.from_iterable(frames))
        track_lengths = Counter(sighting.face.track for sighting in sightings)
        if self._pick is None and max(track_lengths.values(), default=0) < SHORTEST_CLIP and stride < SHORTEST_CLIP:
            sightings = [seen[0] for seen in frames if len(seen) == 1]
            collection.add((sighting.face.crop for sighting in sightings), source.name)
        elif sightings:
            self._take_one_person(sightings, source.name, collection)
        if not sightings:
            reason = problems.most_common(1)[0][0] if problems else "it has no frames"
            collection.passed_over.append(f"{source.name}: {reason}")

    def _take_one_person(self, sightings: list[Sighting], origin: str, collection: Collection) -> None:
        model, crops = self._engine.model, np.array([sighting.face.crop for sighting in sightings])
        embedded = model.describe(crops)
        people = people_among(sightings, embedded, self._model.network)
        try:
            own = chosen_among(people, sightings, self._pick)
        except UnclearWho as listing:
            collection.passed_over.append(f"{origin}: {listing}")
            collection.unclear = True
            return
        collection.add(crops[own][most_varied(embedded.vector[own], SAMPLES_PER_CLIP)], origin)
        if self._pick is None and (others := 1 - len(own) / len(sightings)) > NOTEWORTHY_OTHERS:
            collection.passed_over.append(f"{origin}: about {others:.0%} of its faces seem to show someone else")

    def _sightings(self, source: Source, problems: Counter[str]) -> Iterator[list[Sighting]]:
        """Each frame's good subject, or all its good faces if it has no subject. Problems are counted in `problems`."""
        guide = Guide() if source.live else None
        for result in self._results(source):
            problem, faces = None, [face for face in result.faces if not face.flaw]
            try:
                subject = subject_among(result.faces, result.image.shape)
                faces = faces if self._pick else [subject]
            except NoUsableFace as reason:
                problem = str(reason)
                problems[problem] += 1
                faces = faces if self._pick or (len(faces) > 1 and not guide) else []
            if faces:
                width = result.image.shape[1]
                yield [Sighting(face, result.time, (face.box[0] + face.box[2] / 2) / width) for face in faces]
            if guide:
                guide.observe(result.time, problem)
            if self._report:
                self._report(result, guide)
            if guide and guide.finished:
                return

    def _results(self, source: Source) -> Iterator[Result]:
        frames = iter(source)
        if self._may_choose_framing:
            ready_cut, frames = peek_ready_cut(frames, lambda frame: frame.image, self._cropped)
            self._model = framed_for(self._model, ready_cut)
            if self._model.settings.framing != self.framing:
                self._engine.install(_reference_model(self._model))
        for number, frame in enumerate(frames):
            result = self._engine.step(frame if number else replace(frame, gap=True))
            if result.faces:
                self._may_choose_framing = False
            yield result


def _reference_model(model: Model) -> Model:
    """What tells the people of a clip apart. The model's own basis may know too little, or its features be slow."""
    if model.basis.knows_people and model.settings.method == DEFAULT_METHOD:
        return model.with_gallery(Gallery())
    return new_model(detector=model.settings.detector, network=NO_NETWORK).with_framing(model.settings.framing)


def _files_of(spec: SourceSpec) -> Iterator[SourceSpec]:
    """A person's folder may hold clips beside the photos."""
    if isinstance(spec, int | Source) or not os.path.isdir(spec):  # noqa: PTH112 - Path raises on a long URL
        return iter([spec])
    return walk_files(Path(spec))
