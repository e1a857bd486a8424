"""Bringing pixels of any numeric type and range to eight bits."""

import cv2
import numpy as np

type ValueRange = tuple[float, float]

# In order of preference, the narrowest first.
USUAL_RANGES: tuple[ValueRange, ...] = (
    (0, 1),
    (-0.5, 0.5),
    (-1, 1),
    (0, 255),
    (-128, 127),
    (0, 2**10 - 1),
    (0, 2**12 - 1),
    (0, 2**14 - 1),
    (0, 2**16 - 1),
    (-(2**15), 2**15 - 1),
)
OVERSHOOT = 0.1  # resampling and added noise push floats a little past their range
LEAST_USE = 1 / 8  # values that fill less of a range were not made for it
SAMPLE_VALUES = 2**18
LEAST_STRETCH, MOST_STRETCH = 1.01, 4.0  # of pixels that are not square. Less does not show, and more is a mistake.


def guess_value_range(values: np.ndarray) -> ValueRange:
    """The values that stand for black and white: a usual range that fits, or else the observed one."""
    values = values.ravel()[:: (values.size // SAMPLE_VALUES) | 1]
    slack = OVERSHOOT if values.dtype.kind == "f" else 0.0
    values = values[np.isfinite(values)].astype(np.float64)
    if not values.size or not values.any():
        return (0, 255)
    # A few hot pixels must not darken everything else.
    least, most = np.quantile(values, [0.0005, 0.9995], method="nearest").tolist()
    for black, white in USUAL_RANGES:
        span = white - black
        if black - slack * span <= least and most <= white + slack * span and most - least >= LEAST_USE * span:
            return (black, white)
    if most > least:
        return (least, most)
    return next((usual for usual in USUAL_RANGES if usual[0] <= most <= usual[1]), (-abs(most), abs(most)))


def to_uint8(values: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """Scale `value_range` to 0..255 and clip."""
    black, white = value_range
    if values.dtype == np.uint8 and value_range == (0, 255):
        return values
    with np.errstate(all="ignore"):
        scaled = np.subtract(values, black, dtype=np.result_type(values.dtype, np.float32))
        scaled *= 255 / (white - black)
        np.clip(scaled, 0, 255, out=scaled)
        return np.rint(scaled, out=scaled).astype(np.uint8)


def to_bgr(picture: np.ndarray) -> np.ndarray:
    """A grey or BGR uint8 picture as BGR."""
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture


def square_size(width: int, height: int, ratio: float) -> tuple[int, int]:
    """The size at which pixels that are `ratio` times as wide as high become square, without losing any."""
    if not LEAST_STRETCH < max(ratio, 1 / ratio) <= MOST_STRETCH:
        return width, height
    return (round(width * ratio), height) if ratio > 1 else (width, round(height / ratio))
