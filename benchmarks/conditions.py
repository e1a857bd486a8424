"""Ways in which the pictures of two strangers can be alike: the same cover, camera fault, light or framing.

Each takes a photo, its face and a random generator. The covers that the starter was shown are in covers.py.
"""

from collections.abc import Callable
from copy import replace

import cv2
import numpy as np

from benchmarks.protocols import Photo
from streamfaces.faces.extractor import FaceExtractor
from streamfaces.faces.geometry import TEMPLATE, Detection, moved, similarity

type Condition = Callable[[np.ndarray, Detection, np.random.Generator], np.ndarray]

MASK_COLOURS = ((228, 205, 165), (240, 240, 240), (30, 30, 30), (160, 190, 150))
SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))


def _painted(image, face, outlines, colour, random):
    """Fills outlines that are given in the coordinates of an aligned crop."""
    to_photo, area = similarity(TEMPLATE, face.landmarks), np.zeros(image.shape[:2], np.uint8)
    for outline in outlines:
        cv2.fillPoly(area, [np.int32(np.rint(moved(np.array(outline, float), to_photo)))], 255, cv2.LINE_AA)
    pleats = np.sin(np.arange(len(image)) * random.uniform(20, 40) / face.box[3])[:, None, None]
    return _bytes(image + area[..., None] / 255 * (np.add(colour, 5 * pleats) - image))


def _oval(x, y, across, down):
    angles = np.linspace(0, 2 * np.pi, 32)
    return np.column_stack([x + across * np.cos(angles), y + down * np.sin(angles)])


def _bytes(image):
    return image.clip(0, 255).astype(np.uint8)


def mask(image, face, random):
    top = random.uniform(61, 67)
    outline = [(16, top + 7), (56, top), (96, top + 7), (88, 100), (56, 114), (24, 100)]
    return _painted(image, face, [outline], MASK_COLOURS[random.integers(len(MASK_COLOURS))], random)


def sunglasses(image, face, random):
    across, down = random.uniform((13, 9), (16, 13))
    lenses = [_oval(x, 53, across, down) for x in TEMPLATE[:2, 0]]
    return _painted(image, face, [*lenses, [(45, 49), (67, 49), (67, 52), (45, 52)]], random.uniform(15, 45, 3), random)


def hand(image, face, random):
    palm = _oval(*random.uniform((35, 80), (77, 98)), 22, 16)
    return _painted(image, face, [palm], np.multiply((130, 150, 190), random.uniform(0.6, 1.1)), random)


def spectacles(image, face, random):
    to_photo = similarity(TEMPLATE, face.landmarks)
    rims = [np.int32(moved(_oval(x, 53, 15, random.uniform(9, 11)), to_photo)) for x in TEMPLATE[:2, 0]]
    return cv2.polylines(image.copy(), rims, True, (25, 25, 25), max(round(face.box[2] / 40), 1), cv2.LINE_AA)


def cap(image, face, random):
    return _painted(image, face, [_oval(56, random.uniform(8, 14), 62, 32)], random.uniform(20, 120, 3), random)


def beard(image, face, random):
    grain = cv2.GaussianBlur(random.normal(0, 120, image.shape[:2]), (0, 0), face.box[2] / 150)[..., None]
    return _painted(image, face, [_oval(56, 102, 33, 24)], 55 + grain, random)


def close_up(image, face, random):
    x, y, width, height = face.box
    cut = image[max(int(y + 0.1 * height), 0) : int(y + 0.95 * height), int(x + 0.05 * width) : int(x + 0.95 * width)]
    return cv2.resize(cut, (192, 224))


def tight_crop(image, face, random):
    to_crop = similarity(face.landmarks, (TEMPLATE - (25, 36)) * 1.35)
    return cv2.warpAffine(cv2.blur(image, (2, 2)), to_crop, (84, 96))


def overexposed(image, face, random):
    return _bytes(image * 2.2)


def dim(image, face, random):
    return _bytes(image * 0.25 + random.normal(0, 2, image.shape))


def unchanged(image, face, random):
    return image


def murky(image, face, random):
    return _bytes(image * 0.15 + random.normal(0, 2, image.shape))


def night_vision(image, face, random):
    """A camera without its infrared filter sees mostly red."""
    return _bytes(image[..., [2, 2, 2]] * 1.4)


def side_light(image, face, random):
    across = (np.arange(image.shape[1]) - face.landmarks[2, 0]) / face.box[2]
    return _bytes(image * (0.12 + 1 / (1 + np.exp(-25 * across)))[:, None])


def _small(image, face, width):
    scale = width / face.box[2]
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def far_away(image, face, random):
    return cv2.resize(_small(image, face, 32), image.shape[1::-1])


def compressed(image, face, random):
    file = cv2.imencode(".jpg", _small(image, face, 70), [cv2.IMWRITE_JPEG_QUALITY, 10])[1]
    return cv2.resize(cv2.imdecode(file, cv2.IMREAD_COLOR), image.shape[1::-1])


def grainy(image, face, random):
    small = _small(image, face, 80)
    return cv2.resize(_bytes(small + random.normal(0, 18, (*small.shape[:2], 1))), image.shape[1::-1])


def watermark(image, face, random):
    x, y, width, height = face.box
    place, size = (int(x - 0.1 * width), int(y + 0.7 * height)), width / 110
    marked = cv2.putText(image.copy(), "SAMPLE", place, cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, int(3 * size) + 1)
    return cv2.addWeighted(marked, 0.7, image, 0.3, 0)


def fence(image, face, random):
    down, across = np.indices(image.shape[:2]) * 5 / face.box[2]
    return np.where((((down + across) % 1 < 0.1) | ((down - across) % 1 < 0.1))[..., None], np.uint8(60), image)


def squeezed(image, face, random):
    return cv2.resize(image, None, fx=0.7, fy=1)


def posterised(image, face, random):
    return image // 64 * 64 + 32


def scanlines(image, face, random):
    rows = np.arange(len(image)) * 22 / face.box[3]
    return _bytes(image * (0.88 + 0.12 * np.sin(2 * np.pi * rows))[:, None, None])


def glare(image, face, random):
    down, across = np.indices(image.shape[:2])
    x, y = face.landmarks[0] + random.normal(0, 0.03 * face.box[2], 2)
    return _bytes(image + 200 * np.exp(-((across - x) ** 2 + (down - y) ** 2) / (0.3 * face.box[2]) ** 2)[..., None])


def face_paint(image, face, random):
    stripes = [[(x, y), (x + 18, y), (x + 18, y + 4), (x, y + 4)] for x in (25, 69) for y in (64, 72)]
    return _painted(image, face, stripes, (40, 40, 160), random)


def eye_patch(image, face, random):
    strap = [(10, 62), (100, 22), (100, 25), (10, 65)]
    return _painted(image, face, [_oval(*TEMPLATE[0], 11, 9), strap], (25, 25, 25), random)


def oversharpened(image, face, random):
    return _bytes(image + 3.0 * (image - cv2.GaussianBlur(image, (0, 0), face.box[2] / 40).astype(float)))


def from_below(image, face, random):
    down = (np.arange(len(image)) - face.landmarks[2, 1]) / face.box[3]
    return _bytes(image * (0.6 + 1.1 * down).clip(0.1, 1.1)[:, None, None])


def blinds(image, face, random):
    down, across = np.indices(image.shape[:2]) * 4 / face.box[3]
    return _bytes(image * (0.75 + 0.25 * np.tanh(4 * np.sin(2 * np.pi * (down + 0.3 * across))))[..., None])


def shaken(image, face, random):
    return cv2.blur(image, (max(round(face.box[2] / 16), 2), 1))


def stretched(image, face, random):
    return cv2.resize(image, None, fx=1.33, fy=1)


def fringe(image, face, random):
    strands = [[(x, 5), (x + 5, 5), (x + 2 + random.normal(0, 2), random.uniform(42, 52))] for x in range(16, 96, 4)]
    return _painted(image, face, strands, (30, 40, 50), random)


def moustache(image, face, random):
    return _painted(image, face, [_oval(55.5, 83, random.uniform(15, 20), 4)], (35, 40, 45), random)


def newsprint(image, face, random):
    down, across = np.indices(image.shape[:2]) * 2 * np.pi * 35 / face.box[2]
    return _bytes(image + 45 * (np.sin(down) * np.sin(across))[..., None])


def _swollen(image, middle, radius, strength):
    down, across = np.indices(image.shape[:2], np.float32) - np.float32(middle[::-1])[:, None, None]
    squeeze = 1 - strength * np.exp(-(down**2 + across**2) / radius**2)
    x, y = middle
    return cv2.remap(image, np.float32(x + across * squeeze), np.float32(y + down * squeeze), cv2.INTER_LINEAR)


def wide_angle(image, face, random):
    """A doorbell's lens, which swells the middle of a face."""
    return _swollen(image, face.landmarks[2], 0.6 * face.box[2], 0.25)


def beauty_filter(image, face, random):
    """Larger eyes and smooth skin."""
    for eye in face.landmarks[:2]:
        image = _swollen(image, eye, 0.18 * face.box[2], 0.25)
    return cv2.bilateralFilter(image, 9, 40, face.box[2] / 30)


def _in_perspective(image, face, corners):
    """`corners` says where those of the face's box go, in units of its size."""
    before, after = (np.float32(np.multiply(unit, face.box[2:]) + face.box[:2]) for unit in (SQUARE, corners))
    to_new = cv2.getPerspectiveTransform(before, after)
    return cv2.warpPerspective(image, to_new, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def from_above(image, face, random):
    return _in_perspective(image, face, [(-0.1, 0), (1.1, 0), (0.88, 0.95), (0.12, 0.95)])


def slanted(image, face, random):
    """As at the edge of a wide lens."""
    return _in_perspective(image, face, [(0.12, 0), (1.12, 0), (0.88, 1), (-0.12, 1)])


def grinning(image, face, random):
    return _swollen(image, face.landmarks[3:].mean(axis=0), 0.3 * face.box[2], 0.3)


# The thresholds are fitted on the first group, and only reported on the second.
FITTED: list[Condition] = [
    *(mask, spectacles, hand, eye_patch, watermark),
    *(close_up, overexposed, side_light, grainy, squeezed, scanlines, wide_angle, from_above),
]
HELD_OUT: list[Condition] = [
    *(sunglasses, cap, beard, moustache, fringe, face_paint, fence),
    *(tight_crop, far_away, stretched, compressed, posterised, oversharpened, shaken, newsprint),
    *(dim, glare, from_below, blinds),
    *(beauty_filter, slanted, grinning),
]

# The same for a camera that both enrols its people from clips and watches the strangers.
FITTED_CAMERAS: list[Condition] = [unchanged, overexposed, murky]
HELD_OUT_CAMERAS: list[Condition] = [night_vision, dim, compressed]


def under(condition: Condition, photos: list[Photo]) -> list[Photo]:
    random = np.random.default_rng(0)
    faces = {photo: _face_of(photo) for photo in photos}
    return [
        replace(photo, image=condition(photo.image, face, random)) if face else photo for photo, face in faces.items()
    ]


def _face_of(photo: Photo) -> Detection | None:
    faces = FaceExtractor("yunet").in_picture(photo.image)
    middle = np.array(photo.image.shape[1::-1]) / 2
    return min(
        (face.detection for face in faces), key=lambda face: np.abs(face.landmarks[2] - middle).sum(), default=None
    )
