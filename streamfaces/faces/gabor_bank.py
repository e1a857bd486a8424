"""Magnitudes of a bank of Gabor filters, computed as matrix products.

An isotropic Gabor filter is a column filter times a row filter. Evaluating those only where the result is sampled
takes two small products per filter, and the orientations that mirror each other share both. A filter reaches only
the pixels near it, so the picture is cut into bands and each product leaves out the pixels far from its band.

Memory traffic and Python's overhead would cost as much as the arithmetic. So each thread keeps its arrays, and a list
of the calls that fill them.
"""

import math
import threading
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

ENVELOPE = 0.6  # the Gaussian's deviation, in wavelengths
NEGLIGIBLE = 1e-6  # a pixel whose weight in all filters of a band is below this is left out
BATCHES = (32, 4, 1)  # pictures at a time; more would not stay in the processor's cache
ALIGNMENT = 64  # bytes

type Step = Callable[[], object]


class GaborBank:
    """Turns (n, side, side) grey pictures into rows of (scales, orientations, grid, grid) magnitudes.

    Args:
        side: Of a picture, in pixels.
        scales: Each a wavelength in pixels, and the number of samples to average per grid cell and axis: 1 or 2.
        orientations: An even number.
        grid: The cells along each axis.
        bands: How many to cut the picture into, down and across. Each must divide `grid`.
        mirrored: Adds the magnitudes of the picture's mirror image, and keeps the left half of the grid.
    """

    def __init__(
        self,
        side: int,
        scales: tuple[tuple[float, int], ...],
        orientations: int,
        grid: int,
        bands: tuple[int, int] = (1, 1),
        mirrored: bool = False,
    ) -> None:
        self.side, self.orientations, self.grid, self.mirrored = side, orientations, grid, mirrored
        self.scales = [_Scale(side, wavelength, samples, orientations, grid, bands) for wavelength, samples in scales]
        self.order = self._order(bands)
        self.width = self.order[0].size
        self._per_thread = _PerThread()

    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        rows, done = np.empty((len(pictures), self.width), np.float32), 0
        workspaces = self._per_thread.workspaces
        for count in BATCHES:
            while done + count <= len(pictures):
                if count not in workspaces:
                    workspaces[count] = _Workspace(self, count)
                workspaces[count].fill(rows[done : done + count], pictures[done : done + count])
                done += count
        return rows

    def _order(self, bands: tuple[int, int]) -> np.ndarray:
        """(halves, scales, orientations, cells): where the products leave each magnitude of a row."""
        shape = (len(self.scales), self.orientations, self.grid, self.grid)
        down, across = (np.argsort(_interleaved(self.grid, count)) for count in bands)
        order = np.arange(math.prod(shape)).reshape(shape).mT[:, :, down][..., across]
        halves = [order]
        if self.mirrored:
            mirror_image = order[:, -np.arange(self.orientations), :, ::-1]
            halves = [whole[..., : self.grid // 2] for whole in (order, mirror_image)]
        return np.array(halves).reshape(len(halves), *shape[:2], -1)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.workspaces: dict[int, _Workspace] = {}


class _Scale:
    """The filters of one wavelength, as a matrix for each band.

    Only the angles from 0 to 90 degrees are computed. With the real and the imaginary part of the column filter kept
    apart, an angle's response is the sum of an even and an odd term, and its mirror image's is their difference.
    At 0 degrees the column filter is real, and at 90 degrees the row filter is.
    """

    def __init__(
        self, side: int, wavelength: float, samples: int, orientations: int, grid: int, bands: tuple[int, int]
    ) -> None:
        self.samples = samples
        centres = (np.arange(grid * samples) + 0.5) * side / (grid * samples) - 0.5
        offsets = np.arange(side) - centres.reshape(grid, samples).T[..., None]  # (samples, grid, side)
        envelope = np.exp(-0.5 * (offsets / (ENVELOPE * wavelength)) ** 2)
        envelope[envelope < 1e-9] = 0  # or they become subnormal numbers, which some processors are slow at
        envelope /= envelope.sum(axis=-1, keepdims=True)

        def filters(share: float) -> np.ndarray:
            wave = envelope * np.exp(2j * np.pi * share / wavelength * offsets)
            return wave - wave.sum(axis=-1, keepdims=True) * envelope * (share > 0.7)  # blind to brightness

        def in_bands(matrices: np.ndarray, count: int) -> Iterator[tuple[slice, np.ndarray]]:
            """From (terms, parts, samples, grid, side): the pixels that a band reaches, and a matrix per term."""
            for cells in np.split(np.arange(grid), count):
                near = np.flatnonzero(envelope[:, cells].max(axis=(0, 1)) > NEGLIGIBLE)
                band = matrices[..., cells, near[0] : near[-1] + 1].reshape(len(matrices), -1, len(near))
                yield slice(near[0], near[-1] + 1), np.ascontiguousarray(band, np.float32)

        angles = np.pi * np.arange(orientations // 2 + 1) / orientations
        down = np.array([filters(np.sin(angle)) for angle in angles])
        across = np.array([filters(np.cos(angle)) for angle in angles]) / samples**2
        # The odd terms, the even ones, and the two parts of the response at 90 degrees.
        columns = np.concatenate([down[1:-1].imag, down.real, down[-1:].imag])
        rows = np.concatenate([1j * across[1:-1], across[:-1]])
        self.down = list(in_bands(columns[None], bands[0]))
        self.across = list(in_bands(np.stack([rows.real, rows.imag], axis=1), bands[1]))
        self.across_at_right_angle = list(in_bands(across[-1:].real, bands[1]))


class _Workspace:
    """One thread's arrays for a fixed number of pictures."""

    def __init__(self, bank: GaborBank, count: int) -> None:
        self._bank, self._count, self._scratch = bank, count, dict[str, np.ndarray]()
        self._levels = _aligned(count, bank.side, bank.side)
        self._pictures = _aligned(bank.side, count, bank.side)  # side by side, so that one product filters them all
        self._maps = _aligned(count, *bank.order.shape)
        cells = _aligned(len(bank.scales), bank.orientations, bank.grid**2 * count)
        self._steps = [step for scale, out in zip(bank.scales, cells, strict=True) for step in self._plan(scale, out)]
        in_order = self._maps.reshape(-1, 1) if count == 1 else _aligned(bank.order.size, count)
        self._steps.append(partial(cells.reshape(-1, count).take, bank.order.ravel(), 0, in_order, "clip"))
        if count > 1:
            self._steps.append(partial(cv2.transpose, in_order, self._maps.reshape(count, -1)))

    def fill(self, rows: np.ndarray, pictures: np.ndarray) -> None:
        # The logarithm turns shading into an offset, which the filters ignore.
        self._levels[...] = pictures
        levels, maps = self._levels.reshape(self._count, -1), self._maps
        levels += np.add.reduce(levels, 1, keepdims=True) / (16 * levels.shape[1]) + 1
        cv2.log(levels, levels)
        levels -= np.add.reduce(levels, 1, keepdims=True) / levels.shape[1]
        self._pictures[...] = self._levels.swapaxes(0, 1)
        for step in self._steps:
            step()
        # Keep how the contrast at a place is spread over orientations, more than how strong it is.
        contrast = np.sqrt(np.einsum("nhsoc,nhsoc->nhsc", maps, maps) / self._bank.orientations)
        contrast += np.add.reduce(contrast, (1, 3), keepdims=True) * (0.3 / self._bank.grid**2) + 1e-4
        maps /= contrast[:, :, :, None]
        halves = maps.reshape(self._count, -1)
        cv2.sqrt(halves, halves)
        if self._bank.mirrored:
            np.add(halves[:, : self._bank.width], halves[:, self._bank.width :], rows)
        else:
            rows[...] = halves

    def _plan(self, scale: _Scale, out: np.ndarray) -> Iterator[Step]:
        """The calls that leave a scale's magnitudes in `out`, as (orientations, column, row, picture).

        The bands write their results interleaved, which makes each of them a plain matrix within one array.
        """
        side, orientations, size = self._bank.side, self._bank.orientations, self._bank.grid * scale.samples
        pairs, line = orientations // 2 - 1, size * self._count  # of angles that mirror each other
        filtered = self._shared("filtered", orientations + 1, line, side)
        for band, (pixels, matrix) in enumerate(scale.down):
            result = filtered.reshape(-1, len(scale.down), self._count * side)[:, band]
            yield partial(np.matmul, matrix[0], self._pictures.reshape(side, -1)[pixels], result)

        # First the odd terms, then a response for each orientation, all as real and imaginary parts.
        terms = self._shared("terms", pairs + orientations, 2, size * line)
        odd, responses = terms[:pairs], terms[pairs:]
        last = orientations - 1
        for matrices, source, target in (
            (scale.across, filtered[:last], terms[:last]),
            (scale.across_at_right_angle, filtered[last:], terms[last]),
        ):
            for band, (pixels, matrix) in enumerate(matrices):
                result = target.reshape(len(source), -1, len(matrices), line)[:, :, band]
                yield partial(np.matmul, matrix, source[..., pixels].mT, result)
        even = responses[1 : pairs + 1]
        yield partial(np.subtract, even, odd, responses[: pairs + 1 : -1])
        yield partial(np.add, even, odd, even)

        if scale.samples == 1:
            yield partial(cv2.magnitude, responses[:, 0], responses[:, 1], out)
            return
        strength = self._shared("filtered", orientations, 2, size * line // 2)
        yield partial(cv2.magnitude, responses[:, 0], responses[:, 1], strength.reshape(orientations, -1))
        columns = self._shared("terms", orientations * self._bank.grid, 2, line // 2)
        yield partial(np.add, strength[:, 0], strength[:, 1], columns.reshape(orientations, -1))
        yield partial(np.add, columns[:, 0], columns[:, 1], out.reshape(len(columns), -1))

    def _shared(self, name: str, *shape: int) -> np.ndarray:
        """An array in memory that other steps use too, and which is therefore still in the cache."""
        size = math.prod(shape)
        if len(self._scratch.get(name, ())) < size:
            self._scratch[name] = _aligned(size)
        return self._scratch[name][:size].reshape(shape)


def _interleaved(grid: int, bands: int) -> np.ndarray:
    """The first cell of every band, then the second of every band, and so on."""
    return np.arange(grid).reshape(bands, -1).T.ravel()


def _aligned(*shape: int) -> np.ndarray:
    """An empty float32 array. How OpenCV's vector code rounds may depend on where an array begins, so that is fixed."""
    size = 4 * math.prod(shape)
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(np.float32).reshape(shape)
