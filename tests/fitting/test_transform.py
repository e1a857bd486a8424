import cv2
import h5py
import numpy as np
import pytest

from streamfaces.errors import ArgumentError, SourceError, StorageError
from streamfaces.fitting.transform import transform
from streamfaces.model.storage.file import load_model
from streamfaces.recognizer import Recognizer
from tests.support.cli import file_size_limit, run
from tests.support.fitting import LITTLE_MEMORY, SMALL, fitted, write_dataset


@pytest.fixture(scope="module")
def made(tmp_path_factory, faces):
    folder = tmp_path_factory.mktemp("transform")
    images = faces[:1100].astype(np.float32)
    images[[0, 700]] = np.nan
    fitted(folder / "model.h5", write_dataset(folder / "faces.h5", images))
    return folder / "model.h5", folder / "faces.h5"


def columns(path):
    with h5py.File(path) as file:
        return {name: file[name][:] for name in file}


def test_coefficients_come_with_their_rows(made, tmp_path, faces):
    run("transform", *made, tmp_path / "out.h5", "--memory", "4M")
    written, space = columns(tmp_path / "out.h5"), load_model(made[0]).basis.space
    assert written["rows"].tolist() == [row for row in range(1100) if row not in (0, 700)]
    expected = space.truncated(20).project(faces[written["rows"]].reshape(-1, 4096))
    np.testing.assert_allclose(written["coefficients"], expected, atol=0.05)
    assert (tmp_path / "out.h5").stat().st_mode & 0o777 == 0o600


def test_independent_coefficients_are_white(made, tmp_path):
    transform(load_model(made[0]), made[1], tmp_path / "out.h5", ica=True)
    np.testing.assert_allclose(np.cov(columns(tmp_path / "out.h5")["coefficients"].T), np.eye(4), atol=0.01)


@pytest.mark.parametrize("features", ["gabor", "lighting", "network"])
def test_fit_and_transform_see_the_same_rows_and_nearly_those_of_identify(tmp_path, data, features):
    folder = tmp_path / "faces"
    folder.mkdir()
    for path in sorted(data.glob("lfw/A*/*.jpg"))[:40]:
        cv2.imwrite(str(folder / path.name), cv2.resize(cv2.imread(str(path)), (128, 128)))
    if features == "network":
        features = str(next(path for path in (data / "weights").glob("*.onnx") if "yunet" not in path.name))
    model = fitted(tmp_path / "model.h5", folder, settings=SMALL | {"features": features, "components": 8})
    transform(model, folder, tmp_path / "out.h5")
    written, space = columns(tmp_path / "out.h5"), model.basis.space.truncated(8)
    np.testing.assert_allclose(np.square(written["coefficients"]).mean(axis=0), space.variances, rtol=0.01)
    results = list(Recognizer(model).identify(folder))
    assert [name.decode() for name in written["files"]] == [result.source for result in results]
    own = model.features(np.array([result.faces[0].crop for result in results]))
    assert np.corrcoef(own.mean(axis=0), space.mean)[0, 1] > 0.9


def test_detected_faces_come_with_their_boxes(made, tmp_path, data):
    transform(load_model(made[0]), sorted((data / "london").rglob("*.jpg"))[0], tmp_path / "out.h5")
    ((x, y, width, height),) = columns(tmp_path / "out.h5")["boxes"]
    assert x < 225 < x + width < 450 and y < 225 < y + height < 450


def test_nothing_is_overwritten_unasked_and_never_an_input(made, tmp_path):
    model, output = load_model(made[0]), tmp_path / "out.h5"
    output.write_text("mine")
    with pytest.raises(StorageError, match="--overwrite"):
        transform(model, made[1], output)
    assert output.read_text() == "mine"
    transform(model, made[1], output, overwrite=True)
    assert len(columns(output)["rows"]) == 1098
    with pytest.raises(ArgumentError, match="given twice"):
        transform(model, f"{made[1]}:/images", made[1], overwrite=True)
    run("transform", *made, made[0], "--overwrite", status=2)


def test_a_failure_leaves_no_output(made, tmp_path, faces):
    small = file_size_limit(50_000)
    done = run("transform", *made, tmp_path / "out.h5", status=1, preexec_fn=small)
    assert done.stderr.count("\n") == 2 and "cannot be written" in done.stderr
    source = write_dataset(tmp_path / "faces.h5", faces[:1100], chunks=(64, 64, 64), fletcher32=True)
    with source.open("r+b") as file:
        file.seek(4_000_000)
        file.write(b"damage")
    with pytest.raises(SourceError, match="damaged"):
        transform(load_model(made[0]), source, tmp_path / "out.h5", memory=LITTLE_MEMORY)
    assert list(tmp_path.iterdir()) == [source]
