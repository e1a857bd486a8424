"""Streaming face recognition with incremental PCA and mini-batch FastICA."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamfaces.errors import StreamfacesError

if TYPE_CHECKING:
    from streamfaces.recognizer import Recognizer
    from streamfaces.results import Face, Result
    from streamfaces.sources import open_source

__all__ = ["Face", "Recognizer", "Result", "StreamfacesError", "open_source"]

# On Windows, OpenCV sees only the variables that were set before it loaded. FFmpeg's messages quote URLs with their
# passwords; Windows spends many seconds negotiating hardware transforms; Linux waits ten for a stalled camera.
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "4")

# Loaded on first use, so that `--help` does not wait for NumPy and OpenCV.
_HOMES = {"Face": "results", "Recognizer": "recognizer", "Result": "results", "open_source": "sources"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamfaces' has no attribute {name!r}")
    return getattr(import_module(f"streamfaces.{_HOMES[name]}"), name)
