"""Streaming face recognition with incremental PCA and mini-batch FastICA."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamfaces.errors import StreamfacesError

if TYPE_CHECKING:
    from streamfaces.live.results import Face, Result
    from streamfaces.live.stream import Stream
    from streamfaces.opener import open_source
    from streamfaces.recognizer import Recognizer, verify

__all__ = ["Face", "Recognizer", "Result", "Stream", "StreamfacesError", "open_source", "verify"]

# Loaded on first use, so that `--help` does not wait for NumPy and OpenCV.
_HOMES = {
    "Face": "live.results",
    "Recognizer": "recognizer",
    "Result": "live.results",
    "Stream": "live.stream",
    "open_source": "opener",
    "verify": "recognizer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamfaces' has no attribute {name!r}")
    return getattr(import_module(f"streamfaces.{_HOMES[name]}"), name)
