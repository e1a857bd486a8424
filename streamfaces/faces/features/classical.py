"""Features that need no network: pixels, pixels without their lighting, and Gabor magnitudes."""

from functools import cached_property

import cv2
import numpy as np

from streamfaces.faces.alignment import Framing, can_align
from streamfaces.faces.crops import WINDOW_SIDE
from streamfaces.faces.features.base import WindowFeatures
from streamfaces.faces.gabor_bank import GaborBank
from streamfaces.faces.starter import packaged_arrays


class Pixels(WindowFeatures):
    row_type = np.uint8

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

    starter = "gabor"
    grid = (16, 8)
    scales = ((3, 2), (4.5, 2), (6.7, 1), (10, 1))

    def __init__(self) -> None:
        self._bank = GaborBank(WINDOW_SIDE, self.scales, orientations=8, grid=16, bands=(4, 2), mirrored=True)

    def of_windows(self, windows: np.ndarray) -> np.ndarray:
        return self._bank(windows)

    @classmethod
    def default_components(cls, width: int) -> int:
        return 400

    @classmethod
    def framing_for(cls, typical: Framing) -> Framing:
        """These features gain from alignment, wherever the pictures leave room for it."""
        return None if typical is None or can_align(typical) else typical

    def map_of(self, values: np.ndarray) -> np.ndarray:
        half = values.reshape(-1, *self.grid).mean(axis=0)
        return np.hstack([half, half[:, ::-1]])

    def picture(self, row: np.ndarray) -> np.ndarray:
        """The pixels that go with these features on average, by a linear regression over the starter's faces."""
        half = (self._decoder[0] @ row @ self._decoder[1]).reshape(WINDOW_SIDE, -1)
        return np.hstack([half, half[:, ::-1]])

    @cached_property
    def _decoder(self) -> tuple[np.ndarray, np.ndarray]:
        starter, decoder = packaged_arrays("gabor"), packaged_arrays("decoder")["pixels"].astype(np.float32)
        return decoder_axes(starter["components"][: len(decoder) - 1], starter["mean"]), decoder


def decoder_axes(components: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The components, and the rest of the mean, which lets one linear map draw both faces and directions."""
    components = components.astype(np.float32)
    rest = mean - components @ mean @ components
    return np.vstack([components, rest / np.linalg.norm(rest)])
