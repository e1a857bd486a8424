"""The few numbers behind scores and thresholds that can only be measured.

`python -m benchmarks.calibration` fits STARTER and SFACE to one group of people and conditions, and reports on others.
It leaves `room_spread` and `deviation` alone: small galleries cannot tell them from the means, and large ones need
them to raise the threshold.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class EigenCalibration:
    """How strangers score under a metric. See threshold.py for the reasoning."""

    # The cosine between the lasting parts of two people in one room has this mean and spread.
    room_mean: float
    room_spread: float
    # Any one sample may be a clean photo from the stranger's own room, whatever the others look like. So the agreement
    # of n samples counts as at least `least_agreement / n ** fall_with_samples`.
    least_agreement: float
    fall_with_samples: float
    most_agreement: float  # near-identical frames say nothing more about strangers
    # A poor camera makes its samples unusual, lowers their agreement, and still leaves its mark on strangers.
    per_unusualness: float = 0.0
    # Whether unusualness has taken out what the metric does not know. If not, the threshold must allow for that.
    knows_the_unusual: bool = True


@dataclass(frozen=True)
class NetworkCalibration:
    """How strangers score under a network, once what their setting explains is taken out."""

    mean: float
    deviation: float
    same_setting: float  # the cosine that one and the same pose, light and camera add
    eigenface_share: float = 0.1  # of the joint score


# For Gabor features under the default methods, where the starter tells how unusual each face is.
STARTER = EigenCalibration(
    room_mean=0.285,
    room_spread=0.07,
    least_agreement=1.476,
    fall_with_samples=1.291,
    most_agreement=0.768,
    per_unusualness=0.163,
)
SFACE = NetworkCalibration(mean=0.216, deviation=0.06, same_setting=0.448, eigenface_share=0.08)

# Other features, methods and networks cannot all be measured beforehand, so these two leave a wide margin.
ANY_METRIC = EigenCalibration(0.15, 0.09, 0.7, 0.9, 0.62, knows_the_unusual=False)
ANY_NETWORK = NetworkCalibration(0.17, 0.1, 0.45)
