import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # commands run this checkout, not an installed copy
os.environ["HF_HUB_OFFLINE"] = "1"  # no test reaches for the network
if os.environ.get("STREAMFACES_DATA"):
    os.environ.setdefault("STREAMFACES_WEIGHTS", str(Path(os.environ["STREAMFACES_DATA"], "weights")))
if os.environ.get("PYTEST_XDIST_WORKER"):
    # The workers fill the cores already, and a thread pool that waits for one spins.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright's event loop keeps other tests from running their own."""
    from tests.support.browser import chromium
    from tests.support.servers import need_program

    with chromium(need_program("chromium")) as browser:
        yield browser


@pytest.fixture(scope="session")
def data():
    """The folder of real faces."""
    if not os.environ.get("STREAMFACES_DATA"):
        pytest.skip("needs real faces: set STREAMFACES_DATA to their folder")
    return Path(os.environ["STREAMFACES_DATA"])
