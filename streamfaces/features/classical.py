"""Features that need no network: pixels, pixels without their lighting, and Gabor magnitudes."""

import cv2
import numpy as np

from streamfaces.features.base import WINDOW_SIDE, WindowFeatures
from streamfaces.features.gabor_bank import GaborBank


class Pixels(WindowFeatures):
    def of_windows(self, windows: np.ndarray) -> np.ndarray:
        return windows.reshape(len(windows), self.width)


class Lighting(WindowFeatures):
    """Gamma, a difference of Gaussians and contrast equalisation (Tan and Triggs 2010)."""

    def __init__(self) -> None:
        identity = np.eye(WINDOW_SIDE, dtype=np.float32)
        self._fine, self._coarse = (cv2.GaussianBlur(identity, (13, 1), sigma) for sigma in (0.7, 2.0))

    def of_windows(self, windows: np.ndarray) -> np.ndarray:
        levels = (windows + np.float32(1)) ** np.float32(0.2)
        detail = self._fine.T @ levels @ self._fine - self._coarse.T @ levels @ self._coarse
        rows = detail.reshape(len(windows), self.width)
        rows /= np.abs(rows).mean(axis=1, keepdims=True) + 1e-4
        return np.tanh(rows / 2)


class Gabor(WindowFeatures):
    """Gabor magnitudes of a face plus those of its mirror image, of which one half says it all."""

    components = 400
    independent_components = 16

    def __init__(self) -> None:
        self._bank = GaborBank(WINDOW_SIDE, ((3, 2), (4.5, 2), (6.7, 1), (10, 1)), orientations=8, grid=16)
        self._mirrored = -np.arange(8) % 8

    def of_windows(self, windows: np.ndarray) -> np.ndarray:
        maps = self._bank(windows)
        return (maps[..., :8] + maps[..., :7:-1][:, :, self._mirrored]).reshape(len(windows), self.width)

    def picture(self, row: np.ndarray) -> np.ndarray:
        """A stroke at each place and orientation, as bright as that orientation is strong there."""
        half = row.reshape(4, 8, 16, 8)[:3].mean(axis=0)
        maps = np.concatenate([half, half[self._mirrored][..., ::-1]], axis=-1)
        angles = np.pi * np.arange(8)[:, None, None] / 8
        down, across = np.mgrid[-3.5:4, -3.5:4]
        strokes = np.exp(-((across * np.cos(angles) + down * np.sin(angles)) ** 2))
        strokes *= np.hypot(down, across) < 4.3
        cells = np.einsum("oyx,oij->yixj", maps - maps.mean(axis=0), strokes)
        return cells.reshape(128, 128)
