import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.ica import amari_distance, mixture
from streamfaces.subspace.batch import fit_pca
from streamfaces.subspace.ica import fit_ica
from streamfaces.subspace.reservoir import Reservoir


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_known_sources_are_recovered_white(dtype):
    rows, mixing = mixture(10, 20_000)
    rows = (rows + 50).astype(dtype)
    fit = fit_ica(rows, 10)
    assert fit.converged
    assert fit.unmixing.dtype == dtype
    assert amari_distance(fit.unmixing, mixing) < 0.01
    assert_allclose(np.cov(fit.project(rows).T, bias=True), np.eye(10), atol=1e-3)


def test_a_warm_start_keeps_places_and_signs_in_a_new_basis():
    rows, _ = mixture(8, 6000)
    old = fit_ica(rows[:3000], 8)
    turn = np.linalg.qr(np.random.default_rng(1).standard_normal((8, 8)))[0]
    new = fit_ica(rows[3000:] @ turn, 8, start=old.unmixing @ turn, seed=5)
    assert np.mean(old.project(rows) * new.project(rows @ turn), axis=0).min() > 0.9


@pytest.mark.parametrize("known", [0, 3, 8])
def test_a_start_may_have_another_number_of_components(known):
    rows, _ = mixture(8, 3000)
    fit = fit_ica(rows, 6, start=fit_ica(rows, 8).unmixing[:known])
    assert_allclose(np.cov(fit.project(rows).T, bias=True), np.eye(6), atol=1e-6)


def test_components_are_capped_at_the_rank():
    rows = (mixture(3, 500)[0] @ np.random.default_rng(0).standard_normal((3, 9)) + 100).astype(np.float32)
    assert fit_ica(rows, 9).unmixing.shape == (3, 9)
    nothing = fit_ica(np.ones((50, 4)), 4)
    assert nothing.unmixing.shape == (0, 4)
    assert not nothing.converged


def test_running_out_of_iterations_is_reported():
    fit = fit_ica(mixture(8, 900)[0], 8, max_iterations=1)
    assert (fit.converged, fit.iterations) == (False, 1)


@pytest.mark.parametrize("count", [100, 400, 2000])
def test_converges_on_few_correlated_faces(sorted_faces, count):
    table = fit_pca(sorted_faces[::4], 100).project(sorted_faces)
    assert all(fit_ica(table[150 * seed :][:count], 32, seed=seed).converged for seed in range(5))


@given(st.lists(st.integers(0, 200), max_size=6), st.integers(1, 250))
def test_the_reservoir_ignores_cuts_order_workers_and_repeats(cuts, capacity):
    numbers = np.arange(200)
    whole, merged = Reservoir(capacity), Reservoir(capacity)
    whole.add(numbers[:, None], 0)
    for part in [*reversed(np.split(numbers, sorted(cuts))), numbers[:50]]:
        worker = Reservoir(capacity)
        worker.add(part[:, None], part)
        merged.absorb(*worker.state())
    assert len(np.unique(merged.sample())) == len(merged) == min(capacity, 200)
    assert_array_equal(merged.sample(), whole.sample())


def test_the_reservoir_is_uniform_over_rows_and_streams():
    reservoir = Reservoir(2000, seed=3)
    for stream in range(2):
        reservoir.add(np.arange(50_000)[:, None] + 50_000 * stream, 0, stream=stream)
    assert np.abs(np.bincount(reservoir.sample().ravel() // 10_000) - 200).max() < 50


def test_growing_batches_leave_few_steps_on_all_rows():
    rows, mixing = mixture(12, 80_000)
    fit = fit_ica(rows, 12)
    assert fit.iterations <= 3
    assert amari_distance(fit.unmixing, mixing) < 0.005


def test_a_fit_that_ends_after_one_step_on_all_rows_has_converged():
    rows = mixture(12, 200_000, flat_share=0)[0].astype(np.float32)
    fit = fit_ica(rows, 12)
    assert (fit.converged, fit.iterations) == (True, 1)
    exact = fit_ica(rows.astype(np.float64), 12, start=fit.unmixing, tolerance=1e-10)
    assert np.mean(fit.project(rows) * exact.project(rows), axis=0, dtype=np.float64).min() > 1 - 1e-4


def test_many_rows_with_a_weak_direction_are_whitened_in_double_precision():
    rows, mixing = mixture(6, 60_000)
    left, _, right = np.linalg.svd(mixing)
    rows = (rows @ np.linalg.inv(mixing).T @ (left * np.logspace(0, -4, 6) @ right).T).astype(np.float32)
    assert_allclose(np.cov(fit_ica(rows, 6).project(rows).T, bias=True), np.eye(6), atol=2e-3)
