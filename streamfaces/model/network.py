"""Asking a model's network for its opinion of a face."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.faces.alignment import Framing, unframed
from streamfaces.faces.crops import decode_crops
from streamfaces.faces.features.base import Features
from streamfaces.faces.features.choice import FeatureChoice
from streamfaces.faces.weights import SFACE as SFACE_WEIGHTS
from streamfaces.faces.weights import WeightsUnavailable
from streamfaces.model.matching.calibration import ANY_NETWORK, SFACE, NetworkCalibration
from streamfaces.model.matching.metric import unit
from streamfaces.model.matching.second_opinion import EIGENFACES, PATTERN_WIDTH, embedding_in
from streamfaces.model.starter import packaged_starter
from streamfaces.subspace.pca import Eigenspace

SETTING_FEATURES = FeatureChoice("gabor")


@dataclass(frozen=True)
class Network:
    """A model's network. Its weights are loaded when the first opinion is asked for."""

    choice: FeatureChoice
    framing: Framing

    @property
    def calibration(self) -> NetworkCalibration:
        return SFACE if self.choice.name == "sface" or self.choice.sha256 == SFACE_WEIGHTS.sha256 else ANY_NETWORK

    def load(self) -> Features:
        try:
            return self.choice.load()
        except WeightsUnavailable as error:
            raise StreamfacesError(
                f"This model uses the SFace network, but {error} "
                "Or do without it, after `streamfaces rebuild MODEL --network none`."
            ) from error

    def opinions(self, crops: np.ndarray) -> np.ndarray:
        """For each crop its unit embedding and then its setting, rounded as the model's file keeps them."""
        embeddings = self.load()(np.array([unframed(crop, self.framing) for crop in crops]))
        return np.hstack([embeddings, _settings_of(crops)]).astype(np.float16)

    def opinion(self, crop: np.ndarray) -> np.ndarray:
        return self.opinions(crop[None])[0].astype(np.float32)

    def joint_embedding(self, vector: np.ndarray, opinion: np.ndarray) -> np.ndarray:
        """A face's eigenface `vector` beside the network's, each with its share of a dot product."""
        share = self.calibration.eigenface_share
        return np.concatenate([share**0.5 * vector, (1 - share) ** 0.5 * unit(embedding_in(opinion))])

    def opinions_of_samples(self, samples: Iterable[bytes], known: Mapping[bytes, np.ndarray]) -> list[np.ndarray]:
        return [known[sample] if sample in known else self.opinions(decode_crops([sample]))[0] for sample in samples]


def _settings_of(crops: np.ndarray) -> np.ndarray:
    """Each face's direction among the leading eigenfaces, and how much of the rest is the same at every place."""
    rows, space = SETTING_FEATURES.load()(crops), _setting_space()
    coefficients = space.project(rows)
    rest = unit(rows - space.reconstruct(coefficients)).reshape(len(rows), PATTERN_WIDTH, -1)  # filter by filter
    return np.hstack([unit(coefficients), rest.sum(axis=2) / rest.shape[2] ** 0.5])


@cache
def _setting_space() -> Eigenspace:
    """The packaged starter's and not the model's, so that learning never outdates a stored opinion."""
    return packaged_starter(SETTING_FEATURES.name).bare_faces.truncated(EIGENFACES)
