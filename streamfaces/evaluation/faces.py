"""Cutting the faces out of labelled pictures, and describing them with each kind of features."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from streamfaces.creation import framed_for, new_model
from streamfaces.detection.cutting import CROPPING_NOTICES, cut_cropped, is_cropped
from streamfaces.detection.finder import choose_detector
from streamfaces.engine.core import Engine, Options
from streamfaces.enrolment.harvest import dominant_face
from streamfaces.errors import SourceError
from streamfaces.evaluation.duplicates import duplicate_groups, fingerprint
from streamfaces.evaluation.labelled import Labelled, Picture
from streamfaces.features.base import WINDOW
from streamfaces.gallery import encode_crop, name_key
from streamfaces.model import Model, Settings
from streamfaces.sources import Frame
from streamfaces.sources.base import log
from streamfaces.threads import single_threaded

FRAMING_SAMPLE = 32


@dataclass(frozen=True, eq=False)
class Described:
    settings: Settings
    rows: np.ndarray  # (n, d)


@dataclass(frozen=True, eq=False)
class Faces:
    source: str
    names: tuple[str, ...]
    labels: np.ndarray  # (n,) places in `names`
    origins: tuple[str, ...]  # the file or row of each face
    portraits: tuple[bytes, ...]  # JPEG files
    groups: np.ndarray  # (n,) the first face that shows the same picture
    features: dict[str, Described]
    passed_over: tuple[str, ...] = ()

    @property
    def repeats(self) -> np.ndarray:
        """The faces that repeat an earlier picture."""
        return np.flatnonzero(self.groups != np.arange(len(self.groups)))

    def among(self, origins: frozenset[str]) -> np.ndarray:
        return np.array([origin in origins for origin in self.origins])

    def without_repeats(self) -> Faces:
        kept = np.unique(self.groups)
        people, labels = np.unique(self.labels[kept], return_inverse=True)
        dropped = (f"{self.origins[face]}: it repeats {self.origins[self.groups[face]]}" for face in self.repeats)
        return Faces(
            self.source,
            tuple(self.names[person] for person in people),
            labels,
            tuple(self.origins[face] for face in kept),
            tuple(self.portraits[face] for face in kept),
            np.arange(len(kept)),
            {name: replace(kind, rows=kind.rows[kept]) for name, kind in self.features.items()},
            (*self.passed_over, *dropped),
        )


def read_faces(
    labelled: Labelled,
    features: Sequence[str],
    *,
    scaling: str | None = None,
    detector: str | None = None,
    cropped: bool | None = None,
    components: int | None = None,
    progress: Callable[[int], object] = lambda done: None,
) -> Faces:
    """Cuts the faces as a model with these features would. Poor faces count too; only missing ones do not."""
    shared: dict[str, Any] = {"detector": choose_detector(detector), "components": components, "from_nothing": True}
    scalings = [scaling if name.lower().endswith(".onnx") else None for name in features]
    models = [new_model(features=name, scaling=own, **shared) for name, own in zip(features, scalings, strict=True)]
    rows = [np.empty((labelled.count, model.features.width), np.float32) for model in models]
    people, labels = dict[str, tuple[int, str]](), list[int]()
    origins, portraits, prints, passed_over = [], [], [], []
    left, top, width, height = WINDOW
    with single_threaded():
        pictures = iter(labelled.pictures)
        first = list(islice(pictures, 1))
        if first and is_cropped(first[0].image, cropped):
            first += islice(pictures, FRAMING_SAMPLE - 1)
            models = [framed_for(model, [picture.image for picture in first]) for model in models]
        for picture, crops in _cut(chain(first, pictures), models, cropped):
            progress(1)
            if isinstance(crops, str):
                passed_over.append(f"{picture.origin}: {crops}")
                log.warning("Passed over %s", passed_over[-1])
                continue
            for model, table, crop in zip(models, rows, crops, strict=True):
                table[len(labels)] = model.features(crop[None])[0]
            labels.append(people.setdefault(name_key(picture.name), (len(people), picture.name))[0])
            origins.append(picture.origin)
            portraits.append(encode_crop(crops[0][top : top + height, left : left + width]))
            prints.append(fingerprint(picture.image))
    if sum(count > 1 for count in Counter(labels).values()) < 2:
        raise SourceError(
            f"{labelled.source} has no two people with two faces each. Add pictures, check the labels, "
            "or give --cropped if each picture is one cut-out face."
        )
    described = {
        name: Described(model.settings, table[: len(labels)])
        for name, model, table in zip(features, models, rows, strict=True)
    }
    names, groups = tuple(name for _, name in people.values()), duplicate_groups(np.array(prints))
    return Faces(
        labelled.source, names, np.array(labels), tuple(origins), tuple(portraits), groups, described, (*passed_over,)
    )


def _cut(
    pictures: Iterable[Picture], models: Sequence[Model], cropped: bool | None
) -> Iterator[tuple[Picture, list[np.ndarray] | str]]:
    """Each picture with a crop for each model, or with the reason why there is none."""
    engines = {model.settings.framing: Engine(model, Options(learn=False, cropped=False)) for model in models}
    unsaid = set(CROPPING_NOTICES) if cropped is None else set()
    for picture in pictures:
        if (taken := is_cropped(picture.image, cropped)) in unsaid:
            unsaid.remove(taken)
            log.info(CROPPING_NOTICES[taken])
        if not picture.name.strip():
            yield picture, "it belongs to no person"
        elif taken:
            crops = {framing: cut_cropped(picture.image, framing).crop for framing in engines}
            yield picture, [crops[model.settings.framing] for model in models]
        else:
            found = {framing: _detected(engine, picture) for framing, engine in engines.items()}
            cut = [found[model.settings.framing] for model in models]
            reasons = [crop for crop in cut if isinstance(crop, str)]
            yield picture, reasons[0] if reasons else [crop for crop in cut if not isinstance(crop, str)]


def _detected(engine: Engine, picture: Picture) -> np.ndarray | str:
    result = engine.identify(Frame(picture.image, 0, 0.0, picture.origin))
    face = dominant_face(replace(result, faces=tuple(replace(face, flaw=None) for face in result.faces)))
    return face if isinstance(face, str) else face.crop
