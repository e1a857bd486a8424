"""Finding faces at any size of picture and face, with either detector."""

import threading
from collections.abc import Iterable, Sequence
from copy import replace

import cv2
import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.faces.detection.base import SEARCH_LANDMARKS, SEARCH_SIDE, Detector
from streamfaces.faces.detection.cascade import Cascade
from streamfaces.faces.detection.yunet import YuNet
from streamfaces.faces.geometry import Detection, chained, overlap, similarity, turn_of, warp
from streamfaces.faces.landmarks import FROM_A_BOX, FROM_LANDMARKS, refine
from streamfaces.faces.weights import YUNET, WeightsUnavailable, fetch
from streamfaces.limits import MAX_FACES_PER_FRAME
from streamfaces.system.log import log

DETECTORS: dict[str, type[Detector]] = {"yunet": YuNet, "cascade": Cascade}
DEFAULT_DETECTOR = "yunet"
SAME_PLACE = 0.5  # overlap of two boxes
# The detectors take some faces on their side or head for upright ones, but with less confidence.
SURELY_UPRIGHT = 0.91
WELL_PLACED = 0.85  # a face that is found with less may have the wrong place and size too
LEAST_CONFIDENCE_TURNED = 0.8  # so that the further looks add no false faces
MAYBE_COVERED = 0.82  # a face that is found with less gets a slower look
MOST_IF_COVERED = 0.84
CLEARLY_BETTER = 0.01
FACES_ASKED = 3  # which way is up
type Region = tuple[int, int, int, int]  # left, top, right, bottom

_per_thread = threading.local()


def choose_detector(name: str | None) -> str:
    """The named detector, or else the best one that can be had."""
    if name is not None:
        if name not in DETECTORS:
            raise StreamfacesError(f"{name!r} is no detector. Choose {' or '.join(DETECTORS)}.")
        return name
    try:
        fetch(YUNET)
    except WeightsUnavailable as error:
        log.warning(
            "Using the cascade detector, which misses turned faces: %s "
            "Then `streamfaces rebuild MODEL --detector yunet` switches.",
            error,
        )
        return "cascade"
    return DEFAULT_DETECTOR


class FaceDetector:
    """Not to be shared between threads; see `this_threads_detector`."""

    def __init__(self, detector: str) -> None:
        try:
            self._detector: Detector = DETECTORS[detector]()
        except WeightsUnavailable as error:
            raise StreamfacesError(
                f"This model uses the YuNet detector, but {error} "
                "Or switch with `streamfaces rebuild MODEL --detector cascade`."
            ) from error

    def in_picture(self, image: np.ndarray) -> list[Detection]:
        """Every face of a photo, from one that fills it to the back row of a group. It may lie on its side or head."""
        found = self._in_upright_picture(image)
        if turns := self._better_turns(image, found):
            upright, back = _turned(image, turns)
            return [face.transformed(back) for face in self._in_upright_picture(upright)] or found
        return found

    def _in_upright_picture(self, image: np.ndarray) -> list[Detection]:
        side = max(image.shape[:2])
        # Detectors miss a face with no head around it, so the look for large faces adds a margin.
        found = self._confirmed(image, self._scan(image, 128 / side, margin=32), [])
        if side > 192:
            found += self._confirmed(image, self._scan(image, min(1, 1280 / side)), found)
        for scale, margin in ((96 / side, 16), (256 / side, 0)):
            # YuNet often misses a covered face at one size, and finds it at another.
            found = found or self._confirmed(image, self._scan(image, scale, margin), [])
        return found[:MAX_FACES_PER_FRAME]

    def _better_turns(self, image: np.ndarray, found: list[Detection]) -> int:
        """The quarter turns after which a quick look finds a clearly better face than those found, or else 0."""
        upright, side = _best_confidence(found), max(image.shape[:2])
        if upright >= SURELY_UPRIGHT:
            return 0
        best, to_beat = 0, max(upright + CLEARLY_BETTER, LEAST_CONFIDENCE_TURNED)
        for turns in (1, 2, 3):
            seen = [_turned_in_place(face, turns) for face in found[:FACES_ASKED]]
            if upright < WELL_PLACED:
                seen += self._scan(image, float(np.clip(side / 4, 128, 320)) / side, 16, turns)[:FACES_ASKED]
            confidence = _best_confidence(self.near_each(image, seen, quick=True))
            if confidence > to_beat:
                best, to_beat = turns, confidence
        return best

    def in_region(
        self, image: np.ndarray, region: Region, known: list[Detection], quick: bool = False
    ) -> list[Detection]:
        """The faces in part of a video frame that are not yet known."""
        left, top, right, bottom = region
        side = max(image.shape[:2])
        # A quick look sees every face that is large enough to be named, at a quarter of the cost.
        longest = np.clip(side / 3, 320, 960) if quick else np.clip(side / 2, 640, 1280)
        scale = min(1, float(longest) * self._detector.enlargement / side)
        shift = np.array([[1, 0, left], [0, 1, top]], float)
        seen = [face.transformed(shift) for face in self._scan(image[top:bottom, left:right], scale)]
        return self._confirmed(image, seen, known)[: max(MAX_FACES_PER_FRAME - len(known), 0)]

    def near(self, image: np.ndarray, face: Detection) -> Detection | None:
        """The face at about this place and size, with exact landmarks."""
        return self.near_each(image, [face])[0]

    def near_each(self, image: np.ndarray, faces: Sequence[Detection], quick: bool = False) -> list[Detection | None]:
        """A `quick` look misses some covered faces."""
        found: dict[Detection, Detection] = {}
        for face in faces:
            to_window = similarity(face.landmarks, SEARCH_LANDMARKS)
            if in_window := self._central(warp(image, to_window, SEARCH_SIDE), quick):
                found[face] = in_window.transformed(cv2.invertAffineTransform(to_window))
        stages = FROM_LANDMARKS if self._detector.gives_landmarks else FROM_A_BOX
        refined = refine(image, [rough.landmarks for rough in found.values()], stages)
        exact = {
            face: replace(rough, landmarks=landmarks, turn=max(rough.turn, turn_of(landmarks)))
            for (face, rough), landmarks in zip(found.items(), refined, strict=True)
        }
        return [exact.get(face) for face in faces]

    def _central(self, window: np.ndarray, quick: bool) -> Detection | None:
        face = self._detector.central(window)
        if quick or (face and face.confidence >= MAYBE_COVERED):
            return face
        covered = self._detector.central_if_covered(window)
        # That look is as sure of a face on its side, so it must not end the search for the right way up.
        return replace(covered, confidence=min(covered.confidence, MOST_IF_COVERED)) if covered else face

    def _scan(self, image: np.ndarray, scale: float, margin: int = 0, turns: int = 0) -> list[Detection]:
        """Looks at the picture scaled and turned, and gives the places in the picture as it is."""
        if scale != 1:
            size = [max(round(length * scale), 1) for length in image.shape[1::-1]]
            if scale < 0.3:  # averaging is quick only by whole factors
                image = cv2.resize(image, [2 * length for length in size])
            image = cv2.resize(image, size)
        if margin:
            image = cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        back = np.array([[1, 0, -margin], [0, 1, -margin]]) / scale
        if turns:
            image, turn_back = _turned(image, turns)
            back = chained(turn_back, back)
        return [face.transformed(back) for face in self._detector.scan(image)[:MAX_FACES_PER_FRAME]]

    def _confirmed(self, image: np.ndarray, seen: list[Detection], known: list[Detection]) -> list[Detection]:
        new: list[Detection] = []
        for face in self.near_each(image, [rough for rough in seen if is_new(rough, known)]):
            if face and is_new(face, known + new):
                new.append(face)
        return new


def this_threads_detector(name: str) -> FaceDetector:
    """Loading a detector takes as long as running it, so each thread keeps its own."""
    detectors = vars(_per_thread)
    if name not in detectors:
        detectors[name] = FaceDetector(name)
    return detectors[name]


def _turned(image: np.ndarray, turns: int) -> tuple[np.ndarray, np.ndarray]:
    """The picture after so many quarter turns counterclockwise, and the transform that takes its points back."""
    back = np.eye(2, 3)
    for _ in range(turns):
        back = chained(np.array([[0, -1, image.shape[1] - 1], [1, 0, 0]]), back)
        image = cv2.rotate(image, cv2.ROTATE_90_COUNTERCLOCKWISE)
    return image, back


def _turned_in_place(face: Detection, turns: int) -> Detection:
    """Where the face would be if the picture needed so many quarter turns counterclockwise."""
    x, y, width, height = face.box
    return face.transformed(cv2.getRotationMatrix2D((x + width / 2, y + height / 2), -90 * turns, 1))


def _best_confidence(faces: Iterable[Detection | None]) -> float:
    return max((face.confidence for face in faces if face), default=0.0)


def is_new(face: Detection, known: list[Detection]) -> bool:
    # In a crowd, comparing two edges rules out most of the others at a fraction of the cost of their overlap.
    left, right = face.box[0], face.box[0] + face.box[2]
    in_line = [box for other in known if (box := other.box)[0] < right and left < box[0] + box[2]]
    return all(overlap(face.box, box) < SAME_PLACE for box in in_line)
