import logging
import threading
import time
from copy import replace

import cv2
import numpy as np
import pytest

from benchmarks import clip_trials, protocols
from streamfaces import Recognizer
from streamfaces.demo import scene
from streamfaces.live import learner
from streamfaces.live.selection import FACES_PER_LOOK
from streamfaces.model import basis
from streamfaces.model.creation import new_model
from streamfaces.sources.arrays import ArraySource
from tests.support.faces import demo_recognizer, names


def frames(data, *clips):
    return [image for clip in clips for image in clip_trials.frames_of(data / "signers" / f"{clip}.mkv")]


def reconstruction_error(model, crops):
    space, rows = model.basis.space.truncated(model.settings.components), model.features(crops)
    return np.square(rows - space.reconstruct(space.project(rows))).sum(axis=1).mean()


@pytest.mark.parametrize("enrolled", [True, False])
def test_watching_lowers_the_error_of_held_out_faces(data, enrolled):
    recognizer = Recognizer.create()
    if enrolled:
        recognizer.enroll("A", frames(data, "again"))
    before = recognizer.model
    held_out = np.array([result.faces[0].crop for result in recognizer.identify(frames(data, "yes")[::5])])
    for _ in recognizer.watch(frames(data, "brother", "help", "no", "student")):
        pass
    assert reconstruction_error(recognizer.model, held_out) < 0.97 * reconstruction_error(before, held_out)
    assert recognizer.info()["faces_seen"] > 30
    assert recognizer.info()["ica_refreshes"] > 0
    old, new = before.basis.space.components[:20], recognizer.model.basis.space.components[:20]
    assert (np.vecdot(old, new) > 0).all()


def test_a_file_gets_the_same_labels_however_slow_learning_is(monkeypatch):
    def run(learn=True):
        results = demo_recognizer().watch(scene(140), learn=learn)
        return [(result.to_json(), result.faces[0].closest) for result in results]

    monkeypatch.setattr(learner, "FIRST_BATCH", 4)
    quick, learn = run(), learner.learn
    monkeypatch.setattr(learner, "learn", lambda *job: time.sleep(1) or learn(*job))
    assert run() == quick
    assert run(learn=False) != quick


def test_a_live_source_never_waits_for_learning_and_a_forgotten_person_stays_gone(monkeypatch):
    release, learn = threading.Event(), learner.learn
    monkeypatch.setattr(learner, "FIRST_BATCH", 4)
    monkeypatch.setattr(learner, "learn", lambda *job: release.wait(60) and learn(*job))
    recognizer, source = demo_recognizer(), ArraySource(scene(150))
    source.live = True
    for result in recognizer.watch(source):
        if result.frame == 140:
            assert recognizer.model.basis.faces_seen == 0
            recognizer.forget("Eileen")
            release.set()
    assert names(result) == [None, None]
    assert recognizer.model.basis.faces_seen > 0
    assert not recognizer.people


def test_a_failed_step_keeps_the_model_and_says_so(monkeypatch, caplog):
    def fail(*_):
        raise np.linalg.LinAlgError("did not converge")

    monkeypatch.setattr(learner, "learn", fail)
    recognizer = demo_recognizer()
    before = recognizer.model
    with caplog.at_level(logging.WARNING):
        assert all("Eileen" in names(result) for result in recognizer.watch(scene(20)))
    assert recognizer.model.basis is before.basis
    assert "did not converge" in caplog.text


def test_an_ica_that_does_not_settle_leaves_the_last_good_one(monkeypatch):
    start, fit = demo_recognizer().model.basis, basis.fit_ica
    rows = start.space.truncated(16).reconstruct(np.random.default_rng(0).laplace(size=(500, 16)).astype(np.float32))
    assert start.refreshed(rows, 16).ica_refreshes == 1
    monkeypatch.setattr(basis, "fit_ica", lambda *job, **options: replace(fit(*job, **options), converged=False))
    assert start.refreshed(rows, 16) is start


def test_someone_who_sits_still_teaches_only_so_much():
    recognizer = Recognizer.create(detector="cascade")
    for _ in recognizer.watch([next(scene())] * 120):
        pass
    assert recognizer.model.basis.faces_seen == 2 * FACES_PER_LOOK


def test_many_runs_with_the_same_people_do_not_wear_their_names_away(data):
    gallery = {name: clips[0] for name, clips in list(protocols.signers().items())[:2]}
    recognizer = clip_trials.enrolled(new_model(), gallery)

    def scores(clip):
        return np.mean([result.faces[0].score for result in recognizer.identify(frames(data, clip)[::8])])

    own, stranger = scores("yes"), scores("sister")
    for _ in range(12):
        for _ in recognizer.watch(frames(data, "student", "eat")):
            pass
    assert scores("yes") > own - 0.03
    assert scores("sister") < stranger + 0.02


def test_someone_watched_long_as_a_stranger_can_still_be_enrolled(data):
    def score(model):
        recognizer = Recognizer(model)
        recognizer.enroll("A", frames(data, "again"))
        return np.mean([result.faces[0].score for result in recognizer.identify(frames(data, "yes")[::8])])

    watcher = Recognizer.create()
    fresh = score(watcher.model)
    for _ in range(4):
        for _ in watcher.watch(frames(data, "again", "brother", "help")):
            pass
    assert watcher.info()["faces_seen"] > 100
    assert score(watcher.model) > fresh - 0.05


def test_a_crowd_teaches_what_its_people_have_in_common(data):
    photos, watcher = [cv2.resize(photo.image, (225, 225)) for photo in protocols.london()[::2]], Recognizer.create()
    others = np.array([result.faces[0].crop for result in watcher.identify(photos[60:])])

    def likeness():
        embeddings = watcher.model.embed(others)
        return (embeddings @ embeddings.T)[np.triu_indices(len(others), 1)].mean()

    before = likeness()
    for _ in watcher.watch(photo for photo in photos[:60] for _ in range(7)):
        pass
    assert likeness() < 0.75 * before


def test_a_method_that_is_fitted_offline_stays_frozen():
    recognizer = Recognizer.create(detector="cascade", method="rpca")
    for _ in recognizer.watch(scene(10)):
        pass
    assert recognizer.model.frozen
    assert recognizer.info()["faces_seen"] == 0
