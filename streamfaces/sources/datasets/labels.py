"""Labels of any type as text."""

import math

import h5py
import numpy as np

from streamfaces import limits
from streamfaces.errors import SourceError

MAX_LABEL_BYTES = 64 * limits.MAX_NAME_LENGTH  # fixed-length strings are often padded generously


def read_labels(labels: h5py.Dataset, start: int, stop: int, rows: int, name: str) -> list[str]:
    """One string per row. A label that is missing (NaN) is the empty string."""
    shape = labels.shape or ()
    is_text = h5py.check_string_dtype(labels.dtype) is not None and labels.dtype.itemsize <= MAX_LABEL_BYTES
    if shape not in ((rows,), (rows, 1), (1, rows)) or not (is_text or labels.dtype.kind in "uifb"):
        raise SourceError(
            f"{name}: {labels.dtype} of shape {shape} is not one label for each of {rows:,} pictures. "
            "Name a dataset with one string or number per row."
        )
    values = np.ravel(labels[start:stop] if shape[0] == rows else labels[0, start:stop]).tolist()
    names = {number: text for text, number in (h5py.check_enum_dtype(labels.dtype) or {}).items()}
    try:
        return [_text(names.get(value, value)) for value in values]
    except UnicodeDecodeError as error:
        raise SourceError(f"{name}: the label {error.object!r} is not UTF-8. Save the labels as UTF-8.") from None


def _text(value: bytes | str | float) -> str:
    if isinstance(value, bytes):
        return value.decode().strip()
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return str(value)
