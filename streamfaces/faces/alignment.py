"""Cutting a face out as a 112x112 crop, framed as its model wants it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import cv2
import numpy as np

from streamfaces.faces.crops import CROP_SIDE, WINDOW, inner_face
from streamfaces.faces.geometry import TEMPLATE, Box, Detection, chained, moved, similarity, warp
from streamfaces.faces.landmarks import of_cropped
from streamfaces.faces.quality import flaw_of_crop, flaw_of_pose

CROPPED_UP_TO = 128  # pixels a side, unless the user says otherwise
SMALLEST_CROPPED = 20  # pixels a side
FRAMING_SAMPLE = 32  # pictures from which a source's framing is judged
# Pictures that hold less of the aligned window than this are too tight to gain from alignment.
ALIGNABLE = 0.7

# None aligns every face to the template. Otherwise ready-cut pictures are taken as they are, and these six
# numbers, an affine transform from the template's crop, frame detected faces like them.
type Framing = tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class AlignedFace:
    detection: Detection
    crop: np.ndarray  # (112, 112, 3) BGR
    flaw: str | None  # why the face is too poor to name or learn from

    @property
    def box(self) -> Box:
        return self.detection.box


def is_cropped(image: np.ndarray, cropped: bool | None) -> bool:
    return max(image.shape[:2]) <= CROPPED_UP_TO if cropped is None else cropped


def align_detected(image: np.ndarray, face: Detection, framing: Framing) -> AlignedFace:
    transform = similarity(face.landmarks, TEMPLATE)
    crop = warp(image, transform if framing is None else chained(transform, np.reshape(framing, (2, 3))), CROP_SIDE)
    return AlignedFace(face, crop, flaw_of_pose(face, image.shape) or flaw_of_crop(crop))


def align_cropped(image: np.ndarray, framing: Framing) -> AlignedFace:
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
    flaw = "too small" if min(height, width) < SMALLEST_CROPPED else flaw_of_crop(crop)
    return AlignedFace(Detection((0, 0, width, height), TEMPLATE), crop, flaw)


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


def peek_ready_cut[T](
    items: Iterable[T], image_of: Callable[[T], np.ndarray], cropped: bool | None
) -> tuple[list[np.ndarray], Iterator[T]]:
    """The first few pictures if the items begin with a ready-cut one, and all the items, those included."""
    rest = iter(items)
    first = list(islice(rest, 1))
    if not first or not is_cropped(image_of(first[0]), cropped):
        return [], chain(first, rest)
    first += islice(rest, FRAMING_SAMPLE - 1)
    return [image_of(item) for item in first], chain(first, rest)


def reframed(crop: np.ndarray, old: Framing, new: Framing) -> np.ndarray:
    """A crop that was cut under one framing, as the other would have cut it."""
    if new is None:
        return align_cropped(inner_face(crop), None).crop
    to_template = cv2.invertAffineTransform(np.reshape(old, (2, 3))) if old else np.eye(2, 3)
    return warp(crop, chained(to_template, np.reshape(new, (2, 3))), CROP_SIDE)


def unframed(crop: np.ndarray, framing: Framing) -> np.ndarray:
    """A crop with its face where the template has it, which is how networks were trained."""
    return crop if framing is None else warp(crop, cv2.invertAffineTransform(np.reshape(framing, (2, 3))), CROP_SIDE)


def can_align(framing: tuple[float, ...] | np.ndarray) -> bool:
    """Whether pictures that are framed so hold enough of brow, cheeks and chin."""
    corners = np.array([WINDOW[:2], np.add(WINDOW[:2], WINDOW[2:])])
    held = moved(corners, cv2.invertAffineTransform(np.reshape(framing, (2, 3)))).clip(*corners)
    return float(np.prod(held[1] - held[0])) >= ALIGNABLE * WINDOW[2] * WINDOW[3]
