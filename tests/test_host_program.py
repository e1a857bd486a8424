"""The package leaves the settings of the program that imports it alone."""

import subprocess
import sys

from tests.support.faces import portrait_file

CODE = """
import importlib, logging, os, pkgutil, sys, warnings
import cv2, h5py, numpy, scipy.linalg, sklearn.decomposition, threadpoolctl, aiohttp.web, requests
from PIL import Image

def settings():
    threads = cv2.getNumThreads(), {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    levels = cv2.utils.logging.getLogLevel(), logging.getLogger().level, logging.getLogger().handlers[:]
    return dict(os.environ), Image.MAX_IMAGE_PIXELS, warnings.filters[:], numpy.geterr(), threads, levels

before = settings()
import streamfaces
for module in pkgutil.walk_packages(streamfaces.__path__, "streamfaces."):
    if module.name != "streamfaces.__main__":
        importlib.import_module(module.name)
assert settings() == before
results = streamfaces.Recognizer.create(detector="cascade").identify(sys.argv[1])
assert next(results).faces
assert settings() == before
"""


def test_importing_every_module_and_labelling_a_photo_change_no_setting(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", CODE, portrait_file(tmp_path, "collins")], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
