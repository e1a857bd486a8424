"""The score that a stranger rarely reaches, worked out for each enrolled person.

Think of an embedding as a lasting part (the person, and the room they are seen in) plus noise. Two people's
lasting parts have a cosine with a certain mean and spread. Noise dilutes that cosine by a factor which the
agreement among a person's own samples reveals (Spearman's correction for attenuation). So clean webcam
frames get a high threshold and varied snapshots a low one, with no tuning.
"""

from statistics import NormalDist

import numpy as np

from streamfaces.errors import StreamfacesError

DEFAULT_WRONG_NAMES = 0.005
# The cosine between the lasting parts of two people in one room. What they share weighs more in an embedding
# of few dimensions, so its mean grows with the metric's noise.
ROOM_MEAN, ROOM_MEAN_PER_NOISE, ROOM_SPREAD = 0.15, 1.9, 0.09
# Any one sample may be a clean photo from the stranger's own room, whatever the others look like.
ONE_PHOTO_AGREEMENT = 0.7
MOST_AGREEMENT = 0.6  # near-identical frames say nothing more about strangers
PEOPLE_COMPARED = 256


def agreement_of(embeddings: np.ndarray) -> float:
    """The cosine between a person's samples, as far as it can be trusted.

    The mean alone would take a clean clip with a moving head for noisy, so each sample's closest counts half.
    """
    count = len(embeddings)
    others = (embeddings @ embeddings.T)[~np.eye(count, dtype=bool)].reshape(count, count - 1)
    measured = float(others.mean() + others.max(axis=1).mean()) / 2 if count > 1 else 0.0
    return max(min(measured, MOST_AGREEMENT), ONE_PHOTO_AGREEMENT / count**0.9)


def stranger_scores(
    templates: np.ndarray, agreements: np.ndarray, counts: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of strangers' scores against each person.

    `templates` are those of the first people. If they are more alike than usual, so will strangers be.
    """
    reliabilities = counts * agreements / (1 + (counts - 1) * agreements)
    mean, spread = ROOM_MEAN + ROOM_MEAN_PER_NOISE * noise, ROOM_SPREAD
    if len(templates) >= 4:
        first, second = np.triu_indices(len(templates), 1)
        dilution = np.sqrt(reliabilities[first] * reliabilities[second])
        cosines = (templates @ templates.T)[first, second] / dilution
        # Quantiles, so that one person enrolled under two names changes nothing.
        low, middle, high = np.quantile(cosines, (0.16, 0.5, 0.84))
        lasting = ((high - low) / 2) ** 2 - (noise / np.median(dilution)) ** 2
        mean, spread = max(mean, middle), np.sqrt(max(spread**2, lasting))
    dilution = np.sqrt(agreements * reliabilities)
    return mean * dilution, np.hypot(noise, spread * dilution)


def deviations_for(wrong_names: float, people: int) -> float:
    """How many deviations keep a stranger below every person's threshold, but for this share of them."""
    if not 1e-9 <= wrong_names <= 0.5:
        raise StreamfacesError(f"A share of {wrong_names} wrong names is not between 0.000000001 and 0.5.")
    return -NormalDist().inv_cdf(wrong_names / max(people, 1))
