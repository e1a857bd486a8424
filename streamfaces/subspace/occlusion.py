"""Finding covered parts of flattened pictures by their texture: far flatter or far rougher than is usual there.

A basis cannot see a cover whose shade is plausible, and learns one that always lies in the same place.
Texture gives both away.
"""

from dataclasses import dataclass

import numpy as np

LEAST_SIDE = 12
GRID_EVIDENCE = 0.2  # correlation between the steps along one line of a picture and along the next
USUALLY_FLAT = 0.6  # a place that is flat in this share of the rows is background
ROUGHER = 5.0  # than is usual at that place and in that picture
ROWS_FOR_WIDTH = 64  # from which the pictures' width is guessed


@dataclass(frozen=True, eq=False)
class Texture:
    """What is usual at each place of (height, width) pictures."""

    shape: tuple[int, int]
    background: np.ndarray
    roughness: np.ndarray

    def covers(self, rows: np.ndarray) -> np.ndarray:
        """Which values of the (n, d) rows are hidden."""
        pictures = rows.reshape(len(rows), *self.shape)
        roughness = _roughness(pictures)
        own = np.median(roughness[:, ::2, ::2], axis=(1, 2), keepdims=True)
        rough = roughness > ROUGHER * np.maximum(self.roughness, own)
        rough = _dilated(_eroded(rough, 2), 2)  # a patch of under 5x5 is a detail of the face
        return (rough | _flat(pictures) & ~self.background).reshape(rows.shape)


def texture_of(rows: np.ndarray) -> Texture | None:
    """None unless the floating-point rows are grey pictures, line after line."""
    size = rows.shape[1]
    widths = [width for width in range(LEAST_SIDE, size // LEAST_SIDE + 1) if size % width == 0]
    if not widths:
        return None
    steps = np.sign(np.diff(rows[:: -(-len(rows) // ROWS_FOR_WIDTH)]))
    alike = {width: float(np.mean(steps[:, width:] * steps[:, :-width])) for width in widths}
    if max(alike.values()) <= GRID_EVIDENCE * np.mean(steps**2):
        return None
    width = max(widths, key=alike.__getitem__)
    pictures = rows.reshape(len(rows), -1, width)
    background = _flat(pictures).mean(axis=0) > USUALLY_FLAT
    return Texture((size // width, width), background, np.median(_roughness(pictures), axis=0))


def _flat(pictures: np.ndarray) -> np.ndarray:
    """The pixels in any square of 5x5 equal values."""
    level = _around(np.maximum, pictures) == _around(np.minimum, pictures)
    return _dilated(_eroded(level, 1), 2)


def _roughness(pictures: np.ndarray) -> np.ndarray:
    """Bending both along and across the lines, which an edge lacks."""
    padded = np.pad(pictures, ((0, 0), (1, 1), (1, 1)), "reflect")
    return _around(np.add, np.abs(np.diff(np.diff(padded, 2, axis=1), 2, axis=2)))


def _eroded(marks: np.ndarray, pixels: int) -> np.ndarray:
    for _ in range(pixels):
        marks = _around(np.logical_and, marks)
    return marks


def _dilated(marks: np.ndarray, pixels: int) -> np.ndarray:
    return ~_eroded(~marks, pixels)


def _around(combine: np.ufunc, pictures: np.ndarray) -> np.ndarray:
    """Combines the 3x3 values around each pixel."""
    padded = np.pad(pictures, ((0, 0), (1, 1), (1, 1)), "edge")
    lines = combine(combine(padded[:, :-2], padded[:, 1:-1]), padded[:, 2:])
    return combine(combine(lines[..., :-2], lines[..., 1:-1]), lines[..., 2:])
