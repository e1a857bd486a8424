"""What OpenCV can be told only through the environment."""

import os

FFMPEG_QUIET = "-8"


def set_opencv_variables() -> None:
    """On Windows, OpenCV sees only what was set before it loaded, so the command calls this first of all."""
    if os.environ.get("OPENCV_FFMPEG_LOGLEVEL") != FFMPEG_QUIET:  # other threads may be reading the environment
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = FFMPEG_QUIET
    # Windows would spend many seconds negotiating hardware transforms, and Linux wait ten for a stalled camera.
    os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "4")
