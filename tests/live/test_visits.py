import time
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfaces.live.results import Face, Result
from streamfaces.live.visits import Visits

NOTHING = np.zeros((1, 1, 3), np.uint8)
NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)


def face(track, name=None, best=None, score=0.9, flaw=None):
    return Face(track, (0, 0, 1, 1), name, best or name, score, 0.5, flaw, NOTHING, (), (), (), NOTHING.copy)


def events_of(*spells):
    """Each spell is its seconds and then its faces, at ten frames a second."""
    frames = [tuple(faces) for seconds, *faces in spells for _ in range(round(10 * seconds))]
    visits = Visits(NOON)
    results = [Result("door", index, index / 10, faces, NOTHING) for index, faces in enumerate(frames)]
    return [event for result in results for event in visits.update(result)] + visits.finish()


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
    visits, events = Visits(), []
    for index, slept in enumerate((0, 3600)):
        monkeypatch.setattr(time, "time", lambda slept=slept: NOON.timestamp() + slept)
        events += visits.update(Result("0", index, index / 30, (face(1, "Ada"),), NOTHING, time.monotonic()))
    minutes = [round((datetime.fromisoformat(event["clock"]) - NOON).total_seconds() / 60) for event in events]
    assert [event["event"] for event in events] == ["begin", "end", "begin"] and minutes == [0, 0, 60]


faces = st.builds(face, st.integers(1, 4), st.sampled_from([None, "Ada", "Bob"]), flaw=st.none() | st.just("blurred"))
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
