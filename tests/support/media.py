"""Small pictures and videos made for a test."""

import subprocess

import cv2
import numpy as np

from tests.support.servers import need_program


def scene(height=48, width=64, seed=0):
    """A smooth BGR picture that uses the whole range, looks different from each side, and has a red cast."""
    rng = np.random.default_rng(seed)
    coarse = rng.random((6, 6, 1)) * 0.85 + rng.random((6, 6, 3)) * 0.15
    picture = cv2.resize(coarse * (0.8, 0.9, 1.0), (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.normalize(picture, None, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)


def difference(one, other):
    """The mean distance of two pictures in grey levels."""
    assert one.shape == other.shape
    return np.abs(one.astype(float) - other).mean()


def write_video(path, pictures, fps=30, codec="MJPG"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), fps, pictures[0].shape[1::-1])
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path


def ffmpeg(*arguments):
    """Run ffmpeg and return its last argument, the output."""
    subprocess.run([need_program("ffmpeg"), "-nostdin", "-v", "error", "-y", *arguments], check=True)
    return arguments[-1]
