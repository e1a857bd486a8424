"""Taking one person's good faces out of sources, and noting what was passed over."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from streamfaces.creation import framed_for, new_model
from streamfaces.detection.cutting import is_cropped
from streamfaces.engine.core import Engine, Options
from streamfaces.enrolment.guide import Guide
from streamfaces.errors import SourceError
from streamfaces.gallery import Gallery, most_varied
from streamfaces.matching.method_names import DEFAULT_METHOD
from streamfaces.matching.metric import unit
from streamfaces.model import Model
from streamfaces.results import Face, Result
from streamfaces.sources import Source, open_source
from streamfaces.sources.pictures import walk_files

type SourceLike = int | str | os.PathLike[str] | Source

DOMINANCE = 2.0
SAMPLES_PER_CLIP = 16
CANDIDATES = 256  # held at a time, however long the clip
SHORTEST_CLIP = 10  # frames of one track; with none so long, the frames are separate photos
SAME_PERSON = 0.35  # cosine between the mean faces of two tracks in a clip


@dataclass
class Harvest:
    crops: list[np.ndarray] = field(default_factory=list)
    origins: list[str] = field(default_factory=list)  # the source of each crop
    passed_over: list[str] = field(default_factory=list)  # each names the source and the reason


class Harvester:
    """`report` hears of every frame looked at, with what a person at the camera should do and how far they are."""

    def __init__(
        self,
        model: Model,
        cropped: bool | None,
        follow_links: bool,
        report: Callable[[Result, Guide | None], object] | None = None,
    ) -> None:
        self.model = model  # a blank one takes its framing from the first ready-cut pictures
        self._engine = Engine(_judge_for(model), Options(learn=False, cropped=cropped))
        self._cropped, self._follow_links, self._report = cropped, follow_links, report

    def harvest(self, specs: Sequence[SourceLike]) -> Harvest:
        harvest = Harvest()
        for spec in chain.from_iterable(map(_files_of, specs)):
            try:
                source = open_source(spec, follow_links=self._follow_links, reconnect=False)
                try:
                    self._take(source, harvest)
                finally:
                    if source is not spec:
                        source.close()
            except SourceError as error:
                # One bad photo must not spoil the rest, but a mistyped name or a busy camera is a wrong call.
                if isinstance(spec, int | Source) or not os.path.isfile(spec):  # noqa: PTH113
                    raise
                harvest.passed_over.append(str(error))
            if len(harvest.crops) > 2 * CANDIDATES:
                picks = most_varied(self._engine.model.embed(np.array(harvest.crops)), CANDIDATES // 2)
                harvest.crops = [harvest.crops[pick] for pick in picks]
                harvest.origins = [harvest.origins[pick] for pick in picks]
        return harvest

    def _take(self, source: Source, harvest: Harvest) -> None:
        guide = Guide() if source.live else None
        sightings: list[Face] = []
        reasons, stride, good = Counter[str](), 1, 0
        for result in self._results(source):
            face = dominant_face(result)
            if isinstance(face, str) and source.still:
                harvest.passed_over.append(f"{result.source}: {face}")
            elif isinstance(face, str):
                reasons[face] += 1
            elif source.still:
                harvest.crops.append(face.crop)
                harvest.origins.append(result.source)
            elif (good := good + 1) % stride == 0:
                sightings.append(face)
                if len(sightings) > CANDIDATES:
                    sightings, stride = sightings[::2], 2 * stride
            if guide:
                guide.observe(result.time, face if isinstance(face, str) else None)
            if self._report:
                self._report(result, guide)
            if guide and guide.finished:
                break
        if sightings:
            crops, others = self._of_main_person(sightings)
            harvest.crops += crops
            harvest.origins += [source.name] * len(crops)
            if others > len(sightings) / 4:
                harvest.passed_over.append(f"{source.name}: about {others * stride} frames seem to show someone else")
        elif not source.still:
            reason = reasons.most_common(1)[0][0] if reasons else "it has no frames"
            harvest.passed_over.append(f"{source.name}: {reason}")

    def _results(self, source: Source) -> Iterator[Result]:
        frames = iter(source)
        first = list(islice(frames, 1))
        if self.model.blank and first and is_cropped(first[0].image, self._cropped):
            first += islice(frames, 31)
            self.model = framed_for(self.model, [frame.image for frame in first])
            self._engine.install(_judge_for(self.model))
        for frame in chain((replace(frame, gap=True) for frame in first[:1]), first[1:], frames):
            result = self._engine.step(frame)
            if self.model.blank and result.faces:  # aligned crops now exist, so the framing is settled
                self.model = replace(self.model, basis=replace(self.model.basis, lineage=1))
            yield result

    def _of_main_person(self, sightings: list[Face]) -> tuple[list[np.ndarray], int]:
        """Varied crops of whoever is seen most, and how many sightings are of other people."""
        crops, tracks = (
            np.array([face.crop for face in sightings]),
            np.array([face.track for face in sightings]),
        )
        embeddings = self._engine.model.embed(crops)
        main, length = Counter(tracks.tolist()).most_common(1)[0]
        if length < SHORTEST_CLIP:
            return list(crops), 0
        means = {track: unit(embeddings[tracks == track].mean(axis=0)) for track in set(tracks.tolist())}
        same = np.array([means[track] @ means[main] >= SAME_PERSON for track in tracks.tolist()])
        return list(crops[same][most_varied(embeddings[same], SAMPLES_PER_CLIP)]), int((~same).sum())


def _judge_for(model: Model) -> Model:
    """What tells the faces of a clip apart while it is cut up. A new model's own basis may know nothing yet."""
    if model.settings.features.name == "gabor" and model.settings.method == DEFAULT_METHOD and not model.faces_needed:
        return model.with_gallery(Gallery())
    judge = new_model(detector=model.settings.detector)
    return replace(judge, settings=replace(judge.settings, framing=model.settings.framing))


def dominant_face(result: Result) -> Face | str:
    """The clearly largest and most central face if it is good, or else the reason why there is none."""
    if not result.faces:
        return "no face found"
    height, width = result.image.shape[:2]

    def prominence(face: Face) -> float:
        x, y, across, down = face.box
        offset = np.hypot((x + across / 2) / width - 0.5, (y + down / 2) / height - 0.5)
        return across * down / (1 + 4 * offset**2)

    first, *others = sorted(result.faces, key=prominence, reverse=True)
    if others and prominence(first) < DOMINANCE * prominence(others[0]):
        return "several faces, and none is clearly the subject"
    return f"the face is {first.flaw}" if first.flaw else first


def _files_of(spec: SourceLike) -> Iterator[SourceLike]:
    """A person's folder may hold clips beside the photos."""
    if isinstance(spec, int | Source) or not os.path.isdir(spec):  # noqa: PTH112 - Path raises on a long URL
        return iter([spec])
    return walk_files(Path(spec))
