"""From pictures to feature rows, in the same way for `fit` and `transform`."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from streamfaces.detection.cutting import cut_cropped, cut_detected, filling_window, is_cropped, typical_framing
from streamfaces.detection.finder import Finder
from streamfaces.detection.geometry import chained, warp
from streamfaces.features.base import WINDOW_SIDE, WindowFeatures, grey
from streamfaces.fitting.budget import row_type
from streamfaces.fitting.runners import leave_if_cancelled
from streamfaces.model import Settings
from streamfaces.sources.pixels import to_bgr

type Pictures = np.ndarray | Sequence[np.ndarray]

_per_thread = threading.local()


@dataclass(frozen=True)
class Tally:
    """What reading some pictures came to."""

    faces: int = 0
    read: int = 0  # rows, frames or files, whatever they held
    skipped: int = 0  # of those: not finite or not decodable
    poor: int = 0  # faces found, but too poor to use
    checksums: dict[str, int] = field(default_factory=dict)  # of each dataset's rows, by its place
    unread: Sequence[str] = ()  # the places of skipped files

    def __add__(self, other: Tally) -> Tally:
        sums = {place: (self.checksums.get(place, 0) + value) % 2**64 for place, value in other.checksums.items()}
        return Tally(
            self.faces + other.faces,
            self.read + other.read,
            self.skipped + other.skipped,
            self.poor + other.poor,
            self.checksums | sums,
            (*self.unread, *other.unread),
        )


@dataclass(frozen=True, eq=False)
class Faces:
    """The faces of a few pictures."""

    rows: np.ndarray  # (n, d) features
    numbers: np.ndarray  # (n,) each one's row, frame or file in its input
    boxes: np.ndarray  # (n, 4)
    tally: Tally

    def noting(self, tally: Tally) -> Faces:
        return replace(self, tally=self.tally + tally)


@dataclass(frozen=True)
class Cutter:
    settings: Settings
    cropped: bool | None
    # How the input frames its ready-cut faces. Aligning each would take several times as long as all the rest.
    typical: tuple[float, ...] | None

    @classmethod
    def suited_to(cls, sample: Pictures, settings: Settings, cropped: bool | None) -> Cutter:
        aligns = settings.framing is None and not settings.features.neural
        return cls(settings, cropped, typical_framing(list(sample)) if aligns and len(sample) else None)

    def __call__(self, pictures: Pictures, numbers: Sequence[int] | np.ndarray) -> Faces:
        leave_if_cancelled()
        if isinstance(pictures, np.ndarray) and len(pictures) and self._is_quick(pictures[0]):
            boxes = np.tile(np.array([0, 0, *pictures.shape[2:0:-1]], np.int32), (len(pictures), 1))
            return Faces(self._of_windows(pictures), np.asarray(numbers), boxes, Tally(len(pictures)))
        features, poor, found = self.settings.features.load(), 0, []
        for picture, number in zip(pictures, numbers, strict=True):
            leave_if_cancelled()
            if self._is_quick(picture):
                found.append((self._of_windows(picture[None])[0], number, (0, 0, *picture.shape[1::-1])))
                continue
            image, framing = to_bgr(picture), self.settings.framing
            if is_cropped(image, self.cropped):
                cutouts = [cut_cropped(image, framing)]
            else:
                seen = [cut_detected(image, face, framing) for face in self._finder().in_picture(image)]
                cutouts = [cutout for cutout in seen if not cutout.flaw]
                poor += len(seen) - len(cutouts)
            found += [(features(cutout.crop[None])[0], number, cutout.box) for cutout in cutouts]
        rows, kept, places = (np.array([face[part] for face in found]) for part in range(3))
        if row_type(self.settings) == "uint8":
            rows = rows.round()
        return Faces(
            rows.astype(row_type(self.settings), copy=False).reshape(-1, features.width),
            kept.astype(np.int64),
            places.round().astype(np.int32).reshape(-1, 4),
            Tally(len(found), poor=poor),
        )

    def _is_quick(self, picture: np.ndarray) -> bool:
        """Whether the picture can go straight to the window that classical features look at."""
        framed = self.settings.framing is not None or self.typical is not None
        return framed and not self.settings.features.neural and is_cropped(picture, self.cropped)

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

    def _finder(self) -> Finder:
        finders, name = vars(_per_thread), self.settings.detector
        if name not in finders:
            finders[name] = Finder(name)
        return finders[name]


def _inverse(transform: np.ndarray) -> np.ndarray:
    return cv2.invertAffineTransform(transform)
