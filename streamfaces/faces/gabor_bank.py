"""Magnitudes of a bank of Gabor filters, computed as matrix products.

An isotropic Gabor filter is a row filter times a column filter. Evaluating those only where the result
is sampled takes two small products per filter, and the orientations that mirror each other share both.
"""

import numpy as np

ENVELOPE = 0.6  # the Gaussian's deviation, in wavelengths
BATCH = 8  # pictures at a time, so that the responses stay in the processor's cache


class GaborBank:
    """Turns (n, side, side) grey pictures into (n, scales, orientations, grid, grid) maps.

    A scale is a wavelength in pixels and the number of samples per grid cell and axis to average.
    """

    def __init__(self, side: int, scales: tuple[tuple[float, int], ...], orientations: int, grid: int) -> None:
        self.shape = (len(scales), orientations, grid, grid)
        self._scales = [_Scale(side, wavelength, orientations, grid, samples) for wavelength, samples in scales]

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        maps = np.empty((len(pictures), *self.shape), np.float32)
        for start in range(0, len(pictures), BATCH):
            self._fill(maps[start : start + BATCH], pictures[start : start + BATCH].astype(np.float32))
        return maps

    def _fill(self, maps: np.ndarray, pictures: np.ndarray) -> None:
        # The logarithm turns shading into an offset, which the filters ignore.
        pictures += _means(pictures) / 16 + 1
        np.log(pictures, out=pictures)
        pictures -= _means(pictures)
        for index, scale in enumerate(self._scales):
            maps[:, index] = scale.magnitudes(pictures)
        # Keep how the contrast at a place is spread over orientations, more than how strong it is.
        contrast = np.sqrt(np.einsum("nsoyx,nsoyx->nsyx", maps, maps) / self.shape[1])[:, :, None]
        contrast += 0.3 * _means(contrast) + 1e-4
        maps /= contrast
        np.sqrt(maps, out=maps)


def _means(maps: np.ndarray) -> np.ndarray:
    """Over the last two axes, at a third of the overhead of `mean`."""
    return np.add.reduce(maps, axis=(-2, -1), keepdims=True) / (maps.shape[-2] * maps.shape[-1])


class _Scale:
    def __init__(self, side: int, wavelength: float, orientations: int, grid: int, samples: int) -> None:
        self.grid, self.samples, self.orientations = grid, samples, orientations
        centres = (np.arange(grid * samples) + 0.5) * side / (grid * samples) - 0.5
        # Samples of one cell lie a grid apart, so that pooling adds contiguous slices.
        offsets = np.arange(side) - centres.reshape(grid, samples).T.reshape(-1, 1)
        envelope = np.exp(-0.5 * (offsets / (ENVELOPE * wavelength)) ** 2)
        envelope[envelope < 1e-9] = 0  # or they become subnormal numbers, which some processors are slow at
        envelope /= envelope.sum(axis=1, keepdims=True)

        def filters(share: float) -> np.ndarray:
            wave = envelope * np.exp(2j * np.pi * share / wavelength * offsets)
            return wave - wave.sum(axis=1, keepdims=True) * envelope * (share > 0.7)  # blind to brightness

        angles = np.pi * np.arange(orientations // 2 + 1) / orientations
        across = np.array([filters(np.cos(angle)).T for angle in angles], np.complex64, order="C")
        down = np.array([filters(np.sin(angle)) for angle in angles])
        self.pooling = np.tile(np.eye(grid, dtype=np.float32), (samples, 1)) / samples**2
        self.across = across.view(np.float32)[:, None]
        self.down = np.concatenate([down.real, down.imag], axis=1).astype(np.float32)[:, None]

    def magnitudes(self, pictures: np.ndarray) -> np.ndarray:
        count, size, half = len(pictures), self.grid * self.samples, self.orientations // 2
        both = (self.down @ (pictures @ self.across)).view(np.complex64)
        even, odd = both[:, :, :size], both[:, :, size:] * np.complex64(1j)
        responses = np.empty((self.orientations, count, size, size), np.complex64)
        np.add(even, odd, out=responses[: half + 1])
        np.subtract(even[1:half], odd[1:half], out=responses[:half:-1])
        strength: np.ndarray = np.abs(responses)
        if self.samples > 1:
            rows = strength.reshape(-1, self.samples, self.grid * size).sum(axis=1)
            strength = rows.reshape(-1, size) @ self.pooling
        return strength.reshape(self.orientations, count, self.grid, self.grid).swapaxes(0, 1)
