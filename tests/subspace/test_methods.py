"""The methods around the PCA, each against a reference or a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist
from scipy.stats import kurtosis, multivariate_normal
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif

from streamfaces.errors import StreamfacesError
from streamfaces.subspace import batch
from streamfaces.subspace.bartlett import independent_coefficients, independent_images, ordered_by_class
from streamfaces.subspace.batch import fit_pca
from streamfaces.subspace.classes import class_statistics, variance_ratios
from streamfaces.subspace.graph import embed, fit_lda, lpp, neighbour_graph, pca_rank
from streamfaces.subspace.occlusion import texture_of
from streamfaces.subspace.probabilistic import gaussian
from streamfaces.subspace.robust import fit_robust_pca

PEOPLE = np.arange(400) // 10


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(batch, "BLOCK_VALUES", 1 << 16)


def distance(a, b):
    return np.linalg.norm(np.sin(subspace_angles(a.T, b.T)))


def test_architecture_one_is_sparser_than_the_eigenfaces_that_it_spans(orl):
    space = fit_pca(orl, 40)
    projection, converged = independent_images(space)
    assert converged
    assert kurtosis(projection.images, axis=1).mean() > kurtosis(space.components, axis=1).mean() + 5
    assert_allclose(projection.reconstruct(projection.project(orl)), space.reconstruct(space.project(orl)), atol=0.01)


def test_architecture_two_finds_planted_causes_and_orders_them_by_class():
    random = np.random.default_rng(0)
    labels = np.arange(3000) % 2
    causes = random.laplace(size=(3000, 4))
    causes[:, 2] = 2 * labels + 0.3 * causes[:, 2]
    rows = causes @ random.standard_normal((4, 30))
    projection, ratios = ordered_by_class(independent_coefficients(fit_pca(rows, 4), rows)[0], rows, labels)
    likeness = np.abs(np.corrcoef(projection.project(rows).T, causes.T)[:4, 4:])
    assert likeness.max(axis=0).min() > 0.99
    assert likeness[0].argmax() == 2
    assert_array_equal(ratios, np.sort(ratios)[::-1])


def test_the_ratio_is_the_f_statistic_for_equal_classes_however_they_arrive(orl):
    order = np.random.default_rng(0).permutation(400)
    rows, names = orl[order], PEOPLE[order].astype(str)
    statistics = class_statistics(rows[:30], names[:30]) + class_statistics(rows[30:], names[30:])
    assert_allclose(variance_ratios(statistics) * 10 * 360 / 39, f_classif(orl.astype(float), PEOPLE)[0])


def test_lda_is_scikit_learns_and_the_class_graphs():
    rows, labels = load_wine(return_X_y=True)
    space, reference = fit_pca(rows, 13), LinearDiscriminantAnalysis().fit(rows, labels)
    fisher = fit_lda(space, rows, labels)
    ours, theirs = fisher.project(rows), reference.transform(rows)
    assert_allclose(np.abs(ours / ours.std(axis=0)), np.abs(theirs / theirs.std(axis=0)), atol=1e-6)
    assert_allclose(class_statistics(ours, labels, full=True).within / (178 - 3), np.eye(2), atol=1e-6)
    same_class = (labels == labels[:, None]) / np.bincount(labels)[labels]
    for penalty in (None, np.ones((178, 178))):
        assert distance(embed(space, space.project(rows), same_class, 2, penalty).filters, fisher.filters) < 1e-5


def test_lpp_solves_the_textbook_eigenproblem():
    rows = np.random.default_rng(0).standard_normal((90, 6)) * np.arange(1, 7)
    squares = cdist(rows, rows, "sqeuclidean")
    near = (squares <= np.sort(squares)[:, [4]]) & (squares > 0)
    weights = (near | near.T) * np.exp(-squares / squares[near].mean())
    degrees = np.diag(weights.sum(axis=1))
    centred = rows - np.average(rows, axis=0, weights=weights.sum(axis=1))
    expected = eigh(centred.T @ (degrees - weights) @ centred, centred.T @ degrees @ centred)[1][:, :2].T
    space = fit_pca(rows, 6)
    assert distance(lpp(space, space.project(rows), 2, neighbours=4).filters, expected) < 1e-6


def test_fisherfaces_and_laplacianfaces_recognise_new_photos(orl):
    known = np.arange(400) % 10 < 5
    rows, labels = orl[known], PEOPLE[known]
    space = fit_pca(rows, pca_rank(200, 40))
    for fitted in (fit_lda(space, rows, labels), lpp(space, space.project(rows), 39, labels=labels)):
        nearest = cdist(fitted.project(orl[~known]), fitted.project(rows), "cosine").argmin(axis=1)
        assert np.mean(labels[nearest] == PEOPLE[~known]) > 0.88


def test_graphs_that_say_nothing_are_refused():
    rows = np.eye(4)
    space = fit_pca(rows, 3)
    for graph, cause in ((np.ones((3, 3)), "shape"), (np.zeros((4, 4)), "positive sum")):
        with pytest.raises(StreamfacesError, match=cause):
            embed(space, space.project(rows), graph, 2)
    with pytest.raises(StreamfacesError, match="two faces of one person"):
        neighbour_graph(rows, 2, np.arange(4))
    with pytest.raises(StreamfacesError, match="two people"):
        fit_lda(space, rows, np.zeros(4))


def test_probabilistic_pca_is_the_gaussian_with_the_planted_noise():
    random = np.random.default_rng(0)
    rows = random.standard_normal((4000, 3)) @ random.standard_normal((3, 12)) + random.normal(7, 0.5, (4000, 12))
    model = gaussian(fit_pca(rows, 3))
    assert model.noise == pytest.approx(0.25, rel=0.03)
    full = model.components.T * (model.variances - model.noise) @ model.components + model.noise * np.eye(12)
    assert_allclose(model.log_likelihood(rows[:9]), multivariate_normal(model.mean, full).logpdf(rows[:9]))
    hidden = random.random((9, 12)) < np.linspace(0, 1, 9)[:, None]
    filled = model.fill_in(np.where(hidden, np.nan, rows[:9]), hidden)
    for row, gaps, result in zip(rows, hidden, filled, strict=False):
        told = full[gaps][:, ~gaps] @ np.linalg.solve(full[~gaps][:, ~gaps], (row - model.mean)[~gaps])
        assert_allclose(result[gaps], model.mean[gaps] + told)
        assert_array_equal(result[~gaps], row[~gaps])


@pytest.mark.parametrize("rank", [10, 20])
@pytest.mark.parametrize("cover", ["black", "white", "noise", "bar"])
def test_robust_pca_halves_the_harm_of_covering_a_fifth_of_the_faces(orl, cover, rank):
    random = np.random.default_rng(1)
    covered, which = orl.reshape(-1, 32, 32).copy(), random.choice(400, 80, replace=False)
    for face, (top, left) in zip(which, random.integers(0, 19, (80, 2)), strict=True):
        hidden = covered[face, 10:16] if cover == "bar" else covered[face, top : top + 14, left : left + 14]
        hidden[:] = {"white": 255, "noise": random.integers(0, 256, hidden.shape)}.get(cover, 0)
    covered, clean = covered.reshape(400, -1), fit_pca(orl, rank).components
    model, weights = fit_robust_pca(covered, rank)
    assert distance(model.space.components, clean) < distance(fit_pca(covered, rank).components, clean) / 2
    assert weights[which].mean() < np.delete(weights, which).mean() - 0.15


def test_robust_pca_leaves_clean_faces_nearly_alone(orl):
    assert distance(fit_robust_pca(orl, 20)[0].space.components, fit_pca(orl, 20).components) < 0.3


def test_covers_are_found_in_oblong_pictures_and_nothing_is_made_of_other_tables(orl):
    pictures = orl.reshape(-1, 32, 32)[:, :, 4:28].astype(np.float32)
    hidden = np.zeros(pictures.shape, bool)
    hidden[::5, 3:12, 10:] = True
    rows = np.where(hidden, 128, pictures).reshape(400, -1)
    texture = texture_of(rows)
    assert texture.shape == (32, 24)
    assert np.mean(texture.covers(rows) != hidden.reshape(400, -1)) < 0.002
    assert texture_of(np.random.default_rng(0).permuted(rows, axis=1)) is None


def test_robust_pca_survives_wild_values_in_every_row_and_wild_rows():
    random = np.random.default_rng(0)
    axes = random.standard_normal((5, 100))
    clean = random.standard_normal((1500, 5)) @ axes + random.normal(0, 0.01, (1500, 100))
    rows = clean + (random.random(clean.shape) < 0.03) * random.normal(0, 30, clean.shape)
    rows[:100] = random.normal(0, 20, (100, 100))
    model, weights = fit_robust_pca(rows, 5)
    assert distance(model.space.components, axes) < distance(fit_pca(rows, 5).components, axes) / 10
    assert weights[:100].mean() < 0.1
    assert np.median(np.abs(model.repair(rows[100:])[0] - clean[100:])[rows[100:] != clean[100:]]) < 0.1
