import time
from copy import replace
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.live.results import Face, Result
from streamfaces.live.views import View
from streamfaces.live.visits import Visits, following
from streamfaces.model.network import Network
from tests.support.faces import clip
from tests.support.servers import wait_until

NOTHING = np.zeros((1, 1, 3), np.uint8)
NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)


@cache
def model():
    recognizer = Recognizer.create(detector="cascade", network="none")
    recognizer.enroll_many({"Ada": [portrait("collins")], "Bob": [portrait("hopper")]})
    return recognizer.model


@cache
def crop(of):
    return model().extractor(None).subject_of(portrait(of)).crop


def face(track, name=None, best=None, score=0.9, flaw=None, of="collins"):
    view = View(crop(of), (0, 0, 90, 90))
    return Face(track, view.box, name, best or name, score, 0.5, flaw, view.crop, (), (), (), view, NOTHING.copy)


def at(time, faces):
    return tuple(replace(face, view=View(face.crop, face.box, time)) for face in faces)


def results_of(*spells):
    """Each spell is its seconds and then its faces, at ten frames a second."""
    frames = [tuple(faces) for seconds, *faces in spells for _ in range(round(10 * seconds))]
    return [Result("door", index, index / 10, at(index / 10, faces), NOTHING) for index, faces in enumerate(frames)]


def followed(results, model, **options):
    """The finished `Visits`, and its events as lines."""
    events = []
    visits = Visits(lambda event: events.append(event.to_dict()), began=NOON, **options)
    for result in results:
        visits.update(result, model)
    visits.finish()
    return visits, events


def events_of(*spells):
    return followed(results_of(*spells), model())[1]


def story(*spells):
    return [(event["event"], event["name"], event["time"]) for event in events_of(*spells)]


def test_a_visit_has_clock_times_and_a_length():
    begin, end = events_of((1,), (3, face(1, "Ada")), (5,))
    assert [(datetime.fromisoformat(event["clock"]) - NOON).total_seconds() for event in (begin, end)] == [1, 3.9]
    assert (begin["visit"], end["visit"], end["seconds"], end["source"]) == (1, 1, 2.9, "door")


@pytest.mark.parametrize("name", ["Ada", None])
def test_a_brief_loss_is_bridged_and_a_long_one_is_not(name):
    told = story((1, face(1, name)), (1,), (1, face(2, name)), (3,), (1, face(3, name)))
    assert told == [("begin", name, 0), ("end", name, 2.9), ("begin", name, 6), ("end", name, 6.9)]


@pytest.mark.parametrize("unsure", [face(1, flaw="turned away"), face(1, best="Ada", score=0.4)])
def test_a_face_that_is_too_poor_to_name_keeps_its_person_present(unsure):
    assert story((1, face(1, "Ada")), (9, unsure)) == [("begin", "Ada", 0), ("end", "Ada", 9.9)]


@pytest.mark.parametrize("other", [face(1), face(1, best="Bob", score=0.4), face(1, best="Ada", score=0.1)])
def test_someone_else_on_the_track_keeps_nobody_present(other):
    told = story((0.3, face(1)), (1, face(1, "Ada")), (9, other))
    assert [event[:2] for event in told] == [("begin", "Ada"), ("end", "Ada"), ("begin", None), ("end", None)]
    assert told[1][2] == 1.2 < told[2][2]


def test_neither_a_glimpse_nor_a_poor_face_is_a_stranger():
    assert story((0.3, face(1)), (5, face(2, flaw="too small"))) == []


def test_a_sleeping_machine_ends_a_visit_and_keeps_the_clock_right(monkeypatch):
    events = []
    visits = Visits(lambda event: events.append(event.to_dict()))
    for index, slept in enumerate((0, 3600)):
        monkeypatch.setattr(time, "time", lambda slept=slept: NOON.timestamp() + slept)
        visits.update(Result("0", index, index / 30, (face(1, "Ada"),), NOTHING, time.monotonic()), model())
    minutes = [round((datetime.fromisoformat(event["clock"]) - NOON).total_seconds() / 60) for event in events]
    assert [event["event"] for event in events] == ["begin", "end", "begin"] and minutes == [0, 0, 60]


@pytest.mark.parametrize("thorough", [True, False])
@pytest.mark.parametrize(("between", "track"), [([], 2), ([(1.2,)], 2), ([(0.5, face(1, flaw="blurred"))], 1)])
def test_a_stranger_who_takes_anothers_place_has_a_visit_of_their_own(between, track, thorough):
    results = results_of((3, face(1)), *between, (3, face(track, of="hopper")))
    events = followed(results, model(), thorough=thorough)[1]
    assert [event["visit"] for event in events if event["event"] == "begin"] == [1, 2]


def test_twins_in_one_frame_are_two_strangers_and_one_who_returns_is_the_same():
    visits, _ = followed(results_of((1, face(1)), (3,), (1, face(2)), (1, face(2), face(3)), (1, face(3))), model())
    assert sorted((visit.number, visit.stranger) for visit in visits.recent) == [(2, 1), (3, 3)]


def test_a_stranger_who_gets_a_name_takes_the_views_along_and_has_not_left():
    visits, events = followed(results_of((1, face(1)), (0.5,), (1, face(2, "Ada"))), model())
    assert [(event["event"], event["name"]) for event in events[:3]] == [
        ("begin", None),
        ("end", None),
        ("begin", "Ada"),
    ]
    (visit,) = visits.recent
    assert (visit.name, visit.score, visit.views[0].time) == ("Ada", 0.9, 0)


def test_a_visit_outlasts_a_rename_and_ends_when_its_person_is_forgotten():
    recognizer, events = Recognizer(model()), []
    visits = Visits(events.append)
    first, stale, renamed, empty = results_of((0.2, face(1, "Ada")), (0.1, face(1, "Ida")), (0.1,))
    visits.update(first, recognizer.model)
    recognizer.rename("Ada", "Ida")
    for result in (stale, renamed):
        visits.update(result, recognizer.model)
    assert [visit.person_in(recognizer.model.gallery).name for visit in visits.present] == ["Ida"]
    recognizer.forget("Ida")
    visits.update(empty, recognizer.model)
    assert [(event.kind, event.visit.name) for event in events] == [("begin", "Ada"), ("end", "Ada")]
    assert not visits.recent


def test_a_visit_ends_by_the_clock(monkeypatch):
    monkeypatch.setattr(following, "ABSENCE", 0.05)
    visits, (seen,) = Visits(), results_of((0.1, face(1, "Ada")))
    visits.update(replace(seen, arrived=time.monotonic()), model())
    wait_until(lambda: visits.tick() or visits.recent)
    assert not visits.present


def test_what_is_kept_is_bounded():
    stay = [(1, face(1))] * 30
    glimpses = [(0.1, face(track, flaw="blurred")) for track in range(2, 50)]
    visits, _ = followed(results_of(*stay, *glimpses), model())
    assert len(visits.recent[0].views) <= following.VIEWS + following.SPARE_VIEWS
    photos = Visits()
    for track in range(50):
        photos.update(Result("album", track, 0.0, (face(track),), NOTHING), model())
    assert sum(photos.of_track(track) is not None for track in range(50)) == following.GLIMPSES + 1


def test_a_crowd_is_compared_over_several_frames(monkeypatch):
    crowds = [[face(10 * crowd + place, of=of) for place in range(8)] for crowd, of in enumerate(["collins", "hopper"])]
    searches, search = [], following.visit_showing
    monkeypatch.setattr(following, "visit_showing", lambda *given: searches.append(bool(given[1])) or search(*given))
    visits = Visits()
    for result in results_of((1, *crowds[0]), (1.8, *crowds[1])):
        searches.clear()
        visits.update(result, model())
        assert sum(searches) <= 1
    assert len(visits.present) == 16


@pytest.fixture(scope="module")
def turning(data):
    """One woman, whose turning head breaks her track fifteen times."""
    recognizer = Recognizer.create()
    with recognizer.stream(learn=False) as stream:
        frames = clip(data, "scenes/woman.gif") * 15
        return recognizer.model, [stream.update(frame, index / 12) for index, frame in enumerate(frames)]


def test_a_turning_head_is_one_visit_with_varied_views(turning):
    model, results = turning
    visits, events = followed(results, model)
    assert len({face.track for result in results for face in result.faces}) > 15
    assert len(events) == 2 and len({view.crop.tobytes() for view in visits.recent[0].views}) > 12


def test_the_network_is_left_alone_unless_visits_were_asked_for(turning, monkeypatch):
    model, results = turning
    monkeypatch.delattr(Network, "opinions")
    visits, events = followed(results, model, thorough=False)
    assert len(events) == 2 and not visits.recent


faces = st.builds(
    face,
    st.integers(1, 4),
    st.sampled_from([None, "Ada", "Bob"]),
    flaw=st.none() | st.just("blurred"),
    of=st.sampled_from(["collins", "hopper"]),
)
spells = st.tuples(st.sampled_from([0.1, 1, 3]), st.lists(faces, unique_by=(lambda f: f.track, lambda f: f.name or f)))


@given(st.lists(spells, max_size=12))
def test_each_visit_begins_once_and_ends_once_and_nobody_is_present_twice(spells):
    present = {}
    for event in events_of(*((seconds, *faces) for seconds, faces in spells)):
        if event["event"] == "begin":
            assert event["visit"] not in present and (not event["name"] or event["name"] not in present.values())
            present[event["visit"]] = event["name"]
        else:
            assert present.pop(event["visit"]) == event["name"] and event["seconds"] >= 0
    assert not present
