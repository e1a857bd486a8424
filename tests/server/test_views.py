"""Which crops a click enrols, and what the page shows of a basis."""

from copy import replace

import pytest

from streamfaces import Recognizer
from streamfaces.errors import StreamfacesError
from streamfaces.live.enrolment.held import HeldFace
from streamfaces.live.visits import Visits
from streamfaces.server.pictures import described_basis


@pytest.fixture(scope="module")
def watched(pictures):
    recognizer = Recognizer.create()
    return recognizer.model, list(recognizer.watch(pictures, learn=False))


def only(result, place, **changes):
    return replace(result, faces=(replace(sorted(result.faces, key=lambda face: face.box)[place], **changes),))


def held_after(results, model, time):
    visits = Visits()
    for result in results:
        visits.update(result, model)
    return HeldFace.of(visits.of_track(1), time)


@pytest.mark.parametrize("network", ["sface", "none"])
@pytest.mark.parametrize(("frame", "place"), [(20, 0), (120, 1)])
def test_a_track_that_passed_to_someone_else_enrols_only_who_was_clicked(watched, frame, place, network):
    model, results = Recognizer.create(network=network).model, watched[1]
    passed = [only(result, int(result.frame >= 75), track=1) for result in results]
    samples = held_after(passed, model, results[frame].time).samples(model)
    own = {only(result, place).faces[0].crop.tobytes() for result in results}
    assert len(samples) > 5 and all(sample.crop.tobytes() in own for sample in samples)


def test_a_poor_face_is_not_enrolled(watched):
    model, results = watched
    with pytest.raises(StreamfacesError, match="no clear view"):
        held_after([only(results[0], 0, track=1, flaw="blurred")], model, 0).samples(model)


def test_every_kind_of_basis_is_described(watched, data):
    pixels = Recognizer.create(features="pixels")
    assert described_basis(pixels.model)["eigenfaces"] == []
    held = held_after([only(result, 0, track=1) for result in watched[1]], pixels.model, 0)
    pixels.enroll_crops("Eileen", [view.crop for view in held.samples(pixels.model)])
    assert len(set(described_basis(pixels.model)["eigenfaces"])) == 8
    neural = Recognizer.create(features=str(next((data / "weights").glob("*obile*.onnx"))), scaling="imagenet")
    assert described_basis(neural.model)["features"] == "neural"
