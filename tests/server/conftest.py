import pytest

from streamfaces.demo import scene
from tests.support.servers import MjpegServer


@pytest.fixture(scope="session")
def pictures(data):
    """Eileen Collins on the left and Grace Hopper on the right. The detector's weights come with the data."""
    return list(scene())


@pytest.fixture
def camera(pictures):
    with MjpegServer(pictures, fps=15) as server:
        yield server
