"""Noticing what the basis has never seen.

Whatever two pictures share and the basis does not know would count as identity: a mask, a tight crop, a burnt-out
cheek. Such a thing makes a row longer than a face's usually is (Turk and Pentland's distance from face space). Where
the excess lies in one part of the face, that part is left out of the comparison. What remains of it is the face's
unusualness, and the product of two faces' unusualness is the cosine that they may have without being one person.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from streamfaces.model.matching.calibration import UNUSUAL, UnusualnessCalibration

# A place fades out once its energy is this many times the face's own level, by this power of the excess.
FADING_FROM, FADING_POWER = 1.3, 3
LEVEL_QUANTILE = 0.2  # of the places, so that the level is right even if most of the face is covered
LOWEST_LEVEL = 0.75  # or a very average part of a face would make the rest seem covered

# The share of a row that may be the same at every place, and how much any more lengthens it. Both are set by hand.
USUAL_PATTERN, PER_PATTERN = 0.18, 1.2

COVERED = (0.03, 0.15)  # the share of a face under a known cover from which its edges count, and count in full


class Signs(NamedTuple):
    """Of something unknown in one face or many. The lengths are squared, whitened, and multiples of the usual ones."""

    length: np.ndarray  # of the visible part
    leading_length: np.ndarray  # along the leading directions of the basis
    covered: np.ndarray  # the share of the face that known covers hide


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


def visibility_beside(added: np.ndarray, usual_energy: np.ndarray) -> np.ndarray:
    """The same, given what a cover has added to each row: the face's own share of the energy at each place."""
    layers = (added * added).reshape(*added.shape[:-1], -1, usual_energy.size)
    return np.tile(1 / (1 + layers.sum(axis=-2) / usual_energy.ravel()), layers.shape[-2])


def lengthening_by_pattern(rows: np.ndarray, places: int) -> np.ndarray:
    """By what factor the length of each of the (..., d) whitened rows understates what it may share with others.

    Stripes over the whole picture add the same at every place, and two pictures share all of that.
    """
    sums = rows.reshape(*rows.shape[:-1], -1, places).sum(axis=-1)
    share = np.vecdot(sums, sums) / (places * np.vecdot(rows, rows) + 1e-20)
    return 1 + PER_PATTERN * np.maximum(share - USUAL_PATTERN, 0) * (places > 1)


def unusualness(signs: Signs, calibration: UnusualnessCalibration = UNUSUAL) -> np.ndarray:
    """From 0 to 1.

    A sensor's noise makes a row long too, but no two pictures share it, and it hardly shows along the leading
    directions. So length alone counts for little, and most where those directions bear it out.
    """
    both = np.minimum(signs.length, signs.leading_length)
    shared = (
        calibration.per_length * _excess(signs.length)
        + calibration.per_leading_length * _excess(signs.leading_length / calibration.usual_leading_length)
        + calibration.per_both_lengths * _excess(both / calibration.usual_both_lengths)
    )
    return np.sqrt(np.minimum(shared + from_covers(signs, calibration) ** 2, 1), dtype=np.float32)


def from_covers(signs: Signs, calibration: UnusualnessCalibration = UNUSUAL) -> np.ndarray:
    """The unusualness that a face has from the edges of known covers alone."""
    return np.sqrt(calibration.cover_edges * np.interp(signs.covered, COVERED, (0, 1)), dtype=np.float32)


def _excess(length: np.ndarray) -> np.ndarray:
    """The share of a squared length that lies beyond the usual one."""
    return 1 - 1 / np.maximum(length, 1)


def beyond[T: (float, np.ndarray)](cosine: T, shared: T) -> T:
    """The cosine of what is left of two unit rows without a part that both have, and which adds `shared` to it."""
    return (cosine - shared) / (1.001 - shared) * 1.001  # the margin keeps two wholly unusual faces finite


@cache
def _smoothing(grid: tuple[int, ...]) -> np.ndarray:
    places = np.eye(np.prod(grid), dtype=np.float32).reshape(-1, *grid)
    return np.array([cv2.GaussianBlur(place, (0, 0), 1, borderType=cv2.BORDER_REPLICATE).ravel() for place in places])
