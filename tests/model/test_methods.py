"""One contract for every method that a model can have."""

import shutil
from copy import replace

import cv2
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamfaces import Recognizer
from streamfaces.errors import StorageError, StreamfacesError
from streamfaces.faces.alignment import align_cropped
from streamfaces.faces.crops import encode_crop
from streamfaces.model.creation import new_model, rebuilt
from streamfaces.model.edits import with_enrolled
from streamfaces.model.gallery import Gallery, Person
from streamfaces.model.learning import TrainingBatch, learn
from streamfaces.model.matching.method_names import METHOD_TITLES
from streamfaces.model.matching.methods import METHODS
from streamfaces.model.matching.threshold import DEFAULT_WRONG_NAMES
from streamfaces.model.model import Model
from streamfaces.model.reconciling import Ancestor, reconciled
from streamfaces.model.storage.file import VERSION, load_model
from streamfaces.model.training import TRAINING_PEOPLE
from streamfaces.system.array_files import write_file
from streamfaces.system.arrays import json_array
from streamfaces.system.hdf5 import MODEL_FORMAT
from tests.support.cli import info, run
from tests.support.models import model_arrays

ENROLLED = 8
FITTED_TO_PEOPLE = [name for name, method in METHODS.items() if method.uses_gallery]


def photos(data, person, numbers=range(1, 11)):
    return [cv2.imread(str(data / f"orl/s{person + 1}/{number}.pgm")) for number in numbers]


@pytest.fixture(scope="module")
def crops(data):
    return np.array([[align_cropped(photo, None).crop for photo in photos(data, person)] for person in range(40)])


@pytest.fixture(scope="module")
def people(crops):
    return [Person(str(number), tuple(map(encode_crop, own[:5]))) for number, own in enumerate(crops)]


@pytest.fixture(scope="module")
def default(people):
    return new_model(network="none").with_gallery(Gallery(tuple(people[:ENROLLED])))


@pytest.fixture(scope="module")
def rows(default, crops):
    return default.features(crops.reshape(-1, *crops.shape[2:])).reshape(40, 10, -1)


@pytest.fixture(scope="module", params=METHODS)
def model(request, default):
    return rebuilt(default, {"method": request.param})


def names(model, rows):
    """The closest person to each row, and the name that it gets."""
    faces = map(model.matcher.metric.describe, rows.reshape(-1, rows.shape[-1]))
    closest = [model.matcher.ranking(face, DEFAULT_WRONG_NAMES).closest[0] for face in faces]
    best = np.array([int(person.name) for person in closest])
    return best, np.where([person.score >= person.threshold for person in closest], best, -1)


def batch_of(rows):
    return TrainingBatch(rows[20:40, 0].astype(np.float16), np.ones(20, np.float32))


def same_arrays(a, b):
    a, b = model_arrays(a), model_arrays(b)
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a if name != "basis/facts")


def test_the_command_line_lists_exactly_the_methods():
    assert list(METHOD_TITLES) == list(METHODS)
    assert {name for name, method in METHODS.items() if method.frozen} == {"ica1", "lpp", "kpca", "rpca"}


def test_it_names_its_people_and_hardly_a_stranger(model, rows):
    truth = np.arange(ENROLLED).repeat(5)
    assert np.mean(names(model, rows[:ENROLLED, 5:])[1] == truth) > 0.7
    assert np.mean(names(model, rows[ENROLLED:])[1] >= 0) < 0.02


def test_embeddings_are_unit_rows_alike_alone_and_together(model, rows):
    together = model.matcher.metric.embed(rows[0])
    assert together.dtype == np.float32
    assert together.shape[1] <= rows.shape[-1]
    assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-4)
    assert_allclose(model.matcher.metric.embed(rows[0, 3]), together[3], atol=1e-4)


def test_it_scores_unlike_ppca_unless_it_is_ppca(model, default, rows):
    ours, plain = (each.matcher.metric.embed(rows[:, 9]) for each in (model, rebuilt(default, {"method": "ppca"})))
    assert (np.abs(ours @ ours.T - plain @ plain.T).max() > 0.002) == (model.settings.method != "ppca")


def test_a_saved_model_decides_alike_and_watches(model, rows, data, tmp_path):
    Recognizer(model).save(tmp_path / "model.h5")
    loaded = Recognizer.load(tmp_path / "model.h5")
    assert_array_equal(loaded.model.matcher.metric.embed(rows[0]), model.matcher.metric.embed(rows[0]))
    assert same_arrays(learn(loaded.model, batch := batch_of(rows)), learn(model, batch))
    results = list(loaded.watch(photos(data, 2, [1] * 8)))
    assert results[-1].faces[0].name == "2"


def test_learning_refits_it(model, rows):
    learned = learn(model, batch_of(rows))
    assert learned.matcher.faces_seen == 20
    assert np.mean(names(learned, rows[:ENROLLED, 5:])[0] == np.arange(ENROLLED).repeat(5)) > 0.9


def test_forgetting_leaves_the_model_of_those_who_stay(model, people):
    never_met = Model.build(model.settings, model.basis, Gallery(tuple(people[1:ENROLLED])))
    assert same_arrays(model.with_gallery(model.gallery.without("0")), never_met)


def test_merging_refits_to_the_edits_of_both_and_keeps_the_rebuilt_method(model, default, people):
    here, there = model.with_gallery(model.gallery.with_people([people[9]])), default.gallery.without("0")
    merged = reconciled(Ancestor.of(default), here, default.with_gallery(there))
    assert merged.matcher.names == (*map(str, range(1, ENROLLED)), "9")
    assert same_arrays(merged, Model.build(model.settings, model.basis, merged.gallery))


def test_renaming_refits_nothing(model):
    assert model.with_gallery(model.gallery.renamed("0", "Ada")).matcher.metric is model.matcher.metric


def test_a_large_gallery_refits_only_for_the_people_it_was_fitted_to(default, people):
    samples = [sample for person in people for sample in person.samples]
    crowd = [Person(str(number), tuple(samples[number : number + 2])) for number in range(TRAINING_PEOPLE + 1)]
    model = rebuilt(default, {"method": "lda"}).with_gallery(Gallery(tuple(crowd[:-1])))
    assert model.with_gallery(Gallery(tuple(crowd))).matcher.metric is model.matcher.metric
    assert model.with_gallery(Gallery(tuple(crowd[1:]))).matcher.metric is not model.matcher.metric


@pytest.mark.parametrize("method", FITTED_TO_PEOPLE)
def test_it_names_nobody_until_it_can_be_fitted(method, default, people, data):
    model = rebuilt(default.with_gallery(Gallery((people[0],))), {"method": method})
    assert f"The {method} method needs" in model.unready
    ((face,),) = (result.faces for result in Recognizer(model).identify(photos(data, 0, [1])))
    assert (face.best, face.name) == ("0", None)
    assert model.with_gallery(Gallery(tuple(people[:2]))).unready is None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("features", ["pixels", "network"])
def test_it_works_without_a_starter(method, features, people, crops, data):
    kind = {"features": features}
    if features == "network":
        kind = {"features": str(next(data.glob("weights/*[Mm]obile*.onnx"))), "scaling": "imagenet"}
    model = with_enrolled(new_model(method=method, **kind), people[:4], None)
    assert_array_equal(names(model, model.features(crops[:4, 1]))[0], range(4))


@pytest.mark.parametrize("method", FITTED_TO_PEOPLE)
@pytest.mark.parametrize("features", ["pixels", "gabor"])
def test_one_photo_under_every_name_is_no_crash(method, features, crops):
    samples = tuple(encode_crop(crops[0, 0]) + bytes(padding) for padding in range(4))
    model = with_enrolled(new_model(method=method, features=features), [Person(name, samples) for name in "01"], None)
    assert np.isfinite(model.embed(crops[1])).all()


@pytest.mark.parametrize(
    "damage",
    [
        {"metric/facts": json_array({"kind": "Popen", "noise": 0.1})},
        {"metric/facts": json_array([1])},
        {"metric/steps/0/filters": np.zeros((3, 5), np.float32)},
        {"metric/steps/0/mean": np.full(4096, np.nan, np.float32)},
    ],
)
def test_a_damaged_method_is_refused(default, damage, tmp_path):
    write_file(
        tmp_path / "model.h5", MODEL_FORMAT, VERSION, {**model_arrays(rebuilt(default, {"method": "lda"})), **damage}
    )
    with pytest.raises(StorageError, match="damaged"):
        load_model(tmp_path / "model.h5")


def test_an_unknown_method_is_refused_with_the_names(default, tmp_path):
    with pytest.raises(StreamfacesError, match="lda, lpp"):
        Model.build(replace(default.settings, method="magic"), default.basis, default.gallery)
    assert "'kpca'" in run("rebuild", tmp_path / "model.h5", "--method", "magic", status=2).stderr


def test_rebuild_changes_the_method_and_forget_takes_the_landmarks_along(default, tmp_path):
    path = tmp_path / "model.h5"
    Recognizer(default).save(path)
    run("rebuild", path, "--method", "kpca")
    assert info(path)["method"] == "kpca"
    shutil.copy(path, tmp_path / "before.h5")
    run("forget", path, "0")
    with h5py.File(tmp_path / "before.h5") as before, h5py.File(path) as after:
        old, new = (file["metric/steps/1/landmarks"][:] for file in (before, after))
    assert (len(old), len(new)) == (5 * ENROLLED, 5 * ENROLLED - 5)
    assert old[0].tobytes() in (tmp_path / "before.h5").read_bytes()
    assert old[0].tobytes() not in path.read_bytes()
