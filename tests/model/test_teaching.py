"""No way of learning wears a person's name away, and a small basis is safe to use and to forget people from."""

import logging
import shutil

import numpy as np
import pytest

from benchmarks import protocols
from benchmarks.photo_trials import Trial
from streamfaces import Recognizer
from streamfaces.model.learning import TrainingBatch, learn
from streamfaces.model.projection import rows_of
from streamfaces.sources.arrays import ArraySource
from tests.support import cli


def named_frames(model, clip):
    results = Recognizer.load(model).watch(clip, learn=False)
    return sum(face.name is not None for result in results for face in result.faces)


def test_fitting_a_persons_own_clips_leaves_their_name(data, tmp_path):
    model, clips = tmp_path / "model.h5", data / "signers"
    cli.run("enroll", model, "A", clips / "again.mkv", "--network", "none")
    before = named_frames(model, clips / "yes.mkv")
    cli.run("fit", model, clips / "help.mkv", clips / "sorry.mkv")
    assert cli.info(model)["faces_seen"] > 100
    assert named_frames(model, clips / "yes.mkv") >= 0.95 * before > 40
    assert named_frames(model, clips / "milk.mkv") == 0


@pytest.mark.parametrize("enrolled_first", [True, False])
def test_watching_an_album_of_one_person_leaves_their_name(data, enrolled_first):
    photos = [protocols.read_picture(path) for path in max(protocols.lfw_people().values(), key=len)[:245]]

    def named(watches):
        recognizer = Recognizer.create(network="none")
        for step in ["enrol", *["watch"] * watches][:: 1 if enrolled_first else -1]:
            if step == "enrol":
                recognizer.enroll("X", *photos[:5])
                continue
            album = ArraySource(photos[45:])
            album.still = True
            assert len(list(recognizer.watch(album))) == 200
        return sum("X" in [face.name for face in result.faces] for result in recognizer.identify(photos[5:45]))

    assert named(watches=1) >= named(watches=0) - 2 > 15


def test_a_step_that_would_harm_an_enrolled_person_is_left_out(data):
    recognizer = Recognizer.create(network="none")
    recognizer.enroll_many({"A": [data / "signers" / "again.mkv"], "B": [data / "signers" / "bird.mkv"]})
    model = recognizer.model
    rows = rows_of(model.settings.features, model.gallery.person("A").samples).astype(np.float16)
    batch = TrainingBatch(rows, np.full(len(rows), 3, np.float32))
    assert learn(model, batch) is model
    recognizer.forget("A")
    assert learn(recognizer.model, batch).basis.faces_seen == len(rows)


def test_a_basis_fitted_to_two_clips_leans_on_the_starter(data, tmp_path):
    cli.run("fit", small := tmp_path / "small.h5", data / "signers" / "again.mkv", data / "signers" / "bird.mkv")
    model = Recognizer.create(starter=small, network="none").model
    right, strangers_named = Trial.of(model, protocols.orl()[:200]).at_defaults()
    assert right >= 85
    assert strangers_named <= 1


@pytest.mark.parametrize("features", ["gabor", "pixels"])
def test_forgetting_someone_whom_a_small_fit_holds_makes_the_basis_anew(data, tmp_path, caplog, features):
    for person in range(1, 7):
        shutil.copytree(data / "orl" / f"s{person}", tmp_path / "people" / f"s{person}")
    cli.run("fit", path := tmp_path / "model.h5", tmp_path / "people", "--features", features, "--network", "none")
    recognizer = Recognizer.load(path)
    recognizer.enroll_many({folder.name: [folder] for folder in (tmp_path / "people").iterdir()})
    rows = rows_of(recognizer.model.settings.features, recognizer.model.gallery.person("s1").samples)

    def rebuilt_share():
        space = recognizer.model.basis.space
        return np.square(space.project(rows)).sum() / np.square(rows - space.mean).sum()

    assert rebuilt_share() > 0.95
    with caplog.at_level(logging.WARNING):
        recognizer.forget("s1", save=True)
    assert "made anew" in caplog.text
    assert rebuilt_share() < 0.87
    assert next(Recognizer.load(path).identify(data / "orl" / "s2" / "1.pgm")).faces[0].best == "s2"


def test_forgetting_someone_else_keeps_a_fitted_basis(data, tmp_path):
    cli.run("fit", path := tmp_path / "model.h5", *(data / "orl" / f"s{person}" for person in range(1, 11)))
    recognizer = Recognizer.load(path)
    recognizer.enroll("visitor", data / "orl" / "s30")
    basis = recognizer.model.basis
    recognizer.forget("visitor")
    assert recognizer.model.basis is basis
