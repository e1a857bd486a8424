"""Streaming face recognition with incremental PCA and mini-batch FastICA."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamfaces.errors import StreamfacesError

if TYPE_CHECKING:
    from streamfaces.recognizer import Recognizer
    from streamfaces.results import Face, Result
    from streamfaces.sources import open_source

__all__ = ["Face", "Recognizer", "Result", "StreamfacesError", "open_source"]

# Loaded on first use, so that `--help` does not wait for NumPy and OpenCV.
_HOMES = {"Face": "results", "Recognizer": "recognizer", "Result": "results", "open_source": "sources"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamfaces' has no attribute {name!r}")
    return getattr(import_module(f"streamfaces.{_HOMES[name]}"), name)
