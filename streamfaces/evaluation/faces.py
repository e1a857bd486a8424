"""Cutting the faces out of labelled pictures, and describing them with each kind of features."""

from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from dataclasses import dataclass

import cv2
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.evaluation.duplicates import duplicate_groups, fingerprint
from streamfaces.evaluation.labelled import Labelled, Picture, has_two_people
from streamfaces.faces.alignment import AlignedFace, peek_ready_cut
from streamfaces.faces.crops import encode_crop, inner_face
from streamfaces.faces.detection.detector import choose_detector
from streamfaces.faces.extractor import CroppingNotice, FaceExtractor, NoUsableFace
from streamfaces.faces.features.choice import DEFAULT_FEATURES, DEFAULT_NETWORK, NO_NETWORK, is_network_path
from streamfaces.model.creation import framed_for, new_model
from streamfaces.model.gallery import name_key
from streamfaces.model.model import Model
from streamfaces.model.settings import Settings
from streamfaces.system.log import log
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Progress


@dataclass(frozen=True, eq=False)
class Described:
    settings: Settings
    rows: np.ndarray  # (n, d)


@dataclass(frozen=True, eq=False)
class Cut:
    """The faces as a new model would store them."""

    model: Model  # with nobody in it
    samples: tuple[bytes, ...]
    poor: np.ndarray  # (n,) whether a face has a flaw

    def of(self, faces: np.ndarray) -> Cut:
        return Cut(self.model, tuple(self.samples[face] for face in faces), self.poor[faces])


@dataclass(frozen=True, eq=False)
class LabelledFaces:
    source: str
    names: tuple[str, ...]
    labels: np.ndarray  # (n,) places in `names`
    origins: tuple[str, ...]  # the file or row of each face
    portraits: tuple[bytes, ...]  # JPEG files
    groups: np.ndarray  # (n,) the first face that shows the same picture
    features: dict[str, Described]
    cuts: dict[str, Cut]  # for the default features, and then for each of the others
    passed_over: tuple[str, ...]
    is_tree: bool  # whether the source is a folder with one subfolder per person
    cropped: bool | None  # as the user chose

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
        return replace(
            self,
            names=tuple(self.names[person] for person in people),
            labels=labels,
            origins=tuple(self.origins[face] for face in kept),
            portraits=tuple(self.portraits[face] for face in kept),
            groups=np.arange(len(kept)),
            features={name: replace(kind, rows=kind.rows[kept]) for name, kind in self.features.items()},
            cuts={name: cut.of(kept) for name, cut in self.cuts.items()},
            passed_over=(*self.passed_over, *dropped),
        )


def read_faces(
    labelled: Labelled,
    features: Sequence[str],
    *,
    network: str | None = None,
    scaling: str | None = None,
    detector: str | None = None,
    cropped: bool | None = None,
    components: int | None = None,
    progress: Progress = lambda done: None,
) -> LabelledFaces:
    """Cuts the faces as a model with these features would. Poor faces count too; only missing ones do not."""
    models = _new_models(features, choose_detector(detector), network, scaling)
    rows = {name: np.empty((labelled.count, models[name].features.width), np.float32) for name in features}
    people, labels = dict[str, tuple[int, str]](), list[int]()
    origins, portraits, prints, passed_over = [], [], [], list[str]()
    with single_threaded():
        readable = _readable(labelled.pictures, passed_over, progress)
        ready_cut, pictures = peek_ready_cut(readable, lambda picture: picture.image, cropped)
        models = {name: framed_for(model, ready_cut) for name, model in models.items()}
        extractors, notice = {name: model.extractor(cropped) for name, model in models.items()}, CroppingNotice(cropped)
        # Equal extractors do the work once. Each gives a face's sample, and whether it is poor.
        stored: dict[FaceExtractor, list[tuple[bytes, bool]]] = {extractor: [] for extractor in extractors.values()}
        for picture in pictures:
            notice.about(picture.image)
            try:
                subjects = {extractor: _subject_of(picture, extractor) for extractor in stored}
            except NoUsableFace as reason:
                _pass_over(f"{picture.origin}: {reason}", passed_over)
                continue
            for extractor, face in subjects.items():
                stored[extractor].append((encode_crop(face.crop), bool(face.flaw)))
            for name, table in rows.items():
                table[len(labels)] = models[name].features(subjects[extractors[name]].crop[None])[0]
            labels.append(people.setdefault(name_key(picture.name), (len(people), picture.name))[0])
            origins.append(picture.origin)
            portraits.append(cv2.imencode(".jpg", inner_face(subjects[extractors[features[0]]].crop))[1].tobytes())
            prints.append(fingerprint(picture.image))
    if not has_two_people(map(str, labels)):
        raise SourceError(
            f"{labelled.source} has no two people with two faces each. Add pictures, check the labels, "
            "or give --cropped if each picture is one cut-out face."
        )
    cuts = {}
    for name, model in models.items():
        samples, poor = zip(*stored[extractors[name]], strict=True)
        cuts[name] = Cut(model, samples, np.array(poor))
    return LabelledFaces(
        labelled.source,
        tuple(name for _, name in people.values()),
        np.array(labels),
        tuple(origins),
        tuple(portraits),
        duplicate_groups(np.array(prints)),
        {
            name: Described(_sized(models[name].settings, components), table[: len(labels)])
            for name, table in rows.items()
        },
        cuts,
        tuple(passed_over),
        labelled.is_tree,
        cropped,
    )


def _new_models(features: Sequence[str], detector: str, network: str | None, scaling: str | None) -> dict[str, Model]:
    """The default model, and one for each kind of features. All but a network's own features get its second opinion."""

    def new(name: str, network: str | None) -> Model:
        has_path = is_network_path(name) or is_network_path(network or "")
        return new_model(features=name, detector=detector, network=network, scaling=scaling if has_path else None)

    default = new(DEFAULT_FEATURES, network)
    second = default.settings.network.name if default.settings.network else NO_NETWORK
    others = (name for name in features if name != DEFAULT_FEATURES)
    return {DEFAULT_FEATURES: default} | {
        name: new(name, NO_NETWORK if name == DEFAULT_NETWORK or is_network_path(name) else second) for name in others
    }


def _sized(settings: Settings, components: int | None) -> Settings:
    return replace(settings, components=components, ica=min(settings.ica, components)) if components else settings


def _readable(pictures: Iterable[Picture | str], passed_over: list[str], progress: Progress) -> Iterator[Picture]:
    for picture in pictures:
        progress(1)
        if isinstance(picture, str):
            _pass_over(picture, passed_over)
        else:
            yield picture


def _pass_over(reason: str, passed_over: list[str]) -> None:
    passed_over.append(reason)
    log.warning("Passed over %s", reason)


def _subject_of(picture: Picture, extractor: FaceExtractor) -> AlignedFace:
    if not picture.name.strip():
        raise NoUsableFace("it belongs to no person")
    return extractor.subject_of(picture.image, allow_poor=True)
