"""Cutting the faces out of labelled pictures, and describing them with each kind of features."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.evaluation.duplicates import duplicate_groups, fingerprint
from streamfaces.evaluation.labelled import Labelled, Picture
from streamfaces.faces.alignment import peek_ready_cut
from streamfaces.faces.crops import inner_face
from streamfaces.faces.detection.detector import choose_detector
from streamfaces.faces.extractor import CroppingNotice, FaceExtractor, NoUsableFace
from streamfaces.faces.features.choice import is_network_path
from streamfaces.model.creation import framed_for, new_model
from streamfaces.model.gallery import name_key
from streamfaces.model.settings import Settings
from streamfaces.system.log import log
from streamfaces.system.process_settings import single_threaded


@dataclass(frozen=True, eq=False)
class Described:
    settings: Settings
    rows: np.ndarray  # (n, d)


@dataclass(frozen=True, eq=False)
class LabelledFaces:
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

    def without_repeats(self) -> LabelledFaces:
        kept = np.unique(self.groups)
        people, labels = np.unique(self.labels[kept], return_inverse=True)
        dropped = (f"{self.origins[face]}: it repeats {self.origins[self.groups[face]]}" for face in self.repeats)
        return LabelledFaces(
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
) -> LabelledFaces:
    """Cuts the faces as a model with these features would. Poor faces count too; only missing ones do not."""
    shared: dict[str, Any] = {"detector": choose_detector(detector), "components": components, "from_nothing": True}
    shared["network"] = "none"
    scalings = [scaling if is_network_path(name) else None for name in features]
    models = [new_model(features=name, scaling=own, **shared) for name, own in zip(features, scalings, strict=True)]
    rows = [np.empty((labelled.count, model.features.width), np.float32) for model in models]
    people, labels = dict[str, tuple[int, str]](), list[int]()
    origins, portraits, prints, passed_over = [], [], [], []
    with single_threaded():
        ready_cut, pictures = peek_ready_cut(labelled.pictures, lambda picture: picture.image, cropped)
        models = [framed_for(model, ready_cut) for model in models]
        extractors, notice = [model.extractor(cropped) for model in models], CroppingNotice(cropped)
        for picture in pictures:
            progress(1)
            notice.about(picture.image)
            try:
                crops = _crops(picture, extractors)
            except NoUsableFace as reason:
                passed_over.append(f"{picture.origin}: {reason}")
                log.warning("Passed over %s", passed_over[-1])
                continue
            for model, table, crop in zip(models, rows, crops, strict=True):
                table[len(labels)] = model.features(crop[None])[0]
            labels.append(people.setdefault(name_key(picture.name), (len(people), picture.name))[0])
            origins.append(picture.origin)
            portraits.append(cv2.imencode(".jpg", inner_face(crops[0]))[1].tobytes())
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
    return LabelledFaces(
        labelled.source, names, np.array(labels), tuple(origins), tuple(portraits), groups, described, (*passed_over,)
    )


def _crops(picture: Picture, extractors: Sequence[FaceExtractor]) -> list[np.ndarray]:
    """The picture's subject as each extractor cuts it. Equal extractors do the work once."""
    if not picture.name.strip():
        raise NoUsableFace("it belongs to no person")
    crops = {extractor: extractor.subject_of(picture.image, allow_poor=True).crop for extractor in set(extractors)}
    return [crops[extractor] for extractor in extractors]
