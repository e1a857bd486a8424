import json
import shutil
from html.parser import HTMLParser

import cv2
import h5py
import numpy as np
import pytest

from streamfaces import Recognizer
from streamfaces.errors import SourceError
from streamfaces.evaluation.faces import read_faces
from streamfaces.evaluation.labelled import MAX_FACES, open_labelled
from streamfaces.evaluation.plot_model import plot_model
from streamfaces.model.matching.methods import METHODS
from tests.support.cli import run

ODD_NAME = '<img src=x onerror="alert(1)"> & $a^b$'
QUICK = ["--features", "pixels", "--methods", "pca", "--classifiers", "nn", "--network", "none"]


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def tree(data, tmp_path):
    for number, name in enumerate([ODD_NAME, "Ada", "Zoë", "Bo"], 1):
        shutil.copytree(data / f"orl/s{number}", tmp_path / "faces" / name, copy_function=shutil.copyfile)
        (tmp_path / "faces" / name).chmod(0o700)
    return tmp_path / "faces"


def test_defaults_give_a_table_json_and_a_private_page_in_which_names_stay_text(tree, data, tmp_path):
    shutil.copy(tree / "Ada/1.pgm", tree / "Ada/copy.pgm")
    shutil.copy(data / "orl/s1/1.pgm", tree / "loose.pgm")
    (tree / ODD_NAME / "7.pgm").rename(tree / "Ada/misfiled.pgm")
    (tree / "Bo/torn.jpg").write_bytes((data / "awkward/bad_truncated.jpg").read_bytes())
    (tmp_path / "evaluation.json").write_text("earlier")
    done = run("evaluate", tree, "--folds", 2, "--network", "none", cwd=tmp_path)
    assert len(done.stdout.splitlines()) == 1 + 2 * len(METHODS)
    assert "cropped faces" in done.stderr
    assert (tmp_path / "evaluation.json").read_text() == "earlier"
    comparison = json.loads((tmp_path / "evaluation-2.json").read_text())
    assert comparison["duplicates"] == [["Ada/1.pgm", "Ada/copy.pgm"]]
    torn, loose = comparison["passed_over"]
    assert torn.startswith("Bo/torn.jpg: ") and loose == "loose.pgm: it belongs to no person"
    for result in comparison["results"]:
        assert result["accuracy_by_components"][-1][1] == result["classifiers"]["nn"]["accuracy"]
        if result["features"] == "gabor":
            assert result["open_set"]["strangers"] == 41
        else:
            assert result["open_set"] is None and "The pixels basis needs" in done.stderr
        for scored in result["classifiers"].values():
            assert 0.5 < scored["interval"][0] < scored["accuracy"] < scored["interval"][1]
            assert "Ada/misfiled.pgm" in [confusion["face"] for confusion in scored["confusions"]]
    page = Tags((tmp_path / "evaluation-2.html").read_text(encoding="utf-8"))
    assert ODD_NAME in page.text
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) >= 4 + 3
    assert all(source.startswith("data:image/") for source in sources)
    assert "Bo/torn.jpg" in page.text and comparison["recommendation"]["command"] in page.text
    assert [tag for tag, attributes in page.tags if attributes.get("class") == "best"] == ["tr"]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("evaluation-2.*")} == {0o600}


def test_hdf5_with_labels_and_json_on_standard_output(data, tmp_path):
    with h5py.File(tmp_path / "faces.h5", "w") as file:
        file["images"] = [cv2.imread(str(data / f"orl/s{n // 5 + 1}/{n % 5 + 1}.pgm"), 0) for n in range(15)]
        file["who"] = np.arange(15) // 5
    assert "--labels" in run("evaluate", "faces.h5", status=1, cwd=tmp_path).stderr
    done = run("evaluate", "faces.h5", "--labels", "who", "--leave-one-out", "--json", "-", *QUICK, cwd=tmp_path)
    comparison = json.loads(done.stdout)
    assert (comparison["folds"], comparison["people"]) == (15, 3)
    assert comparison["results"][0]["classifiers"]["nn"]["accuracy"] > 0.9


def test_train_and_test_folders_are_a_split_and_no_people(tree, tmp_path):
    for path in list(tree.glob("*/*")):
        target = tmp_path / "set" / ("train" if int(path.stem) < 4 else "test") / path.parent.name / path.name
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    comparison = json.loads(run("evaluate", "set", "--json", "-", *QUICK, cwd=tmp_path).stdout)
    assert (comparison["people"], comparison["folds"], comparison["tested"]) == (4, 1, 28)


@pytest.mark.parametrize("pattern", ["{}.{}", "{}_{:04}.pgm", "{} ({}).pgm"])
def test_a_flat_folder_is_labelled_by_file_name(data, tmp_path, pattern):
    for person in (1, 2):
        for number in (1, 2):
            shutil.copy(data / f"orl/s{person}/{number}.pgm", tmp_path / pattern.format(f"p{person}", number))
    assert [picture.name for picture in open_labelled(str(tmp_path)).pictures] == ["p1", "p1", "p2", "p2"]


def test_a_picture_without_a_face_is_passed_over(data, tmp_path):
    for person in ("001", "002"):
        (tmp_path / person).mkdir()
        for photo in (data / "london" / person).iterdir():
            shutil.copy(photo, tmp_path / person)
    cv2.imwrite(str(tmp_path / "001/wall.png"), np.full((300, 300), 128, np.uint8))
    faces = read_faces(open_labelled(str(tmp_path)), ["gabor"])
    assert (faces.labels.tolist(), faces.passed_over) == ([0, 0, 1, 1], ("001/wall.png: no face found",))


def test_too_many_pictures_are_refused_unread(tmp_path):
    with h5py.File(tmp_path / "faces.h5", "w") as file:
        file["images"] = np.zeros((MAX_FACES + 1, 16, 16), np.uint8)
    with pytest.raises(SourceError, match="at most 20,000"):
        open_labelled(str(tmp_path / "faces.h5"))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--methods", "pca,magic"], 2, "'lda'"),
        (["--folds", "3", "--train", "2"], 2, "only one"),
        (["--html", "faces/Ada/1.pgm"], 2, "overwrite"),
        (["--json", "missing/out.json"], 1, "cannot be written"),
        (["--train", "10", *QUICK], 1, "no face to test"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(tree, data, tmp_path, arguments, status, message):
    assert message in run("evaluate", "faces", *arguments, status=status, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == [tree]
    assert (tree / "Ada/1.pgm").read_bytes() == (data / "orl/s2/1.pgm").read_bytes()


def test_plot_draws_a_model_and_never_over_it(tmp_path):
    Recognizer.create().save(tmp_path / "model.png")
    Recognizer.create(features="pixels").save(tmp_path / "blank.h5")
    run("plot", "model.png", "model.png", status=2, cwd=tmp_path)
    assert "no basis" in run("plot", "blank.h5", "out.png", status=1, cwd=tmp_path).stderr
    run("plot", "model.png", "out.png", cwd=tmp_path)
    assert cv2.imread(str(tmp_path / "out.png")).std() > 30
    assert (tmp_path / "out.png").stat().st_mode & 0o777 == 0o600


def test_the_plot_shows_the_true_mean_fisherfaces_and_the_map(tree):
    recognizer = Recognizer.create(features="pixels", method="lda")
    recognizer.enroll_many({folder.name: [folder] for folder in tree.iterdir()})
    figure = plot_model(recognizer.model)
    shown = {axes.get_title(): axes.images[0].get_array() for axes in figure.axes if axes.images}
    mean = np.mean([cv2.resize(cv2.imread(str(path), 0), (64, 64)) for path in tree.glob("*/*")], axis=0)
    assert np.abs(shown["Mean face"] - mean).mean() < 3
    assert shown["The half that select keeps"].mean() == 0.5
    assert "Fisherfaces" in [part.get_suptitle() for part in figure.subfigs]
