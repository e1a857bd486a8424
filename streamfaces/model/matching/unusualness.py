"""Noticing what the basis has never seen.

Whatever two pictures share and the basis does not know would count as identity: a mask, a tight crop, a burnt-out
cheek. Such a thing makes a row longer than a face's usually is (Turk and Pentland's distance from face space). Where
the excess lies in one part of the face, that part is left out of the comparison. What remains of it is the face's
unusualness, and the product of two faces' unusualness is the cosine that they may have without being one person.
"""

from functools import cache

import cv2
import numpy as np

# A place fades out once its energy is this many times the face's own level, by this power of the excess.
FADING_FROM, FADING_POWER = 1.3, 3
LEVEL_QUANTILE = 0.2  # of the places, so that the level is right even if most of the face is covered
LOWEST_LEVEL = 0.75  # or a very average part of a face would make the rest seem covered

# The whole face's squared length, as a multiple of the usual one, from which it may be covered, and surely is.
COVERED = (1.15, 1.3)
COVER_EDGES = 0.14  # the cosine that two like covers still add after they are left out


def energy_map(squares: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """From (..., d) squared features, whose last axes are the places of `grid`, their smoothed sum at each place."""
    smoothing = _smoothing(grid)
    return squares.reshape(*squares.shape[:-1], squares.shape[-1] // len(smoothing), len(smoothing)).sum(-2) @ smoothing


def visibility(rows: np.ndarray, usual_energy: np.ndarray) -> np.ndarray:
    """For each feature of (..., d) centred rows, from 0 where something hides the face to 1 where nothing does."""
    energy = energy_map(rows * rows, usual_energy.shape) / usual_energy.ravel() + 1e-9
    place = round(LEVEL_QUANTILE * (usual_energy.size - 1))
    level = np.maximum(np.partition(energy, place)[..., place, None], LOWEST_LEVEL)
    return np.tile(np.minimum(FADING_FROM * level / energy, 1) ** FADING_POWER, rows.shape[-1] // usual_energy.size)


def unusualness(whole: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """From 0 to 1, given the squared length of the whole face and of its visible part, as multiples of the usual."""
    unexplained = 1 - 1 / np.maximum(visible, 1)
    return np.sqrt(np.minimum(unexplained + np.interp(whole, COVERED, (0, COVER_EDGES)), 1), dtype=np.float32)


def beyond[T: (float, np.ndarray)](cosine: T, shared: T) -> T:
    """The cosine of what is left of two unit rows without a part that both have, and which adds `shared` to it."""
    return (cosine - shared) / (1.001 - shared) * 1.001  # the margin keeps two wholly unusual faces finite


@cache
def _smoothing(grid: tuple[int, ...]) -> np.ndarray:
    places = np.eye(np.prod(grid), dtype=np.float32).reshape(-1, *grid)
    return np.array([cv2.GaussianBlur(place, (0, 0), 1, borderType=cv2.BORDER_REPLICATE).ravel() for place in places])
