"""Making a model: a new one, or one recomputed from another's stored crops."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from streamfaces.basis import Basis
from streamfaces.detection.cutting import Framing, can_align, reframed, typical_framing
from streamfaces.detection.finder import choose_detector
from streamfaces.errors import StreamfacesError
from streamfaces.features import FeatureChoice
from streamfaces.features.neural import read_network
from streamfaces.gallery import Gallery, Person, decode_crops, encode_crop
from streamfaces.limits import MAX_COMPONENTS
from streamfaces.model import Model, Progress, Settings
from streamfaces.starter import STARTER_WEIGHT, packaged_arrays
from streamfaces.storage.model_arrays import basis_from
from streamfaces.storage.model_file import load_model
from streamfaces.subspace.pca import update, with_spares
from streamfaces.threads import single_threaded
from streamfaces.weights import digest

TEACHING_BLOCK = 2048


def new_model(
    *,
    features: str | None = None,
    scaling: str | None = None,
    detector: str | None = None,
    starter: str | os.PathLike[str] | None = None,
    components: int | None = None,
    ica: int | None = None,
    method: str | None = None,
    from_nothing: bool = False,
) -> Model:
    """A model with nobody in it. It begins from `starter`, or else from the packaged basis if there is one."""
    donor = load_model(Path(starter)) if starter is not None else None
    if donor is None:
        choice = FeatureChoice.parse(features or "gabor", scaling)
        kind = choice.load()
        settings = Settings(choice, choose_detector(detector), kind.components, kind.independent_components)
        packaged = choice.name == "gabor" and not from_nothing
        basis = basis_from(packaged_arrays("gabor")) if packaged else Basis.empty(kind.width)
    else:
        settings = replace(donor.settings, detector=choose_detector(detector or donor.settings.detector))
        if features and FeatureChoice.parse(features, scaling or settings.features.scaling) != settings.features:
            raise StreamfacesError(
                f"The starter {starter} has {settings.features.name} features, not {features}. "
                "Leave the features out, or fit a starter with them."
            )
        if not donor.basis.space.rank:
            raise StreamfacesError(f"The starter {starter} has no basis. Make one with `streamfaces fit`.")
        space = replace(donor.basis.space, weight=min(donor.basis.space.weight, STARTER_WEIGHT))
        basis = Basis(space, donor.basis.between, donor.basis.unmixing, lineage=1)
    if (components is not None and not 1 <= components <= MAX_COMPONENTS) or (ica or 0) < 0:
        raise StreamfacesError(f"A basis has 1 to {MAX_COMPONENTS} components, and 0 or more independent ones.")
    components = components or settings.components
    ica = min(settings.ica if ica is None else ica, components)
    settings = replace(settings, components=components, ica=ica, method=method or settings.method)
    return Model.build(settings, basis.limited(with_spares(components), ica), Gallery())


def framed_for(model: Model, pictures: Sequence[np.ndarray]) -> Model:
    """A blank model's first ready-cut pictures decide whether it aligns such pictures or takes them as they are."""
    if not model.blank or not len(pictures):
        return model
    framing = _preferred(model.settings.features, typical_framing(pictures))
    settings, basis = replace(model.settings, framing=framing), replace(model.basis, lineage=1)
    return Model.build(settings, basis, model.gallery)


def taught(settings: Settings, basis: Basis, samples: Iterable[bytes]) -> Basis:
    """A basis that has seen few faces also learns from the enrolled ones, as textbook eigenfaces do."""
    if settings.features.neural or basis.space.weight >= STARTER_WEIGHT:
        return basis
    samples, sample = iter(samples), list[np.ndarray]()
    while block := list(islice(samples, TEACHING_BLOCK)):
        rows = settings.features.load()(decode_crops(block))
        basis = basis.moved_to(update(basis.space, rows, with_spares(settings.components)), len(rows))
        sample = [*sample[:3], rows]
    return basis.refreshed(np.concatenate(sample), settings.ica) if sample else basis


def without_person(model: Model, name: str) -> Model:
    """A small basis that enrolment has taught is little more than the enrolled pictures, so it is taught anew."""
    settings, basis, gallery = model.settings, model.basis, model.gallery.without(name)
    if settings.features.neural or basis.inputs or not basis.space.weight <= min(basis.faces_seen, STARTER_WEIGHT):
        return model.with_gallery(gallery)
    blank = replace(Basis.empty(len(basis.space.mean)), lineage=basis.lineage + 1)
    samples = chain.from_iterable(person.samples for person in gallery)
    return Model.build(settings, taught(settings, blank, samples), gallery)


def rebuilt(
    model: Model,
    *,
    features: str | None = None,
    scaling: str | None = None,
    detector: str | None = None,
    starter: str | os.PathLike[str] | None = None,
    method: str | None = None,
    progress: Progress | None = None,
) -> Model:
    """The same people under other settings. The learned basis stays unless features or a starter are named."""
    old, basis, gallery = model.settings, model.basis, model.gallery
    settings = replace(old, detector=choose_detector(detector or old.detector), method=method or old.method)
    if features or scaling or starter:
        features = features or (old.features.name if scaling else None)
        fresh = new_model(
            features=features,
            scaling=scaling,
            detector=settings.detector,
            starter=starter,
            method=settings.method,
        )
        framing = fresh.settings.framing if starter else _preferred(fresh.settings.features, old.framing)
        settings = replace(fresh.settings, framing=framing)
        if framing != old.framing:
            with single_threaded():
                gallery = Gallery(tuple(_reframed(person, old.framing, framing) for person in gallery))
        basis = taught(settings, fresh.basis, chain.from_iterable(person.samples for person in gallery))
    return Model.build(settings, replace(basis, lineage=model.basis.lineage + 1), gallery, progress)


def _preferred(features: FeatureChoice, framing: Framing) -> Framing:
    """Pixels stay untouched, as in the textbook. Gabor features gain from alignment where it has room.

    To a network all faces that are framed otherwise than it was trained on look alike, so it always aligns.
    """
    if framing is None or features.neural or (features.name == "gabor" and can_align(framing)):
        return None
    return framing


def _reframed(person: Person, old: Framing, new: Framing) -> Person:
    return Person(person.name, tuple(encode_crop(reframed(crop, old, new)) for crop in decode_crops(person.samples)))


def check_same_settings(model: Model, path: Path, **asked: Any) -> None:
    """Settings are chosen when a model is made, so asking an existing one for others is a mistake."""
    settings = model.settings
    stored = asdict(settings) | {"features": settings.features.name, "scaling": settings.features.scaling}
    if (asked.get("features") or "").lower().endswith(".onnx"):
        same = digest(read_network(asked["features"])) == settings.features.sha256
        stored["features"] = asked["features"] if same else stored["features"]
    for name in ("features", "scaling", "detector", "method", "components", "ica"):
        if asked.get(name) not in (None, stored[name]):
            way_out = "Leave the option out, or use another file"
            if name not in ("components", "ica"):
                way_out = f"Leave the option out, or run `streamfaces rebuild {path} --{name} {asked[name]}`"
            raise StreamfacesError(f"{path} was made with {name} {stored[name]}, not {asked[name]}. {way_out}.")
    if asked.get("starter"):
        logging.getLogger("streamfaces").warning(
            "%s exists and keeps its basis; `rebuild --starter` replaces it.", path
        )
