"""A fitted model in a scikit-learn pipeline."""

import pickle

import cv2
import h5py
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from streamfaces.demo import portrait
from streamfaces.errors import StorageError
from streamfaces.estimators import FaceTransformer
from streamfaces.fitting.transform import transform
from streamfaces.model.storage.file import load_model
from tests.support.faces import demo_recognizer, portrait_file
from tests.support.fitting import fitted
from tests.support.media import scene


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    demo_recognizer().save(path := tmp_path_factory.mktemp("basis") / "model.h5")
    return path


@pytest.mark.parametrize("ica", [False, True])
def test_it_gives_what_the_command_writes(model, tmp_path, ica):
    small = cv2.resize(portrait("hopper"), (96, 96))
    cv2.imwrite(str(tmp_path / "small.png"), small)
    paths = [portrait_file(tmp_path, "collins"), tmp_path / "small.png"]
    transform(load_model(model), tmp_path, tmp_path / "out.h5", ica=ica)
    with h5py.File(tmp_path / "out.h5") as file:
        written = file["coefficients"][:]
    transformer = FaceTransformer(model, ica=ica)
    for pictures in (paths, np.array(list(map(str, paths)))[:, None], [portrait("collins"), small / 255]):
        np.testing.assert_allclose(transformer.transform(pictures), written, atol=1e-3 * np.abs(written).max())
    assert len(transformer.get_feature_names_out()) == written.shape[1]


def test_a_pipeline_knows_people_from_flat_rows(model, data):
    paths = [data / "orl" / f"s{person}" / f"{photo}.pgm" for person in range(1, 6) for photo in range(1, 7)]
    rows = np.array([cv2.resize(cv2.imread(str(path), 0), (64, 64)).ravel() / 255 for path in paths])
    pipeline = make_pipeline(FaceTransformer(str(model)), KNeighborsClassifier(1))
    assert cross_val_score(pipeline, rows, np.arange(30) // 6, cv=2).mean() > 0.9


def test_a_stored_pipeline_needs_no_model_file_and_holds_nobody(tmp_path):
    demo_recognizer().save(tmp_path / "model.h5")
    stored = pickle.dumps(transformer := FaceTransformer(tmp_path / "model.h5").fit())
    (tmp_path / "model.h5").unlink()
    pictures = [portrait("hopper")]
    assert b"Eileen" not in stored
    assert np.array_equal(pickle.loads(stored).transform(pictures), transformer.transform(pictures))


def test_a_picture_without_a_face(model):
    pictures = [portrait("collins"), scene(200, 200)]
    with pytest.raises(ValueError, match="Picture 1 of X: no face found"):
        FaceTransformer(model).fit_transform(pictures)
    rows = FaceTransformer(model, no_face="nan").fit_transform(pictures)
    assert np.isnan(rows).all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("X", ["a.jpg", ["missing.jpg"], np.zeros((2, 99)), np.full((2, 64, 64), 4000), [None]])
def test_what_is_no_picture_is_refused(model, X):
    with pytest.raises(ValueError, match=r"picture|cannot be read"):
        FaceTransformer(model).transform(X)


def test_a_model_without_independent_components(tmp_path):
    np.save(tmp_path / "faces.npy", [scene(seed=seed) for seed in range(9)])
    fitted(
        tmp_path / "model.h5", tmp_path / "faces.npy", settings={"features": "pixels", "ica": 0, "detector": "cascade"}
    )
    with pytest.raises(StorageError, match="no independent components"):
        FaceTransformer(tmp_path / "model.h5", ica=True).fit()
