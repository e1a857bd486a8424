"""The covers that the starter is taught: cloth over mouth and nose, dark glasses, patches, hats and things in hand.

They vary in shape, place and material far more than real ones, so that the starter learns where a face is hidden and
not what one mask looks like. Those in conditions.py, on which it is measured, are drawn otherwise.
"""

import cv2
import numpy as np

from streamfaces.faces.geometry import TEMPLATE

type Random = np.random.Generator


def covered(picture: np.ndarray, random: Random, margin: int = 0) -> np.ndarray:
    """A grey, aligned face with one cover on it. `margin` is what the picture has around the usual crop."""
    return with_cover(picture, random, margin)[0]


def with_cover(picture: np.ndarray, random: Random, margin: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The same, and the share of each pixel that lies within the cover's outline."""
    shape = random.choice([cloth, glasses, patch, thing, hat], p=[0.3, 0.27, 0.13, 0.2, 0.1])
    y, x = np.indices(picture.shape, np.float32) - margin
    tilt = random.normal(0, 0.05)
    x, y = x + tilt * (y - 64) + random.normal(0, 2), y - tilt * (x - 56)
    share = cv2.GaussianBlur(shape(x, y, random).astype(np.float32), (0, 0), random.uniform(0.4, 1.3))
    dark = shape in (glasses, patch) and random.random() < 0.75
    material = _material(picture.shape, random.uniform(5, 60) if dark else random.uniform(15, 245), random)
    opacity = random.uniform(0.7, 1) if dark and random.random() < 0.3 else 1  # the eyes show through tinted glass
    return (picture + share * opacity * (material - picture)).clip(0, 255).astype(np.uint8), share


def cloth(x: np.ndarray, y: np.ndarray, random: Random) -> np.ndarray:
    """A mask or a scarf, whose upper edge falls away from the nose."""
    top = random.uniform(58, 72) + random.uniform(0, 13) * (np.abs(x - 56) / 40) ** random.uniform(0.8, 2.2)
    half_width = random.uniform(34, 56) - random.uniform(0, 14) * (np.maximum(y - 70, 0) / 35) ** 2
    return (y > top) & (np.abs(x - 56) < half_width) & (y < random.uniform(106, 140))


def glasses(x: np.ndarray, y: np.ndarray, random: Random) -> np.ndarray:
    """Two lenses, from round to square, and the frame between and beside them."""
    height, across = TEMPLATE[0, 1] + random.normal(1.5, 2), np.abs(x - 56)
    lens = _blob(
        across - random.uniform(17, 20), y - height, *random.uniform((12, 7), (18, 15)), random.uniform(1.8, 4)
    )
    frame = (np.abs(y - height + random.uniform(0, 6)) < random.uniform(0.8, 2.5)) & (across < random.uniform(20, 46))
    return lens | frame


def patch(x: np.ndarray, y: np.ndarray, random: Random) -> np.ndarray:
    """Over either eye, stuck on or held by a band."""
    across, down = (x - 56) * random.choice([-1, 1]) + 18, y - TEMPLATE[0, 1] - random.normal(0, 2)
    band = np.abs(down + random.uniform(0, 0.8) * across + random.uniform(-3, 6)) < random.uniform(-0.5, 2)
    return _blob(across, down, *random.uniform((9, 7), (16, 13)), random.uniform(1.8, 4)) | band


def hat(x: np.ndarray, y: np.ndarray, random: Random) -> np.ndarray:
    return y < random.uniform(32, 48) + random.uniform(-8, 10) * ((x - 56) / 40) ** 2


def thing(x: np.ndarray, y: np.ndarray, random: Random) -> np.ndarray:
    """A hand, a cup or a telephone, anywhere."""
    turned = (x - random.uniform(24, 88) + 1j * (y - random.uniform(40, 104))) * np.exp(1j * random.uniform(0, np.pi))
    return _blob(turned.real, turned.imag, *random.uniform((10, 7), (30, 18)), random.uniform(1.5, 5))


def _blob(x: np.ndarray, y: np.ndarray, half_width: float, half_height: float, squareness: float) -> np.ndarray:
    return np.abs(x / half_width) ** squareness + np.abs(y / half_height) ** squareness < 1


def _material(size: tuple[int, int], level: float, random: Random) -> np.ndarray:
    """Smooth or patterned, with folds or reflections."""
    coarseness = np.exp(random.uniform(0, np.log(10), 2))
    pattern = cv2.GaussianBlur(random.normal(size=size).astype(np.float32), (0, 0), coarseness[0], sigmaY=coarseness[1])
    return level + pattern / pattern.std() * min(np.exp(random.uniform(0, np.log(25))), level / 3)
