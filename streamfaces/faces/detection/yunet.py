"""The YuNet face detector (Wu, Peng and Yu 2023) on ONNX Runtime."""

import os
import re
import threading

import cv2
import numpy as np

from streamfaces.faces.detection.base import SEARCH_SIDE, most_central
from streamfaces.faces.geometry import Detection, turn_of
from streamfaces.faces.weights import YUNET, fetch, open_network
from streamfaces.system.process_settings import keep_large_blocks_on_heap

STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for stride in STRIDES for kind in ("cls", "obj", "bbox", "kps")]
NEW_FACE_CONFIDENCE = 0.7
KNOWN_FACE_CONFIDENCE = 0.6
ENLARGED_SIDE = 256

# A scan takes tens of megabytes while it runs, and more of them at once than there are cores would be no faster.
_scanning = threading.Semaphore(os.process_cpu_count() or 1)


class YuNet:
    enlargement = 1.0
    gives_landmarks = True

    def __init__(self) -> None:
        self._network = open_network(_with_free_size(fetch(YUNET)))
        keep_large_blocks_on_heap()

    def scan(self, image: np.ndarray) -> list[Detection]:
        height, width = image.shape[:2]
        padded = cv2.copyMakeBorder(image, 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT)
        with _scanning:
            boxes, landmarks, confidences = self._candidates(padded, NEW_FACE_CONFIDENCE)
        kept = cv2.dnn.NMSBoxes(boxes.tolist(), confidences.tolist(), 0, 0.3)
        return [Detection(tuple(boxes[i].tolist()), landmarks[i]) for i in kept]

    def central(self, window: np.ndarray) -> Detection | None:
        return _nearest(*self._candidates(window, KNOWN_FACE_CONFIDENCE))

    def central_if_covered(self, window: np.ndarray) -> Detection | None:
        """YuNet misses one small face in ten under a mask, and finds it once it is enlarged."""
        enlarged, scale = cv2.resize(window, (ENLARGED_SIDE, ENLARGED_SIDE)), ENLARGED_SIDE / SEARCH_SIDE
        boxes, landmarks, confidences = self._candidates(enlarged, NEW_FACE_CONFIDENCE)
        return _nearest(boxes / scale, landmarks / scale, confidences)

    def _candidates(self, image: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Boxes, landmarks and confidences of every anchor that is at least this sure."""
        outputs = self._network.run(OUTPUTS, {"input": np.array([cv2.split(image)], np.float32)})
        found = [np.empty((0, 15))]
        for level, stride in enumerate(STRIDES):
            face, thing, box, points = (output[0] for output in outputs[4 * level : 4 * level + 4])
            squared = (face * thing).ravel()
            (hits,) = (squared > least**2).nonzero()
            if len(hits):
                rows = np.concatenate([box[hits], points[hits], np.sqrt(squared[hits, None])], axis=1)
                down, across = np.divmod(hits[:, None], image.shape[1] // stride)
                rows[:, 0:14:2] += across
                rows[:, 1:14:2] += down
                rows[:, 2:4] = np.exp(box[hits, 2:])
                rows[:, :2] -= rows[:, 2:4] / 2
                rows[:, :14] *= stride
                found.append(rows)
        rows = np.concatenate(found)
        return rows[:, :4], rows[:, 4:14].reshape(-1, 5, 2), rows[:, 14]


def _nearest(boxes: np.ndarray, landmarks: np.ndarray, confidences: np.ndarray) -> Detection | None:
    nearest = most_central(boxes)
    if nearest is None:
        return None
    # Several anchors report each face, and their mean is steadier than the best of them.
    shares = confidences * (np.abs(boxes - boxes[nearest]).max(axis=1) < SEARCH_SIDE / 10)
    shares /= shares.sum()
    points = (shares @ landmarks.reshape(-1, 10)).reshape(5, 2)
    return Detection(tuple((shares @ boxes).tolist()), points, turn_of(points), float(confidences[shares > 0].max()))


def _with_free_size(content: bytes) -> bytes:
    """The published file declares 640x640 pictures, though the network takes any multiple of 32.

    The `onnx` package would add half a second to every start, and the file is fixed by its checksum, so its
    protobuf bytes are edited in place: the input's two sizes become names, and every other declared shape
    gets a field number that nothing reads.
    """
    named = content.replace(b"\n\x03\x08\x80\x05\n\x03\x08\x80\x05", b"\n\x03\x12\x01H\n\x03\x12\x01W")
    return re.sub(rb"(?s)(?<=\x08\x01)\x12(?=.\n\x02\x08\x01\n(?!\x02\x08\x03\n\x03\x12))", b"\x7a", named)
