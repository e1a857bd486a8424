"""What videos, cameras and streams share in their use of OpenCV."""

import cv2

from streamfaces import limits
from streamfaces.errors import SourceError

# Its messages quote URLs with their passwords. FFmpeg's are silenced when the package is imported.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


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
