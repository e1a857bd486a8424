"""The detector and the network of a model: the best whose weights can be had, and a word when that changes."""

from copy import replace
from pathlib import Path

from streamfaces.faces.detection.detector import DEFAULT_DETECTOR, choose_detector
from streamfaces.faces.features.choice import (
    DEFAULT_FEATURES,
    DEFAULT_NETWORK,
    NO_NETWORK,
    FeatureChoice,
    is_network_path,
)
from streamfaces.faces.weights import SFACE, YUNET, WeightsUnavailable, can_be_had, fetch
from streamfaces.model.settings import Choices, Settings
from streamfaces.system.log import log

# For each setting that needs weights: the weights, the option's value, and what a model gains by them.
WITH_WEIGHTS = {
    "detector": (YUNET, DEFAULT_DETECTOR, "finds turned faces too"),
    "network": (SFACE, DEFAULT_NETWORK, "knows a person from one photo"),
}


def with_weights(settings: Settings, choices: Choices, new: bool) -> Settings:
    """With the network that was chosen. A `new` model gets the defaults wherever nothing was chosen."""
    missing = [setting for setting in settings.missing_weights if not choices.get(setting)]
    detector, network = settings.detector, settings.network
    if new and not choices.get("detector") and (not choices.get("starter") or "detector" in missing):
        detector = choose_detector(None)
        missing = [] if detector == DEFAULT_DETECTOR else ["detector"]
    if name := choices.get("network"):
        scaling = choices.get("scaling") if is_network_path(name) else None
        network = None if name == NO_NETWORK else FeatureChoice.parse(name, scaling)
    elif network and network.scaling and choices.get("scaling"):
        network = FeatureChoice.parse(network.name, choices.get("scaling"))
    elif new and not network and settings.features.name == DEFAULT_FEATURES:
        network = _default_network()
        missing = [setting for setting in missing if setting != "network"] + ([] if network else ["network"])
    return replace(settings, detector=detector, network=network, missing_weights=tuple(missing))


def mention_weights(settings: Settings, path: Path, ask_hub: bool) -> None:
    """Says which of the weights that the model at `path` had to do without can be had by now."""
    for setting, (weights, name, gain) in WITH_WEIGHTS.items():
        if setting in settings.missing_weights and can_be_had(weights, ask_hub):
            log.warning(
                "The %s %s, which %s, can be had now. `streamfaces rebuild %s --%s %s` adds it.",
                *(name, setting, gain, path, setting, name),
            )


def _default_network() -> FeatureChoice | None:
    try:
        fetch(SFACE)
    except WeightsUnavailable as error:
        log.warning(
            "Using eigenfaces alone, which need several views of a person and seldom know them in another room: %s "
            "Then `streamfaces rebuild MODEL --network sface` adds the network.",
            error,
        )
        return None
    return FeatureChoice(DEFAULT_NETWORK)
