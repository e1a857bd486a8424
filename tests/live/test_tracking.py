"""Names stay with the right face."""

import cv2
import numpy as np
import pytest

from streamfaces import Recognizer
from tests.support.faces import head, name_at, names, stage


@pytest.fixture(scope="module", params=["yunet", "cascade"])
def model(data, request):
    recognizer = Recognizer.create(detector=request.param)
    recognizer.enroll_many({name: [data / "london" / name / "neutral.jpg"] for name in ("001", "002")})
    return recognizer.model


def watch(model, frames):
    return list(Recognizer(model).watch(frames))


@pytest.mark.parametrize("second", ["002", "003"])
def test_a_cut_to_someone_else_in_the_same_place_carries_no_name_over(data, model, second):
    results = watch(model, [stage((head(data, person), 250, 90)) for person in ["001"] * 15 + [second] * 15])
    assert [names(result) for result in results[:15]] == [["001"]] * 15
    assert all("001" not in names(result) for result in results[15:])
    assert names(results[-1]) == ["002" if second == "002" else None]
    assert results[-1].faces[0].track != results[0].faces[0].track


def test_people_who_swap_places_take_their_names_along(data, model):
    one, two = head(data, "001"), head(data, "002")
    results = watch(model, [stage((one, 60, 90), (two, 420, 90))] * 10 + [stage((two, 60, 90), (one, 420, 90))] * 10)
    assert (name_at(results[9], 125), name_at(results[9], 485)) == ("001", "002")
    assert all(name_at(result, 125) != "001" and name_at(result, 485) != "002" for result in results[10:])
    assert (name_at(results[-1], 125), name_at(results[-1], 485)) == ("002", "001")


@pytest.mark.parametrize("front, back", [("001", "002"), ("003", "001"), ("001", "003")])
def test_people_who_cross_keep_their_own_names(data, model, front, back):
    places = [(60 + 6 * step, 420 - 6 * step) for step in range(61)]
    results = watch(model, [stage((head(data, back), b, 90), (head(data, front), f, 95)) for f, b in places])
    for result, (in_front, behind) in zip(results, places, strict=True):
        for face in result.faces:
            middle = face.box[0] + face.box[2] / 2
            assert face.name in (None, front if abs(middle - in_front - 65) <= abs(middle - behind - 65) + 8 else back)
    assert name_at(results[-1], 485) == (front if front != "003" else None)
    assert name_at(results[-1], 125) == (back if back != "003" else None)


def test_two_faces_in_a_frame_never_share_a_name(data, model):
    frame = stage((head(data, "001"), 60, 90), (head(data, "001", "neutral"), 420, 90))
    for result in [*watch(model, [frame] * 5)[1:], *Recognizer(model).identify(frame)]:
        assert [face.best for face in result.faces] == ["001", "001"]
        assert (name_at(result, 125), name_at(result, 485)) == (None, "001")


def test_someone_who_walks_in_is_boxed_and_named_within_a_quarter_second(data, model):
    results = watch(model, [stage()] * 8 + [stage((head(data, "001"), 400, 150))] * 9)
    assert not any(result.faces for result in results[:8])
    assert names(results[8 + 7]) == ["001"]


def test_a_face_that_leaves_leaves_no_box(data, model):
    results = watch(model, [stage((head(data, "001"), 400, 150))] * 8 + [stage()] * 3)
    assert [len(result.faces) for result in results] == [1] * 8 + [0] * 3


def test_a_face_that_was_gone_for_a_moment_gets_its_track_back(data, model):
    there = [stage((head(data, "001"), 400, 150))]
    results = watch(model, there * 8 + [stage()] * 8 + there * 10)
    assert [(face.track, face.name) for face in results[-1].faces] == [(1, "001")]


def test_the_box_of_a_face_that_only_shifts_goes_with_it(data, model):
    results = watch(model, [stage((head(data, "001"), 200 + 4 * step, 150)) for step in range(20)])
    offsets = [result.faces[0].box[0] - 4 * result.frame for result in results]
    assert max(offsets) - min(offsets) <= 6
    assert all(names(result) == ["001"] for result in results)


SPOILERS = {
    "too small": lambda frame: cv2.resize(frame, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA),
    "blurred": lambda frame: cv2.GaussianBlur(frame, (0, 0), 3.5),
    "cut off by the edge": lambda frame: np.ascontiguousarray(frame[:205]),
}


@pytest.mark.parametrize("flaw", SPOILERS)
def test_a_poor_face_is_boxed_but_neither_named_nor_learned(data, flaw):
    recognizer = Recognizer.create()
    recognizer.enroll("001", data / "london" / "001" / "neutral.jpg")
    results = list(recognizer.watch([SPOILERS[flaw](stage((head(data, "001"), 250, 90)))] * 10))
    for (face,) in (result.faces for result in results):
        assert (face.flaw, face.name, face.best, face.track) == (flaw, None, "001", 1)
        assert face.score is not None
    assert recognizer.model.basis.faces_seen == 0


def test_a_head_turned_far_away_is_poor(data):
    flaws = [result.faces[0].flaw for result in Recognizer.create().watch(data / "scenes" / "woman.gif")]
    assert flaws[0] == "turned away"
    assert None in flaws


def test_tiny_faces_keep_their_tracks(data):
    results = list(Recognizer.create().watch(data / "scenes" / "classroom.gif"))
    assert min(len(result.faces) for result in results) >= 3
    assert len({face.track for result in results for face in result.faces}) <= 6


def test_a_face_that_only_shifts_is_followed_without_being_described_again(data, model):
    places = [200 + 2 * step for step in range(60)]
    results = watch(model, [stage((head(data, "001"), left, 90)) for left in places])
    faces = [result.faces[0] for result in results]
    assert {face.name for face in faces} == {"001"}
    assert np.ptp([face.box[0] + face.box[2] / 2 - left for face, left in zip(faces, places, strict=True)]) <= 8
    assert len({face.crop.tobytes() for face in faces[30:]}) <= 6
