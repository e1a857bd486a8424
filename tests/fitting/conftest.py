import cv2
import h5py
import numpy as np
import pytest

from streamfaces.demo import portrait
from tests.support.faces import demo_recognizer

MADE_PEOPLE, PICTURES_EACH = 38, 64


@pytest.fixture(scope="session")
def labelled(data):
    """Yale B at 64x64, sorted by person, and each row's name."""
    with h5py.File(data / "yaleb.h5") as file:
        order = np.argsort(file["labels"][:], kind="stable")
        pictures = [cv2.resize(face, (64, 64), interpolation=cv2.INTER_AREA) for face in file["images"][:][order]]
        return np.array(pictures), file["labels"][:][order]


@pytest.fixture(scope="session")
def faces():
    """Made faces of 64x64, sorted by person, so that fitting is tested also without the real ones.

    A person is one of the demo's portraits, bent in a way of their own. Each picture bends it a little more, and has
    its own light and noise.
    """
    random, pictures = np.random.default_rng(0), []
    results = demo_recognizer().identify(portrait("collins"), portrait("hopper"))
    crops = [cv2.cvtColor(result.faces[0].crop, cv2.COLOR_BGR2GRAY) for result in results]
    places = np.dstack(np.meshgrid(*[np.linspace(8, 103, 64, dtype=np.float32)] * 2))

    def smooth(deviation, *shape):
        return cv2.resize(
            random.normal(0, deviation, shape).astype(np.float32), (64, 64), interpolation=cv2.INTER_CUBIC
        )

    for person in range(MADE_PEOPLE):
        own = places + smooth(2.5, 5, 5, 2)
        for _ in range(PICTURES_EACH):
            bent = cv2.remap(crops[person % 2], own + smooth(0.5, 3, 3, 2), None, cv2.INTER_LINEAR)
            pictures.append(bent * np.exp(smooth(0.25, 3, 3)) + random.normal(0, 2, bent.shape))
    return np.clip(pictures, 0, 255).astype(np.uint8)
