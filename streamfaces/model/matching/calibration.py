"""The few numbers behind scores and thresholds that can only be measured.

`python -m benchmarks.calibration` fits UNUSUAL, STARTER and SFACE to one group of people and conditions, and reports
on others. It leaves four alone. Small galleries cannot tell `room_spread` and `deviation` from the means, and large
ones need them to raise the threshold. `room_mean` is that of two look-alikes at one camera, whom an average would hide.
`same_lens` is set by hand, since only two conditions bend a face, and SFACE's `same_setting` is raised from its fitted
0.31, which keeps a margin for conditions that nobody has drawn.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class UnusualnessCalibration:
    """How much cosine two strangers gain from each sign of something unknown. See unusualness.py."""

    per_length: float
    per_leading_length: float
    usual_leading_length: float  # up to which it is no sign of anything
    per_both_lengths: float
    usual_both_lengths: float
    cover_edges: float  # what two like covers still add after they are left out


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
    same_lens: float = 0.0  # how much it counts that two faces are bent alike, which is known for SFace only


# For Gabor features under the default methods, where the starter tells how unusual each face is.
UNUSUAL = UnusualnessCalibration(
    per_length=0.238,
    per_leading_length=0.47,
    usual_leading_length=1.191,
    per_both_lengths=0.689,
    usual_both_lengths=1.265,
    cover_edges=0.117,
)
STARTER = EigenCalibration(
    room_mean=0.3,
    room_spread=0.07,
    least_agreement=1.762,
    fall_with_samples=1.381,
    most_agreement=0.858,
    per_unusualness=0.156,
)
SFACE = NetworkCalibration(mean=0.22, deviation=0.06, same_setting=0.33, eigenface_share=0.08, same_lens=10)

# Other features, methods and networks cannot all be measured beforehand, so these two leave a wide margin.
ANY_METRIC = EigenCalibration(0.15, 0.09, 0.7, 0.9, 0.62, knows_the_unusual=False)
ANY_NETWORK = NetworkCalibration(0.17, 0.1, 0.45)
