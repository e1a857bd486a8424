"""Which features a model uses, in a form that can be stored and sent to other processes."""

from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from streamfaces.errors import StreamfacesError
from streamfaces.faces.features.base import Features
from streamfaces.faces.features.classical import Gabor, Lighting, Pixels
from streamfaces.faces.features.neural import DEFAULT_SCALING, SFACE_SCALING, Neural, Scaling, SFace, read_network
from streamfaces.faces.weights import SFACE, digest

DEFAULT_FEATURES = "gabor"
DEFAULT_NETWORK, NO_NETWORK = "sface", "none"
NAMED_FEATURES: dict[str, type[Features]] = {"gabor": Gabor, "pixels": Pixels, "lighting": Lighting, "sface": SFace}


@dataclass(frozen=True)
class FeatureChoice:
    name: str = DEFAULT_FEATURES  # one of NAMED_FEATURES, or a network's absolute path
    scaling: str | None = None  # of that network's input
    sha256: str | None = None  # of that network's file

    @classmethod
    def parse(cls, name: str, scaling: str | None = None) -> Self:
        """From what a user typed. The features are loaded, so that a wrong name or file fails now."""
        check_feature_name(name)
        if is_network_path(name):
            sha256 = digest(read_network(name))
            usual_scaling = SFACE_SCALING if sha256 == SFACE.sha256 else DEFAULT_SCALING
            choice = cls(str(Path(name).absolute()), scaling or usual_scaling, sha256)
        elif scaling:
            raise StreamfacesError(f"An input scaling goes with a PATH.onnx network only, not with {name}.")
        else:
            choice = cls(name)
        choice.load()
        return choice

    @property
    def kind(self) -> type[Features]:
        """The class, whose properties can be read without loading a network."""
        return NAMED_FEATURES.get(self.name, Neural)

    def load(self) -> Features:
        return _load(self)


def is_network_path(name: str) -> bool:
    return name.lower().endswith(".onnx")


def is_feature_name(name: str) -> bool:
    return name in NAMED_FEATURES or is_network_path(name)


def check_feature_name(name: str) -> None:
    if not is_feature_name(name):
        raise StreamfacesError(f"{name!r} names no features. Choose {', '.join(NAMED_FEATURES)} or PATH.onnx.")


def check_network_name(name: str) -> None:
    if name not in (DEFAULT_NETWORK, NO_NETWORK) and not is_network_path(name):
        raise StreamfacesError(f"{name!r} names no network. Choose {DEFAULT_NETWORK}, PATH.onnx or {NO_NETWORK}.")


@lru_cache(maxsize=8)
def _load(choice: FeatureChoice) -> Features:
    if choice.name in NAMED_FEATURES:
        return NAMED_FEATURES[choice.name]()
    scaling = Scaling.parse(choice.scaling or DEFAULT_SCALING)
    return Neural(partial(read_network, choice.name, choice.sha256), choice.name, scaling)
