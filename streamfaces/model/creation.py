"""Making a model: a new one, or one recomputed from another's stored crops."""

import os
from collections.abc import Sequence
from copy import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.faces.alignment import typical_framing
from streamfaces.faces.detection.detector import DEFAULT_DETECTOR
from streamfaces.faces.features.choice import DEFAULT_FEATURES, FeatureChoice, is_network_path
from streamfaces.faces.starter import STARTER_WEIGHT
from streamfaces.model.basis import Basis, Origin
from streamfaces.model.defaults import mention_weights, with_weights
from streamfaces.model.edits import reframed_gallery, with_enrolled_faces
from streamfaces.model.gallery import Gallery
from streamfaces.model.model import Model
from streamfaces.model.settings import Choices, Settings, check_choices, check_same_settings
from streamfaces.model.starter import cut_to, packaged_starter
from streamfaces.model.storage.file import ModelFile, load_model
from streamfaces.system.log import log
from streamfaces.system.progress import Progress


def new_model(*, from_nothing: bool = False, **choices: Unpack[Choices]) -> Model:
    """A model with nobody in it. `from_nothing` leaves out the packaged starter, as `fit` and `evaluate` want."""
    check_choices(choices)
    settings, basis = _beginning(choices, from_nothing)
    settings = with_weights(_with_choices(settings, choices), choices, new=True)
    return Model.build(settings, cut_to(settings, basis), Gallery())


def open_model(path: Path, choices: Choices, from_nothing: bool = False) -> tuple[Model, ModelFile]:
    """The model at `path`, which must agree with the choices, or else a new one that is yet to be saved there."""
    file = ModelFile(path)
    if not file.exists():
        return new_model(from_nothing=from_nothing, **choices), file
    model = file.load()
    check_same_settings(model.settings, path, choices)
    mention_weights(model.settings, path, ask_hub=True)
    return model, file


def framed_for(model: Model, ready_cut: Sequence[np.ndarray]) -> Model:
    """A blank model, framed to suit its first pictures. With no ready-cut ones among those, it aligns every face."""
    typical = typical_framing(ready_cut) if len(ready_cut) else None
    return model.with_framing(model.settings.features.kind.framing_for(typical))


def rebuilt(model: Model, choices: Choices, progress: Progress | None = None) -> Model:
    """The same people under other settings. The learned basis stays unless features or a starter are named."""
    check_choices(choices)
    old, gallery = model.settings, model.gallery
    rescaled = choices.get("scaling") and (old.features.scaling or not (old.scaling or choices.get("network")))
    if not (choices.get("features") or rescaled or choices.get("starter")):
        settings = _with_choices(old, choices)
        resized = (settings.components, settings.ica) != (old.components, old.ica)
        basis = cut_to(settings, model.basis) if resized else model.basis
    else:
        settings, basis = _begun_again(model, choices)
        gallery = reframed_gallery(gallery, old.framing, settings.framing)
        basis = with_enrolled_faces(settings, cut_to(settings, basis), gallery.samples())
    settings = with_weights(settings, choices, new=False)
    return Model.build(settings, replace(basis, generation=model.basis.generation + 1), gallery, progress, [model])


def _beginning(choices: Choices, from_nothing: bool = False) -> tuple[Settings, Basis]:
    """The default settings and the first basis that go with the chosen features or starter."""
    if starter := choices.get("starter"):
        return _from_starter(starter, choices)
    name = choices.get("features") or DEFAULT_FEATURES
    choice = FeatureChoice.parse(name, _scaling_of_features(name, choices))
    features = choice.load()
    detector = choices.get("detector") or DEFAULT_DETECTOR
    settings = Settings(choice, detector, features.default_components(features.width), features.independent_components)
    if features.starter is None or from_nothing:
        return settings, Basis.empty(features.width)
    return settings, packaged_starter(features.starter).basis


def _scaling_of_features(features: str, choices: Choices) -> str | None:
    is_the_networks = is_network_path(choices.get("network") or "") and not is_network_path(features)
    return None if is_the_networks else choices.get("scaling")


def _from_starter(path: str | os.PathLike[str], choices: Choices) -> tuple[Settings, Basis]:
    starter = load_model(Path(path))
    settings, basis = starter.settings, starter.basis
    features = choices.get("features")
    scaling = _scaling_of_features(features or "", choices) or settings.features.scaling
    if features and FeatureChoice.parse(features, scaling) != settings.features:
        raise StreamfacesError(
            f"The starter {path} has {settings.features.name} features, not {features}. "
            "Leave the features out, or fit a starter with them."
        )
    if not basis.space.rank:
        raise StreamfacesError(f"The starter {path} has no basis. Make one with `streamfaces fit`.")
    space = replace(basis.space, weight=min(basis.space.weight, STARTER_WEIGHT))
    return settings, Basis(space, basis.between, basis.unmixing, Origin.STARTER)


def _begun_again(model: Model, choices: Choices) -> tuple[Settings, Basis]:
    """For a rebuild with a new basis. Of the old settings, all that were chosen stay unless they are chosen anew."""
    old = model.settings
    choices = choices | {"detector": choices.get("detector") or old.detector}
    if choices.get("scaling") and not choices.get("features"):
        choices["features"] = old.features.name
    settings, basis = _beginning(choices)
    settings = replace(settings, method=old.method, network=old.network, missing_weights=old.missing_weights)
    if not choices.get("starter"):
        settings = replace(settings, framing=settings.features.kind.framing_for(old.framing))

    # Sizes that were merely the old features' defaults give way to those of the new features or the starter.
    kind = old.features.kind
    if old.components != kind.default_components(len(model.basis.space.mean)):
        settings = replace(settings, components=old.components)
    if old.ica != min(kind.independent_components, old.components):
        settings = replace(settings, ica=old.ica)
    settings = _with_choices(settings, choices)
    if (settings.components, settings.ica) != (old.components, old.ica):
        log.info("The basis now has up to %d components, and %d independent ones.", settings.components, settings.ica)
    return settings, basis


def _with_choices(settings: Settings, choices: Choices) -> Settings:
    components = int(choices.get("components") or settings.components)
    ica = choices.get("ica")
    return replace(
        settings,
        detector=choices.get("detector") or settings.detector,
        method=choices.get("method") or settings.method,
        components=components,
        ica=min(settings.ica if ica is None else int(ica), components),
    )
