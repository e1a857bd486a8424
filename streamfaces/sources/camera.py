"""Cameras attached to this machine."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from streamfaces.errors import SourceError
from streamfaces.sources.connection import Connection
from streamfaces.sources.live import LiveSource
from streamfaces.sources.pixels import to_bgr
from streamfaces.system.files import printable
from streamfaces.system.log import log

NUMBERS = range(100)  # OpenCV reads the hundreds as the choice of a back end
WARM_UP_SECONDS = 2.0
BLACK_LEVEL = 20  # black in video range is 16
LOST_SECONDS = 1.0
RETRY_SECONDS = 0.02
BOARD_NAME = Path("/proc/device-tree/model")


def open_camera(device: int | str, reconnect: bool, name: str | None = None, patient: bool = False) -> LiveSource:
    """Open a camera by number, or on Linux by the path of its device."""
    name = name or (f"camera {device}" if isinstance(device, int) else printable(device))
    if isinstance(device, int) and device not in NUMBERS:
        raise SourceError(f"{name}: no such camera. They are numbered from 0 to {NUMBERS[-1]}.")
    # OpenCV has these settings for the whole process only. It would print each failed attempt to reconnect,
    # and on Linux wait ten seconds for a stalled camera.
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "4")
    if patient and sys.platform == "darwin":
        cv2.VideoCapture(device).release()  # macOS asks for permission on the main thread only
    return LiveSource(name, lambda: _connect(device, name), reconnect=reconnect, patient=patient)


def _connect(device: int | str, name: str) -> Connection:
    if isinstance(device, str) and not (device.isprintable() and os.path.exists(device)):  # noqa: PTH110
        raise SourceError(f"{name}: no such device. Plug the camera in; `ls /dev/video*` lists the cameras.")
    capture = cv2.VideoCapture(device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY)
    try:
        if not capture.isOpened():
            raise SourceError(f"{name}: cannot be opened. {_way_out(device)}{_raspberry_pi_advice()}")
        yield _warm_up(capture, name)
        while True:
            image, failures = _read(capture, name, LOST_SECONDS)
            yield from [None] * failures
            yield image
    finally:
        capture.release()


def _warm_up(capture: cv2.VideoCapture, name: str) -> np.ndarray:
    """The first picture that is not black, or a black one once the camera has had its time."""
    image, _ = _read(capture, name, WARM_UP_SECONDS)
    end = time.monotonic() + WARM_UP_SECONDS
    while image.max() <= BLACK_LEVEL:
        if time.monotonic() > end:
            log.warning("%s: its pictures are black. Open the lens cover, or switch on a light.", name)
            break
        image, _ = _read(capture, name, WARM_UP_SECONDS)
    return image


def _read(capture: cv2.VideoCapture, name: str, patience: float) -> tuple[np.ndarray, int]:
    """The next picture, and the number of failed reads before it."""
    end = time.monotonic() + patience
    failures = 0
    while True:
        with suppress(cv2.error):  # some back ends raise for a frame that they cannot decode
            # `read` ignores the flag of `retrieve`, and so gives a black picture for a busy DirectShow camera.
            got, image = capture.retrieve() if capture.grab() else (False, None)
            if got and image is not None and image.size:
                return to_bgr(image), failures
        if time.monotonic() > end:
            raise SourceError(
                f"{name}: opens but sends no picture, so it is probably busy. "
                f"Close other programs that use it, or plug it in again.{_raspberry_pi_advice()}"
            )
        failures += 1
        time.sleep(RETRY_SECONDS)


def _raspberry_pi_advice() -> str:
    """Its camera modules open like any camera, but send pictures only through libcamera."""
    if not (BOARD_NAME.is_file() and BOARD_NAME.read_bytes().startswith(b"Raspberry Pi")):
        return ""
    return (
        " A Raspberry Pi camera module cannot be read directly: run `rpicam-vid -t 0 -n --codec mjpeg --listen "
        "-o tcp://127.0.0.1:8888`, and give tcp://127.0.0.1:8888 as the source."
    )


def _way_out(device: int | str) -> str:
    busy = "close other programs that use it"
    system: str = sys.platform
    if system == "darwin":
        return (
            "If macOS has just asked for permission, allow it and run the command again. If not, allow the "
            f"terminal under System Settings > Privacy & Security > Camera, and {busy}."
        )
    if system == "win32":
        return f"Plug it in, allow desktop apps under Settings > Privacy & security > Camera, and {busy}."
    path = Path(f"/dev/video{device}" if isinstance(device, int) else device)
    if not path.exists():
        return f"There is no {path.as_posix()}: plug the camera in, or name another source."
    if not os.access(path, os.R_OK | os.W_OK):
        return f"You have no permission for {path}: join the group `video` and log in again."
    return f"It is busy or not a camera: {busy}, or try another number (a camera often takes two)."
