"""The score that a stranger rarely reaches, worked out for each enrolled person.

Think of an embedding as a lasting part (the person, and the room they are seen in) plus noise. Two people's
lasting parts have a cosine with a certain mean and spread. Noise dilutes that cosine by a factor which the
agreement among a person's own samples reveals (Spearman's correction for attenuation). So clean webcam
frames get a high threshold and varied snapshots a low one, with no tuning.
"""

from numbers import Real
from statistics import NormalDist

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.model.matching.calibration import EigenCalibration, NetworkCalibration

DEFAULT_WRONG_NAMES = 0.005
LEAST_WRONG_NAMES, MOST_WRONG_NAMES = 1e-9, 0.5

# What two people share weighs more in an embedding of few dimensions, so a room's mean grows with the metric's noise.
ROOM_MEAN_PER_NOISE = 1.9
CORRELATION = 0.3  # between the two opinions of a stranger
CLIP_MARGIN = 0.07
CLIP_SAMPLES = (8, 16)  # from which samples may come from a clip, and surely do

# From this many enrolled people, and up to that many, their likeness to each other is measured.
FEWEST_COMPARED = 4
PEOPLE_COMPARED = 256
ONE_DEVIATION_QUANTILES = (0.16, 0.5, 0.84)


type Spread = tuple[np.ndarray, np.ndarray]  # the mean and deviation of strangers' scores against each person


def agreement_of(likeness: np.ndarray) -> float:
    """How alike a person's samples are, given the likeness of each to each.

    The mean alone would take a clean clip with a moving head for noisy, so each sample's closest counts half.
    """
    count = len(likeness)
    others = likeness[~np.eye(count, dtype=bool)].reshape(count, count - 1)
    return float(others.mean() + others.max(axis=1).mean()) / 2 if count > 1 else 0.0


def stranger_scores(
    likeness: np.ndarray,
    agreements: np.ndarray,
    unusualness: np.ndarray,
    counts: np.ndarray,
    noise: float,
    calibration: EigenCalibration,
) -> Spread:
    """`likeness` is that of the first people to each other, for a metric that does not know the unusual."""
    least = calibration.least_agreement / counts**calibration.fall_with_samples
    agreements = np.minimum(np.maximum(agreements, least), calibration.most_agreement)
    # The share of a template's variance that is lasting, by the Spearman-Brown formula for a mean of samples.
    reliabilities = counts * agreements / (1 + (counts - 1) * agreements)
    dilution = np.sqrt(agreements * reliabilities)
    if calibration.knows_the_unusual:
        # A few samples that agree little come from several rooms, so less of their lasting part is any one room.
        room, spread = calibration.room_mean * reliabilities**2, calibration.room_spread
    else:
        room, spread = _in_this_gallery(likeness, reliabilities, noise, calibration)
    return room * dilution + calibration.per_unusualness * unusualness, np.hypot(noise, spread * dilution)


def _in_this_gallery(
    likeness: np.ndarray, reliabilities: np.ndarray, noise: float, calibration: EigenCalibration
) -> tuple[np.ndarray, float]:
    """The lasting parts' mean cosine and its spread. Where the enrolled are more alike than usual, so are strangers."""
    mean, spread = calibration.room_mean + ROOM_MEAN_PER_NOISE * noise, calibration.room_spread
    if len(likeness) >= FEWEST_COMPARED:
        first, second = np.triu_indices(len(likeness), 1)
        dilution = np.sqrt(reliabilities[first] * reliabilities[second])
        # Quantiles, so that one person enrolled under two names changes nothing.
        low, middle, high = np.quantile(likeness[first, second] / dilution, ONE_DEVIATION_QUANTILES)
        lasting_variance = ((high - low) / 2) ** 2 - (noise / np.median(dilution)) ** 2
        mean, spread = max(mean, middle), np.sqrt(max(spread**2, lasting_variance))
    return np.asarray(mean), spread


def joint_scores(eigenfaces: Spread, network: NetworkCalibration) -> Spread:
    """The spread of a weighted sum of the two scores."""
    share = network.eigenface_share
    own_mean, own = (share * part for part in eigenfaces)
    second_mean, second = (1 - share) * network.mean, (1 - share) * network.deviation
    return own_mean + second_mean, np.sqrt(own**2 + second**2 + 2 * CORRELATION * own * second)


def clip_margins(agreements: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What a joint threshold adds for people with a clip's worth of like samples.

    The camera that took those will watch a look-alike for many frames, and the network scores its own people far
    higher. Eigenfaces alone have no such room to spare.
    """
    return CLIP_MARGIN * np.maximum(agreements, 0) * np.interp(counts, CLIP_SAMPLES, (0, 1))


def deviations_for(wrong_names: float, people: int) -> float:
    """How many deviations keep a stranger below every person's threshold, but for this share of them."""
    return -NormalDist().inv_cdf(wrong_names / max(people, 1))


def check_wrong_names(wrong_names: object) -> None:
    if not isinstance(wrong_names, Real) or not LEAST_WRONG_NAMES <= float(wrong_names) <= MOST_WRONG_NAMES:
        raise StreamfacesError(
            f"wrong_names={wrong_names!r} is no share between {LEAST_WRONG_NAMES:.9f} and {MOST_WRONG_NAMES}. "
            "For 0.5% of strangers, give 0.005."
        )
