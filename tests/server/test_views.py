"""Which crops a click enrols, and what the page shows of a basis."""

from copy import replace

import pytest

from streamfaces import Recognizer
from streamfaces.errors import StreamfacesError
from streamfaces.live.enrolment.views import DEPARTED_TRACKS, HELD_FACES, HELD_VIEWS, Views
from streamfaces.server.pictures import described_basis


@pytest.fixture(scope="module")
def watched(pictures):
    recognizer = Recognizer.create()
    return recognizer.model, list(recognizer.watch(pictures, learn=False))


def only(result, place, **changes):
    return replace(result, faces=(replace(sorted(result.faces, key=lambda face: face.box)[place], **changes),))


@pytest.mark.parametrize(("frame", "place"), [(20, 0), (120, 1)])
def test_a_track_that_passed_to_someone_else_enrols_only_who_was_clicked(watched, frame, place):
    model, results = watched
    views = Views()
    for result in results:
        views.update(only(result, int(result.frame >= 75), track=1))
    key = views.hold(1, frame)
    samples = views.held[key].samples(model)
    own = {only(result, place).faces[0].crop.tobytes() for result in results}
    assert len(samples) > 5 and all(sample.tobytes() in own for sample in samples)


def test_a_clicked_face_outlasts_a_crowd_and_the_rest_is_bounded(watched):
    model, results = watched
    views = Views()
    views.update(only(results[0], 0, track=0))
    key = views.hold(0, 0)
    for result in results[1:]:
        views.update(only(result, 1, track=result.frame))
    assert len(views.held[key].samples(model)) == 1
    assert sum(track in views for track in range(len(results))) == DEPARTED_TRACKS + 1
    with pytest.raises(StreamfacesError, match="left too long ago"):
        views.hold(0, 0)
    keys = [views.hold(len(results) - 1, 0) for _ in range(20)]
    for index in range(3000):
        views.update(replace(only(results[0], 0, track=len(results) - 1), frame=index, time=10 + index / 30))
    assert list(views.held) == keys[-HELD_FACES:]
    assert 20 < len(views.held[keys[-1]].views) <= HELD_VIEWS


def test_a_poor_face_is_not_enrolled(watched):
    model, results = watched
    views = Views()
    views.update(only(results[0], 0, track=1, flaw="blurred"))
    key = views.hold(1, 0)
    with pytest.raises(StreamfacesError, match="no clear view"):
        views.held[key].samples(model)


def test_every_kind_of_basis_is_described(watched, data):
    pixels = Recognizer.create(features="pixels")
    assert described_basis(pixels.model)["eigenfaces"] == []
    views = Views()
    for result in watched[1]:
        views.update(only(result, 0, track=1))
    key = views.hold(1, 0)
    pixels.enroll_crops("Eileen", views.held[key].samples(pixels.model))
    assert len(set(described_basis(pixels.model)["eigenfaces"])) == 8
    neural = Recognizer.create(features=str(next((data / "weights").glob("*obile*.onnx"))), scaling="imagenet")
    assert described_basis(neural.model)["features"] == "neural"
