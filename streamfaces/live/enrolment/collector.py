"""Taking one person's good faces out of sources, and noting what was passed over."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from copy import replace
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from streamfaces.errors import SourceError
from streamfaces.faces.alignment import Framing, peek_ready_cut
from streamfaces.faces.extractor import NoUsableFace, subject_among
from streamfaces.live.engine import Engine, Options
from streamfaces.live.enrolment.guide import Guide
from streamfaces.live.results import Face, Result
from streamfaces.model.creation import framed_for, new_model
from streamfaces.model.gallery import Gallery
from streamfaces.model.matching.likeness import most_varied, same_person_as
from streamfaces.model.matching.method_names import DEFAULT_METHOD
from streamfaces.model.matching.metric import unit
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
    ) -> None:
        self._model = model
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
        faces: list[Face] = []
        problems = Counter[str]()
        stride = 1  # doubles whenever too many faces are held
        for number, face in enumerate(self._subjects(source, problems), 1):
            if number % stride == 0:
                faces.append(face)
            if len(faces) > CANDIDATES:
                faces, stride = faces[::2], 2 * stride
        if not faces:
            reason = problems.most_common(1)[0][0] if problems else "it has no frames"
            collection.passed_over.append(f"{source.name}: {reason}")
            return
        crops, others = self._of_main_person(faces)
        collection.add(crops, source.name)
        if others > NOTEWORTHY_OTHERS * len(faces):
            collection.passed_over.append(f"{source.name}: about {others * stride} frames seem to show someone else")

    def _subjects(self, source: Source, problems: Counter[str]) -> Iterator[Face]:
        """The subject of each frame that has a good one. Why the others have none is counted in `problems`."""
        guide = Guide() if source.live else None
        for result in self._results(source):
            problem = None
            try:
                yield subject_among(result.faces, result.image.shape)
            except NoUsableFace as reason:
                problem = str(reason)
                problems[problem] += 1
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

    def _of_main_person(self, faces: list[Face]) -> tuple[np.ndarray, int]:
        """Varied crops of whoever is seen most, and how many of the faces are of other people."""
        crops = np.array([face.crop for face in faces])
        _, tracks, lengths = np.unique([face.track or 0 for face in faces], return_inverse=True, return_counts=True)
        if lengths.max() < SHORTEST_CLIP:
            return crops, 0
        model = self._engine.model
        embeddings = model.embed(crops)
        means = unit(np.array([embeddings[tracks == track].mean(axis=0) for track in range(len(lengths))]))
        same = same_person_as(int(lengths.argmax()), means, model.matcher.metric)[tracks]
        return crops[same][most_varied(embeddings[same], SAMPLES_PER_CLIP)], int((~same).sum())


def _reference_model(model: Model) -> Model:
    """What tells the people of a clip apart. The model's own basis may know too little, or its features be slow."""
    if model.basis.knows_people and model.settings.method == DEFAULT_METHOD:
        return model.with_gallery(Gallery())
    return new_model(detector=model.settings.detector).with_framing(model.settings.framing)


def _files_of(spec: SourceSpec) -> Iterator[SourceSpec]:
    """A person's folder may hold clips beside the photos."""
    if isinstance(spec, int | Source) or not os.path.isdir(spec):  # noqa: PTH112 - Path raises on a long URL
        return iter([spec])
    return walk_files(Path(spec))
