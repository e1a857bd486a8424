"""The aligned crop that all features start from, and its form as a stored sample."""

from collections.abc import Iterable

import cv2
import numpy as np

from streamfaces.errors import StreamfacesError

CROP_SIDE = 112
CROP_SHAPE = (CROP_SIDE, CROP_SIDE, 3)
WINDOW_SIDE = 64
# Brow to chin and cheek to cheek of an aligned crop: left, top, width, height.
WINDOW = (8, 12, 96, 100)
SAMPLE_QUALITY = 95


def grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def inner_face(crop: np.ndarray) -> np.ndarray:
    """The part of a crop inside WINDOW."""
    left, top, width, height = WINDOW
    return crop[top : top + height, left : left + width]


def window_of(crop: np.ndarray) -> np.ndarray:
    """The small grey picture that classical features look at."""
    face = grey(inner_face(crop)).astype(np.float32)
    return cv2.resize(face, (WINDOW_SIDE, WINDOW_SIDE), interpolation=cv2.INTER_AREA)


def encode_crop(crop: np.ndarray) -> bytes:
    """A crop as the JPEG file that a gallery keeps."""
    if not isinstance(crop, np.ndarray) or crop.shape != CROP_SHAPE or crop.dtype != np.uint8:
        given = f"{crop.dtype} of shape {crop.shape}" if isinstance(crop, np.ndarray) else type(crop).__name__
        raise StreamfacesError(
            f"A crop is a uint8 array of shape {CROP_SHAPE}, like `face.crop`, and this is {given}. "
            "Pass a list of those, or give other pictures of a face to `enroll(name, picture, cropped=True)`."
        )
    return cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, SAMPLE_QUALITY])[1].tobytes()


def decode_crops(samples: Iterable[bytes]) -> np.ndarray:
    crops = [cv2.imdecode(np.frombuffer(sample, np.uint8), cv2.IMREAD_COLOR) for sample in samples]
    return np.array(crops, np.uint8).reshape(len(crops), *CROP_SHAPE)
