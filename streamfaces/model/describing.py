"""From a face's features to its embedding, by way of its picture if the independent components find a cover on it."""

from collections.abc import Callable

import numpy as np

from streamfaces.faces.crops import CROP_SIDE, grey, inner_face
from streamfaces.faces.features.choice import DEFAULT_FEATURES
from streamfaces.faces.features.classical import Gabor
from streamfaces.faces.geometry import warp
from streamfaces.faces.retouching import GUESSED_FROM, is_opaque, is_skin, packaged_retoucher, shown_in_cells
from streamfaces.model.matching.metric import Embedded, Metric
from streamfaces.model.settings import Settings
from streamfaces.model.starter import packaged_starter

type CropOf = Callable[[int], np.ndarray]  # from a row's number to its crop, which few faces are asked for

# For each feature of a painted face. A coarse filter reaches further into the paint, so it counts for less.
_WAVELENGTHS = np.repeat([wavelength for wavelength, _ in Gabor.scales], Gabor.width // len(Gabor.scales))
FILTER_WEIGHTS = np.sqrt(_WAVELENGTHS.min() / _WAVELENGTHS, dtype=np.float32)


def describe(settings: Settings, metric: Metric, rows: np.ndarray, crop_of: CropOf) -> Embedded:
    return metric.describe(*retouched(settings, metric, rows, crop_of))


def visibility_of(settings: Settings, metric: Metric, rows: np.ndarray, crop_of: CropOf) -> np.ndarray:
    """For each feature, from 0 where something hides the face to 1 where nothing does."""
    rows, unpainted = retouched(settings, metric, rows, crop_of)
    return np.minimum(metric.visibility(rows), 1 if unpainted is None else unpainted / FILTER_WEIGHTS)


def retouched(
    settings: Settings, metric: Metric, rows: np.ndarray, crop_of: CropOf
) -> tuple[np.ndarray, np.ndarray | None]:
    """The (n, d) rows with opaque covers painted over, and how much each feature still counts if there were any."""
    if metric.usual is None or metric.usual.covers is None:
        return rows, None
    added, worn = metric.usual.covers.on(rows - metric.mean)
    painted = {}
    for place in np.flatnonzero(worn == 1).tolist():
        cover = packaged_starter(DEFAULT_FEATURES).basis.space.components[:GUESSED_FROM] @ added[place]
        crop, guess = crop_of(place), packaged_retoucher().guessed(cover)
        if is_opaque(face := grey(crop), guess) and not is_skin(crop, guess):
            painted[place] = _painted_over(settings, face, guess)
    if not painted:
        return rows, None
    rows, unpainted = rows.astype(np.float32), np.ones(rows.shape, np.float32)
    for place, (row, weights) in painted.items():
        rows[place], unpainted[place] = row, weights
    return rows, unpainted


def _painted_over(settings: Settings, face: np.ndarray, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The face's new row, and how much each feature of that counts."""
    retoucher = packaged_retoucher()
    hidden = retoucher.traced(face, guess)
    face = retoucher.painted_over(face, hidden)
    if settings.framing is None:  # faces that are framed otherwise do not have their landmarks at the template's
        transform = retoucher.realignment(face, hidden)
        face, hidden = warp(face, transform, CROP_SIDE), warp(hidden, transform, CROP_SIDE)
    down, across = Gabor.grid
    shown = shown_in_cells(inner_face(hidden), down)
    both_sides = (shown + shown[:, ::-1])[:, :across] / 2  # as the features add the face's mirror image
    return settings.features.load()(face[None])[0], np.resize(both_sides, Gabor.width) * FILTER_WEIGHTS
