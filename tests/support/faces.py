"""Real faces arranged into scenes, and small models to try on them."""

from functools import cache

import cv2
import numpy as np

from streamfaces import Recognizer, open_source
from streamfaces.demo import portrait
from streamfaces.model.model import Model


@cache
def _demo_model() -> Model:
    recognizer = Recognizer.create(detector="cascade", network="none")
    recognizer.enroll("Eileen", portrait("collins"))
    return recognizer.model


def demo_recognizer():
    """Knows one of the demo's two portraits, and needs no data or weights."""
    return Recognizer(_demo_model())


def portrait_file(folder, name):
    cv2.imwrite(str(path := folder / f"{name}.png"), portrait(name))
    return path


def head(data, person, photo="smiling"):
    """A London portrait of 130x170 pixels."""
    image = cv2.imread(str(data / "london" / person / f"{photo}.jpg"))
    return cv2.resize(image[40:414, 82:368], (130, 170), interpolation=cv2.INTER_AREA)


@cache
def clip(data, name):
    """The frames of one of the real videos."""
    with open_source(data / name) as source:
        return [frame.image for frame in source]


def stage(*placed):
    """A 640x360 frame with heads at (picture, x, y); later ones are in front."""
    frame = np.full((360, 640, 3), 215, np.uint8)
    for picture, x, y in placed:
        frame[y : y + picture.shape[0], x : x + picture.shape[1]] = picture
    return frame


def name_at(result, x):
    """The name of the face that covers this column, or None."""
    return next((face.name for face in result.faces if face.box[0] <= x < face.box[0] + face.box[2]), None)


def names(result):
    return [face.name for face in result.faces]
