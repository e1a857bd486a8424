"""What videos, cameras and streams share in their use of OpenCV."""

import ctypes
from contextlib import suppress

import cv2

from streamfaces import limits
from streamfaces.errors import SourceError
from streamfaces.system.opencv_variables import FFMPEG_QUIET, set_opencv_variables


def configure_opencv() -> None:
    """Call it before opening a camera, stream or video. OpenCV has these settings for the whole process only."""
    # The messages of OpenCV and FFmpeg quote URLs with their passwords.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    set_opencv_variables()
    # OpenCV reads those once, which may have happened already. So FFmpeg is also told directly, except on Windows,
    # where it is a plug-in that does not offer this.
    with suppress(AttributeError, KeyError, OSError):
        ctypes.CDLL(vars(cv2)["_native"].__file__).av_log_set_level(int(FFMPEG_QUIET))


def frame_rate(capture: cv2.VideoCapture) -> float | None:
    """The declared frames per second, unless it is really a time base or missing."""
    fps = capture.get(cv2.CAP_PROP_FPS)
    return float(fps) if 0 < fps < 1000 else None


def check_frame_size(capture: cv2.VideoCapture, name: str) -> int:
    """Return the declared pixels of a frame, or refuse them."""
    width, height = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
    if width * height > limits.MAX_FRAME_PIXELS:
        raise SourceError(
            f"{name}: its frames of {width}x{height} are past the limit of "
            f"{limits.MAX_FRAME_PIXELS:,} pixels. Scale the video down."
        )
    return width * height
