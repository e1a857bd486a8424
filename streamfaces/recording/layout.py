"""The rows and JSON records of a recording. docs/formats.md describes them."""

from typing import Annotated, TypedDict

import numpy as np
from msgspec import Meta, Struct

from streamfaces.model.basis_codec import Count
from streamfaces.model.matching.threshold import LEAST_WRONG_NAMES, MOST_WRONG_NAMES

VERSION = 2
# An entry of the log is a picture file, JSON notes and an .npz file of arrays, in this order.
INDEX = np.dtype(
    [
        ("frame", "<i8"),
        ("time", "<f8"),
        ("clock", "<f8"),
        ("offset", "<u8"),
        ("arrays_size", "<u8"),
        ("picture_size", "<u4"),
        ("notes_size", "<u4"),
        ("gap", "<u4"),
        ("skipped", "<u4"),
        ("faces", "<u4"),
        ("picture_crc", "<u4"),
        ("notes_crc", "<u4"),
        ("check", "<u4"),
    ]
)


class OptionsRecord(Struct):
    learn: bool
    cropped: bool | None
    wrong_names: Annotated[float, Meta(ge=LEAST_WRONG_NAMES, le=MOST_WRONG_NAMES)]


class About(Struct):
    source: str
    fps: Annotated[float, Meta(gt=0, le=1e6)] | None
    still: bool
    options: OptionsRecord | None  # None if only frames were recorded
    made_by: str
    series: str = ""  # the name of the first file
    part: int = 1
    rules: int = 1  # the engine's RULES_VERSION


class FaceRecord(TypedDict):
    """A face as in the JSON lines."""

    track: int | None
    box: Annotated[list[int], Meta(min_length=4, max_length=4)]
    name: str | None
    best: str | None
    score: float | None
    threshold: float | None
    flaw: str | None


class EditedPerson(Struct):
    id: str
    name: str
    former_ids: tuple[str, ...]
    # These count the samples of the gallery before the change, and then the added ones.
    samples: Annotated[list[Count], Meta(min_length=1)]


class GalleryRecord(Struct, tag_field="kind", tag="gallery"):
    # Somebody who is unchanged is their place in the gallery before. (msgspec crashes on a bounded number in a union.)
    people: list[int | EditedPerson]


class LearningRecord(Struct, tag_field="kind", tag="learning"):
    faces_seen: int
    ica_refreshes: int


class ModelRecord(Struct, tag_field="kind", tag="model"):
    pass


type ChangeRecord = GalleryRecord | LearningRecord | ModelRecord


class NotesRecord(Struct, omit_defaults=True):
    """What goes with one frame."""

    faces: list[FaceRecord] | None = None
    source: str | None = None  # where it is not the one in About
    changes: list[ChangeRecord] = []  # to the model, just before the frame


def row_checks(rows: np.ndarray) -> np.ndarray:
    words = rows.view("<u4").reshape(len(rows), INDEX.itemsize // 4)
    return ~words[:, :-1].sum(axis=1, dtype=np.uint32)
