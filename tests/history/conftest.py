import time

import pytest

from streamfaces import Recognizer
from tests.support.faces import demo_recognizer


@pytest.fixture(scope="session")
def model_bytes(tmp_path_factory):
    """Of a model that knows Eileen, and of one that knows nobody."""
    path = tmp_path_factory.mktemp("models") / "m.h5"
    demo_recognizer().save(path)
    with_eileen = path.read_bytes()
    Recognizer.load(path).forget("Eileen", save=True)
    return with_eileen, path.read_bytes()


@pytest.fixture
def model(tmp_path, model_bytes):
    (path := tmp_path / "home.h5").write_bytes(model_bytes[0])
    return path


@pytest.fixture
def blank(tmp_path, model_bytes):
    (path := tmp_path / "blank.h5").write_bytes(model_bytes[1])
    return path


@pytest.fixture
def berlin():
    """The local time zone. It is spelt out, so that no zone database is needed."""
    if not hasattr(time, "tzset"):
        pytest.skip("the time zone cannot be set on this system")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()
