"""Decoding the JPEG and PNG files that models and recordings hold."""

import cv2
import numpy as np


def decoded(picture: bytes) -> np.ndarray:
    """The one way from stored bytes to pixels, for the recorded run and for every replay. Raises ValueError."""
    try:
        image = cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise ValueError("a picture cannot be decoded")
    return image


def decoded_within(picture: bytes, pixels: int) -> np.ndarray:
    """The same for bytes from a file, whose header may declare any size."""
    from streamfaces.sources.decoding import declared_pixels  # Pillow is slow to load

    if declared_pixels(picture) > pixels:
        raise ValueError(f"a picture is past the limit of {pixels:,} pixels")
    return decoded(picture)
