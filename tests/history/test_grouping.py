"""Strangers' groups, and how the history follows its model."""

import csv
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from streamfaces import Recognizer, StreamfacesError
from streamfaces.demo import portrait
from streamfaces.history import History
from streamfaces.history.sighting import Sighting
from streamfaces.server.editor import Editor
from streamfaces.server.history_view import HistoryView
from streamfaces.server.pictures import sample_id
from tests.support.cli import run
from tests.support.history import add_visits, bytes_of_history, index, photo, shot, view_of, visits_of


def whos(model):
    return [visit.name or visit.group for visit in sorted(visits_of(model))]


@pytest.fixture
def strangers(blank):
    """Visits 1 to 3 show Eileen Collins, and 4 and 5 Grace Hopper. Nobody is enrolled."""
    add_visits(blank, [(0, 1), (10, 11), (20, 21)])
    add_visits(blank, [(30, 31), (40, 41)], face="hopper")
    assert whos(blank) == [1, 1, 1, 4, 4]
    return blank


@pytest.fixture
def page(strangers):
    """The page's requests, and its editor."""
    recognizer = Recognizer.load(strangers)
    with History(strangers) as history:
        yield HistoryView(history, recognizer, editor := Editor(recognizer)), editor


def enrol(model, name, face):
    recognizer = Recognizer.load(model)
    recognizer.enroll(name, portrait(face))
    recognizer.save()
    return recognizer


def test_the_signers_are_five_groups_and_one_clip_names_one(data, tmp_path):
    with (data / "signers" / "labels.csv").open() as file:
        people = {row["clip"]: row["person"] for row in csv.DictReader(file)}
    (recognizer := Recognizer.open(model := tmp_path / "m.h5")).save()
    index(model, data / "signers")
    groups = {Path(visit.source).name: visit.group for visit in visits_of(model)}
    assert len(groups) == 20
    assert len({(people[clip], group) for clip, group in groups.items()}) == len(set(groups.values())) == 5

    recognizer.rebuild(network="none", save=True)
    assert {Path(visit.source).name: visit.group for visit in visits_of(model)} == groups
    recognizer.rebuild(network="sface", save=True)
    recognizer.enroll("Bea", data / "signers" / "bird.mkv")
    recognizer.save()
    assert [people[Path(visit.source).name] for visit in visits_of(model, name="bea")] == ["B"] * 5


def test_two_faces_in_one_frame_are_never_one_person(blank, tmp_path):
    index(blank, photo(tmp_path / "twins.jpg", "collins", "collins"))
    index(blank, *(photo(tmp_path / f"{level}.jpg", "collins", level=level) for level in range(3)))
    first, second, *later = whos(blank)
    assert first != second and len(set(later)) == 1
    enrol(blank, "Eileen", "collins")
    assert [who == "Eileen" for who in whos(blank)] == [who == later[0] for who in (first, second, *later)]


def test_enrolling_names_earlier_visits_and_edits_show_at_once(strangers):
    before = strangers.read_bytes()
    with History(strangers) as history:  # stays open, as in a running page
        recognizer = enrol(strangers, "Eileen", "collins")
        assert [visit.id for visit in history.visits(name="EILEEN")] == [1, 2, 3]
        enrol(strangers, "Grace", "hopper").rename("Eileen", "Collins", save=True)
        assert [visit.name for visit in history.visits()] == ["Collins"] * 3 + ["Grace"] * 2
        recognizer.merge("Collins", "Grace", save=True)
        assert len(list(history.visits(name="Grace"))) == 5
        with pytest.raises(StreamfacesError, match="Nobody is enrolled as 'Collins'"):
            history.visits(name="Collins")
    strangers.write_bytes(before)  # a restored backup forgets nobody
    assert whos(strangers) == [1, 1, 1, 4, 4]


def test_a_group_goes_over_to_somebody_who_is_more_like_it(strangers):
    recognizer = Recognizer.load(strangers)
    recognizer.enroll("Sister", shot("collins"))
    recognizer.save()
    assert whos(strangers)[0] == "Sister"
    enrol(strangers, "Eileen", "collins")
    assert whos(strangers) == ["Eileen"] * 3 + [4, 4]


def test_groups_outlast_learning_and_a_rebuild(strangers):
    recognizer = Recognizer.load(strangers)
    list(recognizer.watch([portrait("hopper"), portrait("collins")] * 3, autosave=True))
    recognizer.rebuild(features="pixels", save=True)
    add_visits(strangers, [(50, 51)], face="hopper")
    assert whos(strangers) == [1, 1, 1, 4, 4, 4]


def test_a_merge_of_unlike_entries_takes_no_name_back_but_the_loss_of_a_sample_does(strangers):
    recognizer = enrol(strangers, "Eileen", "collins")
    recognizer.enroll("Grace", [np.roll(portrait("hopper"), step, axis=1) for step in range(12)])
    recognizer.save()
    assert whos(strangers) == ["Eileen"] * 3 + ["Grace"] * 2
    (first,) = recognizer.model.gallery.person("Eileen").samples
    recognizer.merge("Grace", "Eileen", save=True)
    assert whos(strangers) == ["Eileen"] * 5
    Editor(recognizer).remove_sample("Eileen", sample_id(first))
    assert whos(strangers) == [1] * 3 + ["Eileen"] * 2


def test_a_photo_finds_its_person_without_a_name(strangers, tmp_path):
    assert [visit.id for visit in visits_of(strangers, like=photo(tmp_path / "a.jpg", "hopper"))] == [4, 5]
    with pytest.raises(StreamfacesError, match=r"a\.jpg: no face found"):
        visits_of(strangers, like=photo(tmp_path / "a.jpg"))


def test_python_may_ask_with_a_frame_and_datetimes_but_not_with_a_misspelt_filter(strangers):
    start, end = (datetime.fromtimestamp(clock, UTC) for clock in (5, 15))
    assert [visit.id for visit in visits_of(strangers, like=shot("collins"), start=start, end=end)] == [2]
    with pytest.raises(TypeError, match="'person' is none of"):
        visits_of(strangers, person="Eileen")


def test_each_edit_in_the_page_can_be_undone(strangers, page):
    view, editor = page
    edits = [
        (lambda: view.name(1, "Eileen", False), ["Eileen"] * 3 + [4, 4]),
        (lambda: view.join([4, 1], False), [1] * 5),
        (lambda: view.take_out(2), [1, 6, 1, 4, 4]),
        (lambda: view.dismiss(1, True), [1, 1, 1, 4, 4]),
    ]
    for edit, expected in edits:
        undo = edit()["undo"]
        assert whos(strangers) == expected
        editor.undo(undo)
        assert whos(strangers) == [1, 1, 1, 4, 4] and not Recognizer.load(strangers).people
        assert [(card["group"], card["size"]) for card in view.strangers(False, 9)["groups"]] == [(1, 3), (4, 2)]


def test_a_face_that_was_taken_out_stays_out(strangers, page):
    view, _ = page
    view.take_out(2)
    assert view.join([1, 6], False) == {"question": "together"}
    view.name(1, "Eileen", False)
    assert whos(strangers) == ["Eileen", 6, "Eileen", 4, 4]
    assert view.name(6, "Eileen", False)["question"]["doubt"] == "beside"


def test_a_wrong_face_is_taken_out_of_the_samples_too(strangers, page):
    view, editor = page
    view.name(1, "Eileen", False)
    assert view.name(4, "Eileen", False)["question"]["doubt"] == "unlike"
    editor.undo(view.name(4, "Eileen", True)["undo"])
    assert whos(strangers) == ["Eileen"] * 3 + [4, 4]
    assert view.name(4, "Eileen", True)["samples"] == 2
    view.take_out(4)
    assert Recognizer.load(strangers).people == {"Eileen": 1}


def forget_and_save_later(model):
    recognizer = Recognizer.load(model)
    recognizer.forget("Eileen")
    assert len(visits_of(model)) > 2  # nothing is lost until the save
    recognizer.save()


def remove_last_sample(model):
    recognizer = Recognizer.load(model)
    recognizer.remove_sample("Eileen", recognizer.model.gallery.person("Eileen").samples[0], save=True)


ROUTES = {
    "command": lambda model: run("forget", model, "Eileen"),
    "page": lambda model: Editor(Recognizer.load(model)).forget("Eileen"),
    "later": forget_and_save_later,
    "last sample": remove_last_sample,
}


@pytest.mark.parametrize("route", ROUTES)
def test_forgetting_leaves_no_byte_of_a_person(strangers, tmp_path, route):
    album = photo(tmp_path / "Eileen" / "a.jpg", "collins").parent
    with History(strangers) as history:  # which keeps the journal from being deleted
        index(strangers, album)
        query = "SELECT jpeg, embedding, bits FROM crops JOIN embeddings USING (visit) JOIN sketches USING (visit)"
        blobs = [blob for row in history.database.rows(f"{query} WHERE visit NOT IN (4, 5)") for blob in row]
        traces = [b"Eileen", b"eileen", *(blob[len(blob) // 2 :][:24] for blob in blobs)]
        person = enrol(strangers, "Eileen", "collins").model.gallery.person("Eileen")  # the history has yet to see it
        assert sum(trace in bytes_of_history(strangers) for trace in traces[2:4]) == 2
        ROUTES[route](strangers)
        content = bytes_of_history(strangers)
        assert not [trace for trace in traces if trace in content]
        with history.keeper.transaction():  # as from a camera that has not heard of it yet
            assert history.keeper.add(1, Sighting(9, 9, 0, person.id, 0.9, [view_of("collins")]), 1e12) is None
    index(strangers, album)
    assert whos(strangers) == [4, 4]
