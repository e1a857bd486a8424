import cv2
import h5py
import numpy as np
import pytest


def small(picture):
    return cv2.resize(picture, (32, 32), interpolation=cv2.INTER_AREA).ravel()


@pytest.fixture(scope="session")
def orl(data):
    """400 uint8 rows of 32x32 pixels, ten of each person in turn."""
    return np.stack([small(cv2.imread(str(path), 0)) for path in sorted(data.glob("orl/*/*.pgm"))])


@pytest.fixture(scope="session")
def sorted_faces(data, orl):
    """2,814 uint8 rows of 32x32 pixels from two collections, sorted by person."""
    with h5py.File(data / "yaleb.h5") as file:
        pictures = file["images"][:][np.argsort(file["labels"][:], kind="stable")]
    return np.concatenate([[small(picture) for picture in pictures], orl])
