"""What is chosen when a model is made, and checking what a user asks for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import TypedDict

from streamfaces.errors import StreamfacesError
from streamfaces.faces.alignment import Framing
from streamfaces.faces.detection.detector import choose_detector
from streamfaces.faces.features.choice import (
    NO_NETWORK,
    FeatureChoice,
    check_feature_name,
    check_network_name,
    is_network_path,
)
from streamfaces.faces.features.neural import read_network
from streamfaces.faces.weights import digest
from streamfaces.limits import MAX_COMPONENTS
from streamfaces.model.matching.method_names import DEFAULT_METHOD
from streamfaces.model.matching.methods import method_named
from streamfaces.system.log import log


@dataclass(frozen=True)
class Settings:
    features: FeatureChoice
    detector: str
    components: int
    ica: int  # independent components; 0 leaves the stage out
    method: str = DEFAULT_METHOD
    framing: Framing = None
    network: FeatureChoice | None = None  # gives the second opinion
    # "detector" and "network", if the default one was wanted and its weights could not be had.
    missing_weights: tuple[str, ...] = ()

    @property
    def scaling(self) -> str | None:
        """That of whichever of the features and the network is a user's own file."""
        return self.features.scaling or (self.network.scaling if self.network else None)


class Choices(TypedDict, total=False):
    """Settings as a user gives them. `Recognizer.create` describes each. None leaves one as it would be."""

    features: str | None
    network: str | None
    scaling: str | None
    detector: str | None
    starter: str | os.PathLike[str] | None
    method: str | None
    components: int | None
    ica: int | None


def check_choices(choices: Mapping[str, object]) -> None:
    """Refuses a misspelt setting or an impossible value, before anything is loaded."""
    known = list(Choices.__annotations__)
    for name, value in choices.items():
        if name not in known:
            nearest = get_close_matches(name, known, 1)
            way_out = f"Did you mean {nearest[0]!r}?" if nearest else f"The settings are {', '.join(known)}."
            raise StreamfacesError(f"{name!r} is no setting of a model. {way_out}")
        if value is not None:
            _check_value(name, value)


def _check_value(name: str, value: object) -> None:
    if name in ("components", "ica"):
        least = 1 if name == "components" else 0
        if not isinstance(value, Integral) or not least <= int(value) <= MAX_COMPONENTS:
            raise StreamfacesError(
                f"{name}={value!r} is not possible. A basis has 1 to {MAX_COMPONENTS} components, "
                "and 0 or more independent ones."
            )
    elif not isinstance(value, str | os.PathLike if name == "starter" else str):
        raise StreamfacesError(f"{name}={value!r} is not possible. Give {name} as text.")
    elif name == "features":
        check_feature_name(str(value))
    elif name == "network":
        check_network_name(str(value))
    elif name == "detector":
        choose_detector(str(value))
    elif name == "method":
        method_named(str(value))


def check_same_settings(settings: Settings, path: Path, asked: Choices) -> None:
    """Settings are chosen when a model is made, so asking the existing one at `path` for others is a mistake."""
    stored = {
        "features": _as_asked(settings.features, asked.get("features")),
        "network": _as_asked(settings.network, asked.get("network")) if settings.network else NO_NETWORK,
        "scaling": settings.scaling,
        "detector": settings.detector,
        "method": settings.method,
        "components": settings.components,
        "ica": settings.ica,
    }
    for name, value in stored.items():
        if (wanted := asked.get(name)) not in (None, value):
            raise StreamfacesError(
                f"{path} was made with {name} {value}, not {wanted}. "
                f"Leave the option out, or run `streamfaces rebuild {path} --{name} {wanted}`."
            )
    if asked.get("starter"):
        log.warning("%s exists and keeps its basis; `rebuild --starter` replaces it.", path)


def _as_asked(stored: FeatureChoice, asked: str | None) -> str:
    """The same network may lie elsewhere by now."""
    return asked if asked and is_network_path(asked) and digest(read_network(asked)) == stored.sha256 else stored.name
