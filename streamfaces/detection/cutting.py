"""Cutting a face out as a 112x112 crop, framed as its model wants it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from streamfaces.detection.geometry import TEMPLATE, Box, Detection, chained, moved, similarity, warp
from streamfaces.detection.landmarks import of_cropped
from streamfaces.detection.quality import flaw_of_crop, flaw_of_pose
from streamfaces.features.base import CROP_SIDE, WINDOW

CROPPED_UP_TO = 128  # pixels a side, unless the user says otherwise
CROPPING_NOTICES = {
    True: f"Taking pictures of up to {CROPPED_UP_TO} pixels as cropped faces (--detect searches them).",
    False: "Detecting faces in the pictures (--cropped takes each as one face).",
}
# Pictures that hold less of the aligned window than this are too tight to gain from alignment.
ALIGNABLE = 0.7

# None aligns every face to the template. Otherwise ready-cut pictures are taken as they are, and these six
# numbers, an affine transform from the template's crop, frame detected faces like them.
type Framing = tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class Cutout:
    box: Box
    crop: np.ndarray  # (112, 112, 3) BGR
    flaw: str | None  # why the face is too poor to name or learn from


def is_cropped(image: np.ndarray, cropped: bool | None) -> bool:
    return max(image.shape[:2]) <= CROPPED_UP_TO if cropped is None else cropped


def cut_detected(image: np.ndarray, face: Detection, framing: Framing) -> Cutout:
    transform = similarity(face.landmarks, TEMPLATE)
    crop = warp(image, transform if framing is None else chained(transform, np.reshape(framing, (2, 3))), CROP_SIDE)
    return Cutout(face.box, crop, flaw_of_pose(face, image.shape) or flaw_of_crop(crop))


def cut_cropped(image: np.ndarray, framing: Framing) -> Cutout:
    """A picture that is one face already."""
    height, width = image.shape[:2]
    transform = filling_window(height, width)
    if framing is None:
        transform = alignment_of(image)
    elif not can_align(framing):
        # Among tight crops, a loose one taken as it is would look like every other loose one.
        aligned = alignment_of(image)
        if can_align(chained(cv2.invertAffineTransform(aligned), transform)):
            transform = chained(aligned, np.reshape(framing, (2, 3)))
    crop = warp(image, transform, CROP_SIDE)
    return Cutout((0, 0, width, height), crop, "too small" if min(height, width) < 20 else flaw_of_crop(crop))


def alignment_of(picture: np.ndarray) -> np.ndarray:
    """The transform from a ready-cut picture to the template's crop."""
    return similarity(of_cropped(picture), TEMPLATE)


def filling_window(height: int, width: int) -> np.ndarray:
    """The transform that stretches a whole picture over the window that features look at."""
    left, top, across, down = np.divide(WINDOW, (1, 1, width, height))
    return np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])


def typical_framing(pictures: Sequence[np.ndarray]) -> tuple[float, ...]:
    """How these ready-cut pictures frame their faces."""
    transforms = [
        chained(cv2.invertAffineTransform(alignment_of(picture)), filling_window(*picture.shape[:2]))
        for picture in pictures
    ]
    return tuple(np.median(transforms, axis=0).ravel().round(4).tolist())


def reframed(crop: np.ndarray, old: Framing, new: Framing) -> np.ndarray:
    if new is None:
        left, top, width, height = WINDOW
        return cut_cropped(crop[top : top + height, left : left + width], None).crop
    to_template = cv2.invertAffineTransform(np.reshape(old, (2, 3))) if old else np.eye(2, 3)
    return warp(crop, chained(to_template, np.reshape(new, (2, 3))), CROP_SIDE)


def can_align(framing: tuple[float, ...] | np.ndarray) -> bool:
    corners = np.array([WINDOW[:2], np.add(WINDOW[:2], WINDOW[2:])])
    held = moved(corners, cv2.invertAffineTransform(np.reshape(framing, (2, 3)))).clip(*corners)
    return float(np.prod(held[1] - held[0])) >= ALIGNABLE * WINDOW[2] * WINDOW[3]
