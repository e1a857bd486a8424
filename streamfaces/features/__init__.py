"""The ways to describe an aligned face as a row of numbers."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from streamfaces.errors import StreamfacesError
from streamfaces.features.base import Features
from streamfaces.features.classical import Gabor, Lighting, Pixels
from streamfaces.features.neural import Neural, Scaling, read_network
from streamfaces.weights import SFACE, digest, fetch

CLASSICAL: dict[str, type[Features]] = {"gabor": Gabor, "pixels": Pixels, "lighting": Lighting}


@dataclass(frozen=True)
class FeatureChoice:
    """Which features a model uses, in a form that can be stored and sent to other processes."""

    name: str = "gabor"  # one of CLASSICAL, "sface", or a network's absolute path
    scaling: str | None = None
    sha256: str | None = None

    @classmethod
    def parse(cls, name: str, scaling: str | None = None) -> FeatureChoice:
        check_feature_name(name)
        if name.lower().endswith(".onnx"):
            choice = cls(str(Path(name).absolute()), scaling or "arcface", digest(read_network(name)))
        elif scaling:
            raise StreamfacesError(f"An input scaling goes with a PATH.onnx network only, not with {name}.")
        else:
            choice = cls(name)
        choice.load()
        return choice

    @property
    def neural(self) -> bool:
        return self.name not in CLASSICAL

    def load(self) -> Features:
        return _load(self)


def check_feature_name(name: str) -> None:
    if name not in (*CLASSICAL, "sface") and not name.lower().endswith(".onnx"):
        raise StreamfacesError(f"{name!r} names no features. Choose {', '.join(CLASSICAL)}, sface or PATH.onnx.")


@lru_cache(maxsize=8)
def _load(choice: FeatureChoice) -> Features:
    if not choice.neural:
        return CLASSICAL[choice.name]()
    if choice.name == "sface":
        return Neural(fetch(SFACE), SFACE.file, Scaling.parse("raw"))
    return Neural(read_network(choice.name, choice.sha256), choice.name, Scaling.parse(choice.scaling or "arcface"))


__all__ = ["FeatureChoice", "Features"]
