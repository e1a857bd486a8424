"""A camera's visits on their way into the history."""

import logging
import time
from datetime import UTC, datetime

from streamfaces import Recognizer
from streamfaces.demo import portrait
from streamfaces.history import visit_log
from streamfaces.history.visit_log import VisitLog
from streamfaces.live.visits import Visits
from tests.support.cli import start
from tests.support.history import index, photo, shot, visits_of
from tests.support.servers import MjpegServer, wait_until

DAY = 86_400


class Camera:
    """Shows portraits at five frames a second, from a time that is `age` seconds ago."""

    def __init__(self, recognizer, log, age=0):
        self.began, self._frames, self._recognizer = round(time.time() - age), 0, recognizer
        self.visits = Visits(log.listener("door"), began=datetime.fromtimestamp(self.began, UTC))
        self.stream = recognizer.stream(learn=False)

    def show(self, seconds, *names):
        for _ in range(5 * seconds):
            self.visits.update(self.stream.update(shot(*names), self._frames / 5), self._recognizer.model)
            self._frames += 1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.visits.finish()
        self.stream.close()


def lengths_in(model):
    return [(visit.name, round(visit.ended - visit.began, 1)) for visit in visits_of(model)]


def test_a_stranger_who_is_enrolled_meanwhile_has_one_visit(blank):
    recognizer = Recognizer.load(blank)
    with VisitLog(recognizer.store) as log, Camera(recognizer, log) as camera:
        camera.show(2, "collins")
        wait_until(lambda: lengths_in(blank) == [(None, 1.8)])  # which is what a kill would leave
        recognizer.enroll("Eileen", portrait("collins"))
        recognizer.save()
        camera.show(2, "collins")
    assert lengths_in(blank) == [("Eileen", 3.8)]
    assert [(visit.id, visit.began) for visit in visits_of(blank, source="door")] == [(1, camera.began)]


def test_somebody_who_is_forgotten_in_view_leaves_no_visit(model):
    recognizer = Recognizer.load(model)
    with VisitLog(recognizer.store) as log, Camera(recognizer, log) as camera:
        camera.show(1, "collins", "hopper")
        wait_until(lambda: len(visits_of(model)) == 2)
        Recognizer.load(model).forget("Eileen", save=True)
    assert lengths_in(model) == [(None, 0.8)]


def test_cameras_visits_go_in_time_and_indexed_ones_stay(model, tmp_path):
    recognizer = Recognizer.load(model)
    index(model, photo(tmp_path / "a.jpg", "hopper"))
    index(model, photo(tmp_path / "b.jpg", "hopper", level=1), keep=-1)

    def left_after(age, keep=None):
        with VisitLog(recognizer.store, keep) as log, Camera(recognizer, log, age * DAY) as camera:
            camera.show(1, "collins")
        return [round((time.time() - visit.began) / DAY) for visit in visits_of(model)]

    assert left_after(31) == [0]
    assert left_after(29) == [29, 0]
    assert left_after(50, keep=60 * DAY) == [50, 29, 0]
    assert left_after(40) == [50, 40, 29, 0]  # it remembers
    assert left_after(2, keep=7 * DAY) == [2, 0]


def test_a_full_disk_stops_the_history_until_there_is_room(model, caplog, monkeypatch):
    monkeypatch.setattr(visit_log, "RETRY_SECONDS", 0.05)
    recognizer = Recognizer.load(model)
    with caplog.at_level(logging.WARNING), VisitLog(recognizer.store) as log, Camera(recognizer, log) as camera:
        log.history.refresh()
        log.history.database.run("PRAGMA max_page_count = 1")  # SQLite then fails just as on a full disk
        camera.show(1, "collins")
        wait_until(lambda: caplog.messages)
        camera.show(1, "collins")
        assert not visits_of(model)
        log.history.database.run("PRAGMA max_page_count = 1000000")
    (message,) = caplog.messages
    assert "disk is full" in message and "Watching goes on" in message
    assert lengths_in(model) == [("Eileen", 1.8)]


def test_a_failure_that_returns_is_told_again(model, caplog, monkeypatch):
    rounds = [OSError("No room."), OSError("No room."), None, OSError("No room.")]

    def write_round(log):
        log._wake.set()
        if rounds and (failure := rounds.pop(0)):
            raise failure

    monkeypatch.setattr(visit_log, "RETRY_SECONDS", 0)
    monkeypatch.setattr(VisitLog, "_write_round", write_round)
    with VisitLog(Recognizer.load(model).store):
        wait_until(lambda: not rounds)
    assert caplog.text.count("No room.") == 2


def test_index_runs_beside_watch_and_a_kill_closes_the_open_visit(model, tmp_path):
    index(model, photo(tmp_path / "a.jpg"))
    with MjpegServer([shot("hopper")], fps=10) as camera, start("watch", model, camera.url, "--history") as watching:
        try:
            wait_until(lambda: [visit for visit in visits_of(model) if visit.ended > visit.began + 1], 60)
            index(model, photo(tmp_path / "b.jpg", "hopper"))
            seen_until = max(visit.ended for visit in visits_of(model) if not visit.indexed)
        finally:
            watching.kill()
    watched = [visit for visit in visits_of(model) if not visit.indexed]
    assert seen_until <= watched[-1].ended <= time.time()
    assert [visit.group for visit in visits_of(model) if visit.indexed] == [watched[0].group]
