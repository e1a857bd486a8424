"""Finds the directions in which a lens moves SFace's embeddings: `python -m benchmarks.lenses` writes lenses.npz.

LFW's training people are bent by smooth random fields. What one field does to all of its faces is the lens's doing.
"""

import cv2
import numpy as np

from benchmarks.landmarks import LFW_GUESS
from benchmarks.protocols import lfw_split
from benchmarks.starter import FOLDER
from streamfaces.faces.alignment import align_detected
from streamfaces.faces.crops import CROP_SIDE
from streamfaces.faces.detection.detector import FaceDetector
from streamfaces.faces.features.neural import SFace
from streamfaces.faces.geometry import TEMPLATE, moved, similarity
from streamfaces.subspace.linalg import spectrum

PEOPLE, LENSES, FACES_PER_LENS = 500, 160, 16
BEND = 14  # pixels, divided by the number of a field's cells along one side
DIRECTIONS = 32
HALF_WEIGHT_AT = 0.03  # a direction's share of all that lenses do


def random_lens(random: np.random.Generator) -> np.ndarray:
    """For each pixel of a crop, where it comes from. Both sides of the face bend alike, and it stays aligned."""
    cells = random.integers(3, 8)
    coarse = random.normal(0, 1, (cells, cells, 2))
    coarse = (coarse + coarse[:, ::-1] * (-1, 1)) / 2**0.5
    field = cv2.resize(coarse * BEND / cells, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_CUBIC)
    x, y = TEMPLATE.round().astype(int).T
    pixels = np.dstack(np.indices((CROP_SIDE, CROP_SIDE))[::-1])
    return np.float32(moved(pixels + field, similarity(TEMPLATE + field[y, x], TEMPLATE)))


def main() -> None:
    random, finder, network = np.random.default_rng(0), FaceDetector("yunet"), SFace()
    images = [cv2.imread(str(photos[0])) for photos in list(lfw_split().training.values())[:PEOPLE]]
    crops = np.array([align_detected(one, face, None).crop for one in images if (face := finder.near(one, LFW_GUESS))])
    embeddings, shifts = network(crops), []
    for _ in range(LENSES):
        lens, chosen = random_lens(random), random.choice(len(crops), FACES_PER_LENS, replace=False)
        bent = [cv2.remap(crop, lens, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE) for crop in crops[chosen]]
        shifts.append((network(np.array(bent)) - embeddings[chosen]).mean(axis=0))
    variances, axes = spectrum(np.transpose(shifts) @ shifts)
    shares = variances[:DIRECTIONS] / variances.sum()
    weighted = axes[:DIRECTIONS].T * np.sqrt(shares / (shares + HALF_WEIGHT_AT))
    np.savez(FOLDER / "lenses.npz", mean=embeddings.mean(axis=0), axes=weighted.astype(np.float32))


if __name__ == "__main__":
    main()
