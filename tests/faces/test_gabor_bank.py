from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamfaces.faces.gabor_bank import GaborBank

SCALES = ((3, 2), (4.5, 2), (6.7, 1), (10, 1))


def by_definition(picture, scales, orientations, grid):
    """(scales, orientations, grid, grid), with every filter applied to every pixel in double precision."""
    side = len(picture)
    levels = np.log(picture + picture.mean() / 16 + 1)
    levels -= levels.mean()
    maps = np.empty((len(scales), orientations, grid, grid))
    for scale, orientation in np.ndindex(maps.shape[:2]):
        wavelength, samples = scales[scale]
        offsets = np.arange(side) + 0.5 - (np.arange(grid * samples)[:, None] + 0.5) * side / (grid * samples)
        envelope = np.exp(-0.5 * (offsets / (0.6 * wavelength)) ** 2)
        envelope /= envelope.sum(axis=1, keepdims=True)
        angle, filters = np.pi * orientation / orientations, []
        for share in np.sin(angle), np.cos(angle):
            wave = envelope * np.exp(2j * np.pi * share / wavelength * offsets)
            filters.append(wave - wave.sum(axis=1, keepdims=True) * envelope * (abs(share) > 0.7))
        strength = np.abs(filters[0] @ levels @ filters[1].T)
        maps[scale, orientation] = strength.reshape(grid, samples, grid, samples).mean(axis=(1, 3))
    contrast = np.sqrt((maps**2).mean(axis=1, keepdims=True))
    return np.sqrt(maps / (contrast + 0.3 * contrast.mean(axis=(2, 3), keepdims=True) + 1e-4))


def pictures_of(count, side):
    return np.random.default_rng(0).integers(0, 256, (count, side, side), np.uint8)


@pytest.mark.parametrize(
    ("side", "scales", "orientations", "grid", "bands"),
    [(64, SCALES, 8, 16, (4, 2)), (40, ((3.5, 1), (7, 1)), 6, 12, (1, 1)), (30, ((5, 1), (3, 2)), 4, 6, (2, 3))],
)
def test_magnitudes_are_those_of_the_definition(side, scales, orientations, grid, bands):
    pictures = pictures_of(37, side)  # a batch of each size
    rows = GaborBank(side, scales, orientations, grid, bands)(pictures)
    for number in 0, 17, 33, 36:
        expected = by_definition(pictures[number], scales, orientations, grid)
        np.testing.assert_allclose(rows[number], expected.ravel(), atol=2e-4)


def test_a_mirrored_bank_adds_the_magnitudes_of_the_mirror_image():
    pictures = pictures_of(1, 64)
    both = sum(by_definition(picture, SCALES, 8, 16) for picture in (pictures[0], pictures[0, :, ::-1]))
    rows = GaborBank(64, SCALES, 8, 16, (4, 2), mirrored=True)(pictures)
    np.testing.assert_allclose(rows[0], both[..., :8].ravel(), atol=2e-4)


def test_threads_that_share_a_bank_get_the_same_bits_as_one_alone():
    bank, batches = GaborBank(64, SCALES, 8, 16, (4, 2), mirrored=True), np.split(pictures_of(8 * 37, 64), 8)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(bank, batches)), [bank(batch) for batch in batches])
