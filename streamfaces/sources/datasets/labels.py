"""Labels of any type, as they are stored and as text."""

import math
from collections.abc import Sequence

import h5py
import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.sources.datasets.layout import Array

MAX_LABEL_BYTES = 64 * limits.MAX_NAME_LENGTH  # fixed-length strings are often padded generously
FOLDERS = "folders"  # the name of the labels that pictures have from the folders which hold them
SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def could_label(labels: Array, rows: int) -> bool:
    is_string = labels.dtype.kind == "U" or h5py.check_string_dtype(labels.dtype) is not None
    is_text = is_string and labels.dtype.itemsize <= MAX_LABEL_BYTES
    return labels.shape in ((rows,), (rows, 1), (1, rows)) and (is_text or labels.dtype.kind in "uifb")


def read_labels(labels: Array, start: int, stop: int, rows: int, name: str) -> np.ndarray:
    """One label per row: numbers as they are stored, or Python strings."""
    if not could_label(labels, rows):
        raise SourceError(
            f"{name}: {labels.dtype} of shape {labels.shape or ()} is not one label for each of {rows:,} pictures. "
            "Name a dataset with one string or number per row."
        )
    try:
        values = np.ravel(labels[start:stop] if labels.shape[0] == rows else labels[0, start:stop])
    except OSError:
        raise SourceError(f"{name}: the labels are damaged. Restore the file from a copy.") from None
    names = {number: text for text, number in (h5py.check_enum_dtype(labels.dtype) or {}).items()}
    if values.dtype.kind in "uifb" and not names:
        return values
    try:
        return np.array([as_text(names.get(value, value)) for value in values.tolist()], object)
    except UnicodeDecodeError as error:
        raise SourceError(f"{name}: the label {error.object!r} is not UTF-8. Save the labels as UTF-8.") from None


def as_text(label: bytes | str | float) -> str:
    """A label that is missing (NaN) is the empty string."""
    if isinstance(label, float):
        return "" if math.isnan(label) else str(int(label) if label.is_integer() else label)
    return (label.decode() if isinstance(label, bytes) else str(label)).strip()


def person_folder(folders: Sequence[str]) -> str:
    """Which of the folders between a dataset's top and a picture names the picture's person."""
    return next((folder for folder in folders if folder.casefold() not in SPLIT_FOLDERS), "")
