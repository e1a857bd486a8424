"""Files as release 0.1.0 wrote them, from the demo's portraits. Every later release must open them whole."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from streamfaces import Recognizer, open_source
from streamfaces.demo import portrait
from streamfaces.model.matching.methods import METHODS
from tests.support import cli
from tests.support.faces import names
from tests.support.fitting import write_dataset

FIXTURES = Path(__file__).with_name("fixtures")
VERSION_1 = FIXTURES / "version-1"
# What that release said about the two portraits, with each model. The network is a random projection of pixels.
EXPECTED = json.loads((VERSION_1 / "expected.json").read_text())
EILEEN, GRACE = "Eileen Collins", "Grace Hopper"


def identified(recognizer):
    return recognizer.identify(portrait("collins"), portrait("hopper"))


@pytest.mark.parametrize("name", [*METHODS, "network"])
def test_a_model_of_each_method_opens_whole_and_decides_as_it_did_also_once_saved_anew(name, tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMFACES_WEIGHTS", str(FIXTURES))
    path = shutil.copy(VERSION_1 / f"{name}.h5", tmp_path)
    with h5py.File(path) as file:
        crops, components = file["gallery/crops"][()].tobytes(), file["basis/components"][()]
    for version in (1, 2):
        with h5py.File(path) as file:
            assert file.attrs["version"] == version
        recognizer = Recognizer.load(path)
        assert recognizer.people == {EILEEN: 3, GRACE: 3}
        assert recognizer.info()["method"] == (name if name in METHODS else "ica")
        assert b"".join(recognizer.model.gallery.samples()) == crops
        assert np.array_equal(recognizer.model.basis.space.components, components)
        for result, (then,) in zip(identified(recognizer), EXPECTED[name], strict=True):
            (face,) = result.faces
            assert (face.name, face.best) == (then["name"], then["best"])
            # Gabor scores now allow for how unusual a face is, and their thresholds with them. And
            # landmarks now lie a fraction of a pixel from where they did when these very portraits were enrolled.
            assert face.score == pytest.approx(then["score"], abs=0.01 if name == "network" else 0.08)
            assert name != "network" or face.threshold == pytest.approx(then["threshold"], abs=0.005)
        recognizer.rename(GRACE, GRACE, save=True)


@pytest.mark.parametrize("file, people", [("one-person.h5", {EILEEN: 1}), ("two-people-lda.h5", {EILEEN: 3, GRACE: 3})])
def test_a_stored_model_knows_its_people_by_its_templates_and_by_its_crops(file, people):
    recognizer = Recognizer.load(VERSION_1 / file)
    assert recognizer.people == people
    for _ in range(2):
        assert [names(result) for result in identified(recognizer)] == [[EILEEN], [GRACE if GRACE in people else None]]
        recognizer.rebuild(features="gabor")


def test_two_writers_agree_on_the_ids_of_an_old_model(tmp_path):
    path = shutil.copy(VERSION_1 / "ica.h5", tmp_path)
    one, other = Recognizer.load(path), Recognizer.load(path)
    one.rename(GRACE, "Admiral", save=True)
    other.enroll(GRACE, portrait("hopper"))
    other.save()
    assert Recognizer.load(path).people == {EILEEN: 3, "Admiral": 4}


def test_a_fitted_model_remembers_what_it_was_fitted_on(tmp_path):
    path = shutil.copy(VERSION_1 / "fitted.h5", tmp_path)
    images = (np.arange(70 * 64 * 64).reshape(70, 64, 64) ** 2 % 251).astype(np.uint8)
    assert (
        "60 of its pictures were fitted already"
        in cli.run("fit", path, write_dataset(tmp_path / "a.h5", images)).stderr
    )
    assert cli.info(path)["faces_seen"] == 70


@pytest.mark.parametrize(
    "file, said",
    [
        ("recording.h5", [{EILEEN, None}] * 3 + [{EILEEN, GRACE}] * 3),
        # An enrolment, a rename, a forget, and a rebuild to a method that is too strict to name anyone.
        (
            "recording-edits.h5",
            [{EILEEN, None}] * 2 + [{EILEEN, "Grace"}, {EILEEN, GRACE}, {GRACE, None}] + [{None}] * 2,
        ),
    ],
)
def test_a_stored_recording_gives_its_frames_and_results_and_replays_with_its_edits(file, said):
    path = VERSION_1 / file
    assert [frame.image.shape for frame in open_source(path)] == [(270, 480, 3)] * len(said)
    assert cli.info(path)["version"] == 1
    recorded, replayed = (cli.run("replay", path, "--jsonl", "-", *way) for way in (["--recorded"], []))
    for done in (recorded, replayed):
        assert [{face["name"] for face in line["faces"]} for line in cli.json_lines(done.stdout)] == said
    assert "may be inexact" in replayed.stderr
