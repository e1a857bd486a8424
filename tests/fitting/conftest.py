import cv2
import h5py
import numpy as np
import pytest


@pytest.fixture(scope="session")
def labelled(data):
    """Yale B at 64x64, sorted by person, and each row's name."""
    with h5py.File(data / "yaleb.h5") as file:
        order = np.argsort(file["labels"][:], kind="stable")
        pictures = [cv2.resize(face, (64, 64), interpolation=cv2.INTER_AREA) for face in file["images"][:][order]]
        return np.array(pictures), file["labels"][:][order]


@pytest.fixture(scope="session")
def faces(labelled):
    return labelled[0]
