"""A camera in place of `cv2.VideoCapture`."""

import itertools
import time

import cv2
import numpy as np


class FakeCamera:
    """Plays BGR pictures in a loop as every camera number.

    Set `plugged_in` or `busy` at any time. `black_frames` come first after each opening. A busy camera
    is as under DirectShow: it opens, grabs, and retrieves a black picture with the flag false.
    """

    def __init__(self, monkeypatch, pictures, *, fps=100.0, black_frames=0, busy=False, plugged_in=True):
        self.fps = fps
        self.black_frames = black_frames
        self.busy = busy
        self.plugged_in = plugged_in
        self.open_captures = 0
        self.pictures = itertools.cycle(pictures)
        monkeypatch.setattr(cv2, "VideoCapture", lambda *_: _Capture(self))


class _Capture:
    def __init__(self, camera):
        self._camera = camera
        self._black_left = camera.black_frames
        self._opened = self._working = camera.plugged_in
        camera.open_captures += self._opened

    def isOpened(self):
        return self._opened

    def grab(self):
        self._working &= self._camera.plugged_in  # plugging it in again does not revive a handle
        return self._working

    def retrieve(self):
        if self._camera.busy:
            return False, np.zeros((48, 64, 3), np.uint8)
        time.sleep(1 / self._camera.fps)
        picture = next(self._camera.pictures)
        self._black_left -= 1
        return True, np.zeros_like(picture) if self._black_left >= 0 else picture.copy()

    def release(self):
        self._camera.open_captures -= self._opened
        self._opened = self._working = False
