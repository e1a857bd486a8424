"""Painting over a mask or dark glasses, so that the rest of the face can be read.

The edge of a cover is far stronger than anything in a face. It drowns the features of the brows and cheeks beside it,
and misleads the landmarks. So the cover's outline is traced, the average face is painted in, and the face is aligned
again by what is left. `benchmarks/retouching.py` learns the numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from streamfaces.faces.geometry import TEMPLATE, similarity, warp
from streamfaces.faces.landmarks import VIEWS
from streamfaces.faces.quality import WHITE
from streamfaces.faces.starter import packaged_arrays

DARKEST = 8  # added to every grey level, so that the noise in black stays small
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32) + DARKEST)  # on this scale, brighter light only adds a constant
GUESSED_FROM = 64
SAME_SHADE, OPAQUE = 0.25, 0.75  # in LOG_LEVELS, and the share of a cover that is so near to its median
SAME_COLOUR = 0.15  # in LOG_LEVELS, in each of blue, green and red
MIDDLE = np.s_[30:102:3, 26:86:3]  # of a crop, which holds no hair or background
LANDMARK_VIEW = VIEWS[-1]
HALVINGS = 4  # of a crop, after which one pixel is as large as a lens
TRUST_IN_COARSER = 0.05  # beside the visible share of a pixel


@dataclass(frozen=True, eq=False)
class Retoucher:
    """It works on grey crops. `hidden` says for each of their pixels, from 0 to 1, how surely it is covered."""

    average_face: np.ndarray  # in LOG_LEVELS
    usual_view: np.ndarray  # the mean of LANDMARK_VIEW's descriptions of bare faces
    guesses: np.ndarray  # (GUESSED_FROM + 1, side, side), from a cover's coefficients to a coarse map of it
    clue_weights: np.ndarray  # from the clues, and a constant, to the log odds that a pixel is covered
    regressions: np.ndarray  # for each stage, from a view to the landmarks' errors

    def guessed(self, cover: np.ndarray) -> np.ndarray:
        """Roughly where a cover lies, given what it adds along the starter's leading components."""
        coarse = np.tensordot(cover, self.guesses[:-1], 1) + self.guesses[-1]
        return cv2.resize(coarse, self.average_face.shape).clip(0, 1)

    def traced(self, face: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Which pixels are hidden."""
        log_odds = np.tensordot(self.clue_weights[:-1], clues_of(face, guess), 1) + self.clue_weights[-1]
        return (log_odds + 0.5).clip(0, 1)

    def painted_over(self, face: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """The hidden pixels show the average face, in the light of the pixels around them."""
        own = cv2.LUT(face, LOG_LEVELS) - self.average_face
        own += hidden * (_spread_inwards(own * (1 - hidden), 1 - hidden, HALVINGS) - own)
        return cv2.convertScaleAbs(cv2.exp(own + self.average_face).clip(DARKEST) - DARKEST)

    def realignment(self, face: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """The transform that aligns a face by its visible part, once the rest is painted over."""
        landmarks = [TEMPLATE]
        for regression in self.regressions:
            landmarks = LANDMARK_VIEW.corrected(*self.look([face], [hidden], landmarks), regression)
        return similarity(landmarks[0], TEMPLATE)

    def look(
        self, faces: Sequence[np.ndarray], hidden: Sequence[np.ndarray], guesses: Sequence[np.ndarray]
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """As `LandmarkStage.look`, but a hidden place says nothing."""
        descriptions, transforms = LANDMARK_VIEW.look(faces, guesses)
        views = (warp(part, to_view, LANDMARK_VIEW.side) for part, to_view in zip(hidden, transforms, strict=True))
        shown = np.array([shown_in_cells(view, LANDMARK_VIEW.grid).ravel() for view in views]) ** 2
        return (descriptions - self.usual_view) * np.tile(shown, len(self.usual_view) // shown.shape[1]), transforms


@cache
def packaged_retoucher() -> Retoucher:
    return Retoucher(**{name: array.astype(np.float32) for name, array in packaged_arrays("retouching").items()})


def is_opaque(face: np.ndarray, guess: np.ndarray) -> bool:
    """Whether something of one shade lies there. Spectacles, shadows and too much light leave a face to read."""
    counts, distances = _shades(face, guess)
    return bool(counts[:WHITE] @ (distances[:WHITE] < SAME_SHADE) >= OPAQUE * counts.sum())


def is_skin(crop: np.ndarray, guess: np.ndarray) -> bool:
    """Whether what lies there has the colour of the rest of the face, as a hand has. Its edges do little harm."""
    from_bare_to_covered = crop[MIDDLE].reshape(-1, 3)[guess[MIDDLE].ravel().argsort()]
    quarters = np.sort(from_bare_to_covered.reshape(4, -1, 3), axis=1)
    bare, covered = LOG_LEVELS[quarters[[0, -1], quarters.shape[1] // 2]]  # the median colours
    return bool(np.abs(bare - covered).max() < SAME_COLOUR)


def clues_of(face: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """Maps of what speaks for a cover: the guess, and a shade like that of the pixels which are most surely covered."""
    counts, distances = _shades(face, guess)
    alike = cv2.LUT(face, 1 / (1 + (distances / (4 * _median(distances, counts) + 0.08)) ** 2))
    near, both = _blurred(alike, 1), alike * guess
    return np.array(
        [guess, guess**2, guess**0.5, alike, near, _blurred(alike, 2.5), both, _blurred(both, 4), near * guess]
    )


def shown_in_cells(hidden: np.ndarray, cells: int) -> np.ndarray:
    """The visible share of each cell of a square grid, and of the little way that filters reach beyond it."""
    return 1 - cv2.resize(_blurred(hidden, 2), (cells, cells), interpolation=cv2.INTER_AREA)


def _shades(face: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each grey level, how much of the surely covered part has it, and how far it is from that part's median."""
    counts = np.bincount(face.ravel(), np.square(guess * guess).ravel(), len(LOG_LEVELS)) + 1e-9
    return counts, np.abs(LOG_LEVELS - _median(LOG_LEVELS, counts))


def _spread_inwards(weighted: np.ndarray, weights: np.ndarray, halvings: int) -> np.ndarray:
    """Each pixel's weighted mean over the smallest surroundings that have some weight."""
    sums, shares = _blurred(weighted, 1), _blurred(weights, 1)
    if halvings:
        coarser = cv2.pyrUp(_spread_inwards(cv2.pyrDown(weighted), cv2.pyrDown(weights), halvings - 1))
    else:
        coarser = weighted.sum() / (weights.sum() + 1e-6)
    return (sums + TRUST_IN_COARSER * coarser) / (shares + TRUST_IN_COARSER)


def _median(values: np.ndarray, counts: np.ndarray) -> np.float32:
    order = values.argsort()
    return values[order[np.searchsorted(counts[order].cumsum(), counts.sum() / 2)]]


def _blurred(picture: np.ndarray, deviation: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), deviation)
