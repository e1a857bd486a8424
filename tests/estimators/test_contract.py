"""What every estimator promises."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from streamfaces import estimators

OF_ROWS = [name for name in estimators.__all__ if name != "FaceTransformer"]  # which takes pictures and a model
each_estimator = pytest.mark.parametrize(
    "estimator",
    [*(getattr(estimators, name)() for name in OF_ROWS), estimators.BartlettICA(architecture=1)],
    ids=repr,
)


@pytest.fixture(scope="module")
def digits():
    rows, labels = load_digits(return_X_y=True)
    return rows[:300], labels[:300]


def size_parameter(estimator):
    return "k" if "k" in estimator.get_params() else "n_components"


@each_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_passes_the_checks_of_scikit_learn(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@each_estimator
def test_grid_search_prefers_enough_components(estimator, digits):
    pipeline = make_pipeline(clone(estimator), KNeighborsClassifier(1))
    parameter = f"{pipeline.steps[0][0]}__{size_parameter(estimator)}"
    search = GridSearchCV(pipeline, {parameter: [1, 20]}, cv=2, error_score="raise").fit(*digits)
    assert search.best_params_ == {parameter: 20}
    assert search.best_score_ > 0.7


@each_estimator
def test_tables_on_disk_give_the_result_of_an_array(estimator, digits, tmp_path):
    rows, labels = digits
    estimator = clone(estimator).set_params(**{size_parameter(estimator): 5})
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    expected = clone(estimator).fit_transform(rows, labels)
    np.save(tmp_path / "rows.npy", rows.astype(np.uint8))
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        for table in (
            np.load(tmp_path / "rows.npy", "r"),
            file.create_dataset("rows", data=rows, dtype=">i2"),
        ):
            np.testing.assert_allclose(clone(estimator).fit_transform(table, labels), expected, atol=1e-6)


@each_estimator
@pytest.mark.filterwarnings("error")
def test_constant_rows_give_finite_results(estimator):
    rows, labels = np.full((12, 4), 0.1), np.arange(12) % 3
    assert np.isfinite(clone(estimator).fit_transform(rows, labels)).all()


def test_a_missing_scikit_learn_names_the_install_command():
    code = "import sys; sys.modules['sklearn'] = None; import streamfaces.estimators"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in result.stderr.splitlines()[-1]


def test_the_core_loads_neither_scipy_nor_scikit_learn():
    code = (
        "import sys, streamfaces.subspace.pca, streamfaces.subspace.ica, streamfaces.subspace.reservoir;"
        "print({'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
