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

DEFAULT_WRONG_NAMES = 0.005
LEAST_WRONG_NAMES, MOST_WRONG_NAMES = 1e-9, 0.5

# The constants below are empirical: docs/accuracy.md says on which faces they were chosen, and what they achieve.
# The cosine between the lasting parts of two people in one room has this mean and spread.
ROOM_MEAN = 0.15
ROOM_SPREAD = 0.09
# What two people share weighs more in an embedding of few dimensions, so that mean grows with the metric's noise.
ROOM_MEAN_PER_NOISE = 1.9
# Any one sample may be a clean photo from the stranger's own room, whatever the others look like. So the agreement
# counts as at least this for one sample, and that minimum falls almost in proportion as samples are added.
ONE_PHOTO_AGREEMENT = 0.7
FALL_WITH_SAMPLES = 0.9  # the exponent
MOST_AGREEMENT = 0.6  # near-identical frames say nothing more about strangers

# From this many enrolled people, and up to that many, their likeness to each other is measured.
FEWEST_COMPARED = 4
PEOPLE_COMPARED = 256
ONE_DEVIATION_QUANTILES = (0.16, 0.5, 0.84)


def agreement_of(embeddings: np.ndarray) -> float:
    """The cosine between a person's samples, as far as it can be trusted.

    The mean alone would take a clean clip with a moving head for noisy, so each sample's closest counts half.
    """
    count = len(embeddings)
    others = (embeddings @ embeddings.T)[~np.eye(count, dtype=bool)].reshape(count, count - 1)
    measured = float(others.mean() + others.max(axis=1).mean()) / 2 if count > 1 else 0.0
    return max(min(measured, MOST_AGREEMENT), ONE_PHOTO_AGREEMENT / count**FALL_WITH_SAMPLES)


def stranger_scores(
    templates: np.ndarray, agreements: np.ndarray, counts: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of strangers' scores against each person.

    `templates` are those of the first people. If they are more alike than usual, so will strangers be.
    """
    # The share of a template's variance that is lasting, by the Spearman-Brown formula for a mean of samples.
    reliabilities = counts * agreements / (1 + (counts - 1) * agreements)
    mean, spread = ROOM_MEAN + ROOM_MEAN_PER_NOISE * noise, ROOM_SPREAD
    if len(templates) >= FEWEST_COMPARED:
        first, second = np.triu_indices(len(templates), 1)
        dilution = np.sqrt(reliabilities[first] * reliabilities[second])
        cosines = (templates @ templates.T)[first, second] / dilution
        # Quantiles, so that one person enrolled under two names changes nothing.
        low, middle, high = np.quantile(cosines, ONE_DEVIATION_QUANTILES)
        lasting_variance = ((high - low) / 2) ** 2 - (noise / np.median(dilution)) ** 2
        mean, spread = max(mean, middle), np.sqrt(max(spread**2, lasting_variance))
    dilution = np.sqrt(agreements * reliabilities)
    return mean * dilution, np.hypot(noise, spread * dilution)


def deviations_for(wrong_names: float, people: int) -> float:
    """How many deviations keep a stranger below every person's threshold, but for this share of them."""
    return -NormalDist().inv_cdf(wrong_names / max(people, 1))


def check_wrong_names(wrong_names: object) -> None:
    if not isinstance(wrong_names, Real) or not LEAST_WRONG_NAMES <= float(wrong_names) <= MOST_WRONG_NAMES:
        raise StreamfacesError(
            f"wrong_names={wrong_names!r} is no share between {LEAST_WRONG_NAMES:.9f} and {MOST_WRONG_NAMES}. "
            "For 0.5% of strangers, give 0.005."
        )
