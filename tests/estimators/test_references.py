"""The estimators against scikit-learn's, and what they add."""

import re
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.exceptions import ConvergenceWarning

from benchmarks.ica import amari_distance, mixture
from streamfaces import estimators
from streamfaces.estimators import IncrementalPCA, KernelPCA, MiniBatchFastICA


def decaying(count, width):
    random = np.random.default_rng(0)
    return random.standard_normal((count, 40)) * 0.8 ** np.arange(40) @ random.standard_normal((40, width)) + 9


def assert_same_up_to_signs(ours, theirs, tolerance):
    assert_allclose(ours * np.sign(np.vecdot(ours.T, theirs.T)), theirs, atol=tolerance * np.abs(theirs).max())


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(
    ("rows", "count"),
    [
        (load_breast_cancer().data, None),
        (load_digits().data[:300].astype(np.uint8), 8),
        (decaying(50, 300), 5),
        (decaying(1100, 1030), 5),
    ],
    ids=["scales", "integers", "wide", "iterated"],
)
def test_incremental_pca_has_every_attribute_of_scikit_learns(rows, count, whiten):
    ours = IncrementalPCA(count, whiten=whiten).fit(rows)
    theirs = decomposition.IncrementalPCA(count, whiten=whiten).fit(rows)
    assert ours.get_params() == theirs.get_params()
    for name in (name for name in vars(theirs) if name.endswith("_")):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-3, atol=1e-5, err_msg=name)
    coefficients = theirs.transform(rows)
    assert_allclose(ours.transform(rows), coefficients, atol=1e-3 * np.abs(coefficients).max())
    assert_allclose(ours.inverse_transform(coefficients), theirs.inverse_transform(coefficients), atol=0.01)


def test_partial_fit_takes_batches_from_one_row_up():
    rows, ours = decaying(200, 30), IncrementalPCA(6)
    for batch in np.split(rows, [1, 3, 4, 90]):
        ours.partial_fit(batch)
        assert_allclose(ours.components_ @ ours.components_.T, np.eye(6), atol=1e-9)
    assert_allclose(ours.components_, decomposition.PCA(6, svd_solver="full").fit(rows).components_, atol=1e-8)
    assert_allclose(ours.var_, rows.var(axis=0))


def test_a_refused_batch_changes_nothing():
    rows = decaying(200, 30)
    ours = IncrementalPCA(3).partial_fit(rows[:100])
    with pytest.raises(ValueError, match="NaN"):
        ours.partial_fit(np.full((5, 30), np.nan))
    with pytest.raises(ValueError, match="n_components has changed"):
        ours.set_params(n_components=4).partial_fit(rows)
    assert_allclose(ours.set_params(n_components=3).partial_fit(rows[100:]).var_, rows.var(axis=0))
    with pytest.raises(ValueError, match="n_components=31 invalid"):
        IncrementalPCA(31).fit(rows)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fun": "exp"},
        {"fun": "cube"},
        {"fun_args": {"alpha": 1.5}},
        {"fun": lambda x: (x**3, (3 * x**2).mean(axis=-1))},
        {"whiten": "arbitrary-variance"},
        {"w_init": np.eye(5)},
    ],
)
def test_fastica_finds_the_sources_of_scikit_learns(options):
    rows = mixture(5, 5000)[0] + 4
    ours = MiniBatchFastICA(random_state=0, tol=1e-7, **options).fit(rows)
    theirs = decomposition.FastICA(random_state=0, tol=1e-7, **options).fit(rows)
    order = np.abs(theirs.components_ @ ours.mixing_).argmax(axis=1)
    assert_same_up_to_signs(ours.transform(rows)[:, order], theirs.transform(rows), 2e-3)
    assert_same_up_to_signs(ours.whitening_.T, theirs.whitening_.T, 1e-6)
    assert_allclose(ours.inverse_transform(ours.transform(rows)), rows, atol=1e-8)


@pytest.mark.parametrize("width", [6, 300])
def test_fastica_learns_from_a_stream_and_keeps_its_places(width):
    rows, mixing = mixture(6, 6000)
    spread = np.random.default_rng(0).standard_normal((6, width))
    ours, seen = MiniBatchFastICA(6, random_state=0, reservoir_size=3000), []
    for batch in np.split(rows @ spread, 6):
        seen.append(ours.partial_fit(batch).components_ @ spread.T)
    assert amari_distance(seen[-1], mixing) < 0.025
    assert np.vecdot(seen[0] @ mixing, seen[-1] @ mixing).min() > 0.85


def test_fastica_warns_when_cut_short():
    with pytest.warns(ConvergenceWarning):
        MiniBatchFastICA(max_iter=1, random_state=0).fit(mixture(6, 500)[0])


@pytest.mark.parametrize("kernel", ["rbf", "poly", "cosine", "linear"])
def test_kernel_pca_is_exact_with_few_rows_however_they_arrive(kernel):
    rows = load_digits().data[:250] / 16
    theirs = decomposition.KernelPCA(5, kernel=kernel, gamma=0.05).fit(rows[:200])
    whole, streamed = (KernelPCA(5, kernel=kernel, gamma=0.05) for _ in range(2))
    for batch in np.split(rows[:200], [1, 70]):
        streamed.partial_fit(batch)
    for ours in (whole.fit(rows[:200]), streamed):
        assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=1e-3)
        assert_same_up_to_signs(ours.transform(rows[200:]), theirs.transform(rows[200:]), 0.01)


def test_kernel_pca_stays_close_with_bounded_landmarks():
    rows = load_digits().data[:900].astype(np.float32)
    ours = KernelPCA(8, n_landmarks=300).fit(rows)
    theirs = decomposition.KernelPCA(8, kernel="rbf", gamma=ours.gamma_).fit(rows)
    assert len(ours.partial_fit(rows[:1]).model_.landmarks) == 300
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=0.02)


def test_probabilistic_pca_scores_like_scikit_learns_pca_also_from_a_stream():
    rows, ours = decaying(2000, 30), estimators.ProbabilisticPCA(5)
    for batch in np.split(rows, [1, 500]):
        ours.partial_fit(batch)
    theirs = decomposition.PCA(5).fit(rows)
    assert ours.noise_variance_ == pytest.approx(theirs.noise_variance_, rel=1e-3)
    assert_allclose(ours.score_samples(rows), theirs.score_samples(rows), rtol=1e-3)


def test_the_selector_keeps_the_planted_features_from_a_stream():
    rows, labels = np.random.default_rng(0).standard_normal((300, 20)), np.arange(300) // 100
    rows[:, [4, 11]] += labels[:, None]
    selector = estimators.VarianceRatioSelector(2)
    for part in np.split(np.arange(300), 3):
        selector.partial_fit(rows[part], labels[part])
    assert_array_equal(selector.get_support(indices=True), [4, 11])


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["search"].best_score_ > 0.85
    assert names["coefficients"].shape == (1797, 20)
    assert np.isfinite(names["filled"]).all()
    assert names["embedded"].shape == (1797, 9)


def test_incremental_pca_resolves_a_flat_spectrum():
    rows = np.random.default_rng(0).standard_normal((2000, 1100), np.float32) * np.arange(1, 1101) ** -0.15
    exact = np.linalg.eigvalsh(np.cov(rows.T))[-20:].sum()
    assert IncrementalPCA(20).fit_transform(rows).var(axis=0, ddof=1).sum() > 0.998 * exact


def exact_variances(rows):
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    return np.linalg.svd(centred, compute_uv=False) ** 2 / (len(rows) - 1)


def like_faces(count, width, dtype=np.float32):
    """Rows whose variances fall over five orders of magnitude, in directions that mix all the columns."""
    random = np.random.default_rng(0)
    turn = np.linalg.qr(random.standard_normal((width, width)))[0]
    rows = random.standard_normal((count, width)) * 300 / np.arange(1, width + 1) @ turn + 128
    return rows.clip(0, 255).astype(dtype)


@pytest.mark.parametrize(
    "make",
    [
        lambda: like_faces(900, 300),
        lambda: like_faces(900, 300, np.uint8),
        lambda: like_faces(900, 300) + np.float32(1e4),
        lambda: like_faces(900, 300) * np.logspace(0, -3, 300, dtype=np.float32),
        lambda: like_faces(900, 300, np.float64) * np.logspace(4, -4, 300),
        lambda: like_faces(520, 1000),
        lambda: like_faces(520, 560),
    ],
    ids=["single", "integers", "far out", "too weak for single", "unlike scales", "wide", "wide and weak"],
)
def test_all_components_are_those_of_exact_pca(make):
    rows = make()
    ours, count = IncrementalPCA().fit(rows), min(len(rows) - 1, rows.shape[1])
    assert ours.components_.dtype == (np.float32 if rows.dtype == np.float32 else np.float64)
    assert_allclose(ours.explained_variance_[:count], exact_variances(rows)[:count], rtol=0.02)
    assert_allclose(ours.components_ @ ours.components_.T, np.eye(ours.n_components_), atol=1e-4)
    assert_allclose(ours.transform(rows).var(axis=0, ddof=1)[:200], ours.explained_variance_[:200], rtol=0.02)
    assert_allclose(ours.var_, rows.var(axis=0, dtype=np.float64), rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rank", [0, 40])
def test_all_components_of_rows_that_span_few(dtype, rank):
    rows = (decaying(400, 300) if rank else np.full((400, 300), 0.1)).astype(dtype)
    ours = IncrementalPCA().fit(rows)
    assert_allclose(ours.explained_variance_, exact_variances(rows), rtol=1e-3, atol=1e-8)
    assert_allclose(ours.components_ @ ours.components_.T, np.eye(300), atol=1e-4)


def test_batches_of_all_components_are_decomposed_when_they_are_read(tmp_path):
    rows, ours = like_faces(1000, 300), IncrementalPCA()
    assert not hasattr(ours, "components_")
    assert_allclose(ours.partial_fit(rows[:400]).explained_variance_, exact_variances(rows[:400]), rtol=0.02)
    with pytest.raises(ValueError, match="NaN"):
        ours.partial_fit(np.vstack([rows, np.full(300, np.nan)]))
    joblib.dump(ours.partial_fit(rows[400:401]), tmp_path / "saved")
    ours = joblib.load(tmp_path / "saved", mmap_mode="r").partial_fit(rows[401:])
    assert "components_" not in vars(ours) and ours.n_samples_seen_ == 1000
    assert_allclose(ours.transform(rows).var(axis=0, ddof=1), exact_variances(rows), rtol=0.02)


@pytest.mark.parametrize(
    ("shape", "count", "dtype"),
    [((600, 2000), 30, "f4"), ((1100, 1100), 30, "f4"), ((4000, 300), None, "f4"), ((20_000, 300), 20, "u1")],
)
def test_partial_fit_adds_at_most_twice_its_batch_in_memory(shape, count, dtype):
    rows = np.random.default_rng(0).integers(0, 256, shape).astype(dtype)
    ours = IncrementalPCA(count).partial_fit(rows)
    tracemalloc.start()
    ours.partial_fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * rows.nbytes
