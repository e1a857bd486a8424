"""About 20,000 real faces of 64x64, sorted by person: LFW, Yale B and ORL, then mirror images of LFW."""

from functools import cache

import cv2
import h5py
import numpy as np

from benchmarks.common import data_folder

SIDE = 64
COUNT = 20_000
LFW_MARGIN = 25


@cache
def labelled_faces() -> tuple[np.ndarray, np.ndarray]:
    """uint8 rows of 4,096 pixels, and a number for each row's person."""
    folder = data_folder()
    inner = slice(LFW_MARGIN, -LFW_MARGIN)
    lfw = [(path.parent.name, _grey(path)[inner, inner]) for path in sorted(folder.glob("lfw/*/*.jpg"))]
    faces = lfw + [(f"orl {path.parent.name}", _grey(path)) for path in sorted(folder.glob("orl/*/*.pgm"))]
    with h5py.File(folder / "yaleb.h5") as file:
        faces += zip((f"yale {label}" for label in file["labels"][:]), file["images"][:], strict=True)
    faces += [(name, face[:, ::-1]) for name, face in lfw[: COUNT - len(faces)]]
    faces.sort(key=lambda face: face[0])
    rows = [cv2.resize(face, (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel() for _, face in faces]
    return np.stack(rows), np.unique([name for name, _ in faces], return_inverse=True)[1]


def real_faces() -> np.ndarray:
    return labelled_faces()[0]


def _grey(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
