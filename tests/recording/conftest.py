import shutil
from itertools import islice

import cv2
import numpy as np
import pytest

from streamfaces import Recognizer
from streamfaces.demo import portrait, scene
from streamfaces.live import learner


@pytest.fixture(autouse=True)
def brisk_learning(monkeypatch):
    """Steps come every few frames, so that short runs hold several."""
    monkeypatch.setattr(learner, "INSTALL_AFTER", 7)
    monkeypatch.setattr(learner, "LONGEST_WAIT", 0.3)


@pytest.fixture(scope="session")
def pictures():
    return [cv2.resize(picture, (480, 270), interpolation=cv2.INTER_AREA) for picture in islice(scene(), 60)]


@pytest.fixture(scope="session")
def wall(pictures):
    return np.full_like(pictures[0], 90)


@pytest.fixture(scope="session")
def model():
    recognizer = Recognizer.create(detector="cascade", components=16, ica=4)
    recognizer.enroll("Collins", portrait("collins"))
    return recognizer.model


@pytest.fixture
def recognizer(model):
    return Recognizer(model)


@pytest.fixture(scope="session")
def _watched(tmp_path_factory, model, pictures):
    path = tmp_path_factory.mktemp("watched") / "run.h5"
    return path, [result.to_dict() for result in Recognizer(model).watch(pictures[:12], record=path)]


@pytest.fixture
def watched(_watched, tmp_path):
    """A copy of a short recorded run, and its JSON lines."""
    return shutil.copy(_watched[0], tmp_path / "run.h5"), _watched[1]
