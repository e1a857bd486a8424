"""Finding pictures that are the same photo, also after it was brightened or saved in another format."""

import cv2
import numpy as np

from streamfaces.faces.crops import grey
from streamfaces.model.matching.metric import unit

SIDE = 32
SAME_PHOTO = 0.9995  # correlation of two fingerprints
BLOCK = 1024


def fingerprint(image: np.ndarray) -> np.ndarray:
    small = cv2.resize(grey(image).astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel()
    return unit(small - small.mean())


def duplicate_groups(fingerprints: np.ndarray) -> np.ndarray:
    """For each picture, the first one that a chain of duplicates joins it to."""
    groups = np.arange(len(fingerprints))
    for first in range(0, len(groups), BLOCK):
        alike = fingerprints[first : first + BLOCK] @ fingerprints[: first + BLOCK].T >= SAME_PHOTO
        for row in np.flatnonzero(alike.sum(axis=1) > 1):
            joined = np.unique(groups[np.flatnonzero(alike[row])])
            groups[np.isin(groups, joined)] = joined[0]
    return groups
