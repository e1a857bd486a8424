import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real faces."""
    if not os.environ.get("STREAMFACES_DATA"):
        pytest.skip("needs real faces: set STREAMFACES_DATA to their folder")
    return Path(os.environ["STREAMFACES_DATA"])
