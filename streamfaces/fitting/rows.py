"""From pictures to feature rows, in the same way for `fit` and `transform`."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field

import cv2
import numpy as np

from streamfaces.faces.alignment import filling_window, is_cropped, typical_framing
from streamfaces.faces.crops import WINDOW_SIDE, grey
from streamfaces.faces.extractor import FaceExtractor
from streamfaces.faces.features.base import WindowFeatures
from streamfaces.faces.geometry import chained, warp
from streamfaces.model.settings import Settings
from streamfaces.sources.pixels import to_bgr
from streamfaces.system.pool import leave_if_cancelled

type Pictures = np.ndarray | Sequence[np.ndarray]


@dataclass(frozen=True)
class Counts:
    """What reading some pictures came to."""

    faces: int = 0
    read: int = 0  # rows, frames or files, whatever they held
    skipped: int = 0  # of those: not finite or not decodable
    poor: int = 0  # faces found, but too poor to use
    checksums: dict[str, int] = field(default_factory=dict)  # of each dataset's rows, by its path id
    unread: Sequence[str] = ()  # the path ids of skipped files

    def __add__(self, other: Counts) -> Counts:
        sums = {path_id: (self.checksums.get(path_id, 0) + value) % 2**64 for path_id, value in other.checksums.items()}
        return Counts(
            self.faces + other.faces,
            self.read + other.read,
            self.skipped + other.skipped,
            self.poor + other.poor,
            self.checksums | sums,
            (*self.unread, *other.unread),
        )


@dataclass(frozen=True, eq=False)
class FaceRows:
    """The faces of a few pictures."""

    rows: np.ndarray  # (n, d) features
    numbers: np.ndarray  # (n,) each one's row, frame or file in its input
    boxes: np.ndarray  # (n, 4)
    counts: Counts

    def noting(self, counts: Counts) -> FaceRows:
        return replace(self, counts=self.counts + counts)


@dataclass(frozen=True)
class RowMaker:
    settings: Settings
    cropped: bool | None
    # How the input frames its ready-cut faces. Aligning each would take several times as long as all the rest.
    typical: tuple[float, ...] | None

    @classmethod
    def suited_to(cls, sample: Pictures, settings: Settings, cropped: bool | None) -> RowMaker:
        aligns = settings.framing is None and settings.features.kind.reads_window
        return cls(settings, cropped, typical_framing(list(sample)) if aligns and len(sample) else None)

    def __call__(self, pictures: Pictures, numbers: Sequence[int] | np.ndarray) -> FaceRows:
        leave_if_cancelled()
        if isinstance(pictures, np.ndarray) and len(pictures) and self._is_quick(pictures[0]):
            boxes = np.tile(np.array([0, 0, *pictures.shape[2:0:-1]], np.int32), (len(pictures), 1))
            return FaceRows(self._of_windows(pictures), np.asarray(numbers), boxes, Counts(len(pictures)))
        features, poor, found = self.settings.features.load(), 0, []
        extractor = FaceExtractor(self.settings.detector, self.settings.framing, self.cropped)
        for picture, number in zip(pictures, numbers, strict=True):
            leave_if_cancelled()
            if self._is_quick(picture):
                found.append((self._of_windows(picture[None])[0], number, (0, 0, *picture.shape[1::-1])))
                continue
            image = to_bgr(picture)
            faces = extractor.in_picture(image)
            # A ready-cut picture was chosen by whoever made the dataset, so it counts even if it is dark or blurred.
            usable = faces if extractor.is_one_face(image) else [face for face in faces if not face.flaw]
            poor += len(faces) - len(usable)
            found += [(features(face.crop[None])[0], number, face.box) for face in usable]
        rows, kept, boxes = (np.array([face[part] for face in found]) for part in range(3))
        return FaceRows(
            self._as_stored(rows),
            kept.astype(np.int64),
            boxes.round().astype(np.int32).reshape(-1, 4),
            Counts(len(found), poor=poor),
        )

    def of_subject(self, picture: np.ndarray) -> np.ndarray:
        """The row of the one face that a BGR picture is of. Raises NoUsableFace."""
        if is_cropped(picture, self.cropped):
            return self([picture], [0]).rows[0]
        face = FaceExtractor(self.settings.detector, self.settings.framing, self.cropped).subject_of(picture)
        return self._as_stored(self.settings.features.load()(face.crop[None]))[0]

    def _as_stored(self, rows: np.ndarray) -> np.ndarray:
        features = self.settings.features.load()
        if np.issubdtype(features.row_type, np.integer):
            rows = rows.round()
        return rows.astype(features.row_type, copy=False).reshape(-1, features.width)

    def _is_quick(self, picture: np.ndarray) -> bool:
        """Whether the picture can go straight to the window that classical features look at."""
        framed = self.settings.framing is not None or self.typical is not None
        return framed and self.settings.features.kind.reads_window and is_cropped(picture, self.cropped)

    def _of_windows(self, pictures: np.ndarray) -> np.ndarray:
        features, size = self.settings.features.load(), (WINDOW_SIDE, WINDOW_SIDE)
        assert isinstance(features, WindowFeatures)
        if self.typical:
            to_template = chained(filling_window(*pictures.shape[1:3]), _inverse(np.reshape(self.typical, (2, 3))))
            transform = chained(to_template, _inverse(filling_window(*size)))
            pictures = np.array([warp(grey(picture), transform, WINDOW_SIDE) for picture in pictures])
        elif pictures.shape[1:] != size:
            pictures = np.array([cv2.resize(grey(one), size, interpolation=cv2.INTER_AREA) for one in pictures])
        return features.of_windows(pictures)


def _inverse(transform: np.ndarray) -> np.ndarray:
    return cv2.invertAffineTransform(transform)
