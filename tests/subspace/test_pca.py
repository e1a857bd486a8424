from copy import replace
from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from streamfaces.errors import StreamfacesError
from streamfaces.subspace.pca import Eigenspace, merge, refined, refinement, update, with_spares

# A block of the first height is decomposed exactly, one of the second by iteration.
both_routes = pytest.mark.parametrize("height", [20, 300])


def decaying(count, width, seed=0, rank=None):
    random = np.random.default_rng(seed)
    rank = rank or width
    axes = np.linalg.qr(random.standard_normal((width, rank)))[0].T
    return random.standard_normal((count, rank)) * 0.8 ** np.arange(rank) @ axes + 3


def streamed(rows, height, rank, **options):
    space = Eigenspace.empty(rows.shape[1])
    for first in range(0, len(rows), height):
        space = update(space, rows[first : first + height], rank, **options)
    return space


def covariance(rows, weights=None):
    return np.cov(rows.T, aweights=weights, bias=True)


def assert_summarises(space, rows, weights=None, tolerance=1e-9):
    expected = covariance(rows, weights)
    assert_allclose(space.mean, np.average(rows, axis=0, weights=weights), atol=tolerance)
    assert_allclose(space.components.T * space.variances @ space.components, expected, atol=tolerance)
    assert_allclose(space.total_variance, np.trace(expected), atol=10 * tolerance)
    assert skew(space) < 10 * tolerance


def skew(space):
    return np.abs(space.components @ space.components.T - np.eye(space.rank)).max(initial=0)


def captured(space, rows, rank):
    scatter, basis = covariance(rows), space.components[:rank]
    return np.vdot(basis @ scatter, basis) / np.linalg.eigvalsh(scatter)[-rank:].sum()


@given(st.lists(st.integers(1, 30), min_size=2, max_size=8), st.integers(2, 20))
def test_any_cut_into_blocks_gives_batch_pca(heights, width):
    rows = decaying(sum(heights), width)
    space = Eigenspace.empty(width)
    for block in np.split(rows, np.cumsum(heights)):
        space = update(space, block, width)
    assert space.weight == len(rows)
    assert space.rank == min(width, len(rows) - 1)
    assert_summarises(space, rows)


@given(st.lists(st.integers(0, 40), min_size=1, max_size=5))
def test_merged_summaries_give_batch_pca(cuts):
    rows = decaying(40, 12) + np.arange(40)[:, None] / 10
    parts = [update(Eigenspace.empty(12), part, 12) for part in np.split(rows, sorted(cuts))]
    assert_summarises(reduce(lambda a, b: merge(a, b, 12), parts), rows)


@both_routes
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-9)])
def test_rank_deficient_rows_give_their_rank_in_their_precision(height, dtype, tolerance):
    rows = decaying(900, 200, rank=6).astype(dtype)
    space = streamed(rows, height, 15)
    assert space.rank == 6
    assert space.components.dtype == space.mean.dtype == space.variances.dtype == dtype
    assert_summarises(space, rows.astype(np.float64), tolerance=tolerance)


@both_routes
def test_weights_and_forgetting(height):
    rows = decaying(2 * height, 200, rank=6)
    weights = np.random.default_rng(1).integers(0, 4, 2 * height).astype(float)
    space = update(Eigenspace.empty(200), rows[:height], 10, weights=weights[:height])
    space = update(space, rows[height:], 10, weights=weights[height:], forgetting=0.25)
    weights[:height] /= 4
    assert space.weight == weights.sum()
    assert_summarises(space, rows, weights)


@both_routes
@pytest.mark.parametrize("value", [np.float32(0.1), np.uint8(0), 1e9 / 3])
def test_constant_rows_have_no_components(height, value):
    space = streamed(np.full((600, 200), value), height, 5)
    assert (space.rank, space.total_variance) == (0, 0)
    assert_array_equal(space.mean, value)


@both_routes
@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e4), (np.float64, 1e9)])
def test_a_huge_feature_or_offset_hides_nothing(height, dtype, scale):
    rows = decaying(900, 200, rank=6)
    rows[:, 0] = np.random.default_rng(1).standard_normal(900) * scale
    for table in (rows.astype(dtype), (rows[:, 1:] + scale / 10).astype(dtype)):
        precise = table.astype(np.float64)
        expected = np.linalg.svd(precise - precise.mean(axis=0), compute_uv=False)[:6] ** 2 / 900
        assert_allclose(streamed(table, height, 12).variances[:6], expected, rtol=0.01)


@both_routes
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.filterwarnings("error")
def test_rows_that_are_not_finite_are_refused(height, bad):
    rows = decaying(2 * height, 200)
    rows[-1, 3] = bad
    with pytest.raises(StreamfacesError, match="NaN"):
        streamed(rows, height, 5)


def test_the_basis_is_orthonormal_after_ten_thousand_updates():
    rows = decaying(10_000, 24).astype(np.float32)
    space = streamed(rows, 1, 10)
    assert skew(space) < 1e-5
    assert captured(space, rows, 5) > 0.999


@both_routes
def test_signs_stay_and_a_half_precision_basis_heals(height):
    rows = decaying(3000, 200).astype(np.float32)
    space = update(Eigenspace.empty(200), rows[:1500], 10)
    space = replace(space, components=-space.components.astype(np.float16))
    for first in range(1500, 3000, 300):
        before, space = space, update(space, rows[first : first + height], 10)
        assert np.vecdot(before.components, space.components).min() > 0.9
        assert skew(space) < 1e-4


@both_routes
def test_equal_inputs_give_equal_bits_and_stay_unchanged(height):
    rows = decaying(600, 200)
    rows.flags.writeable = False
    assert_array_equal(streamed(rows, height, 8).components, streamed(rows.copy(), height, 8).components)


@pytest.mark.parametrize("height", [64, 700])
def test_one_pass_over_sorted_faces_is_nearly_exact(sorted_faces, height):
    assert captured(streamed(sorted_faces, height, with_spares(50)), sorted_faces, 50) > 0.998


def test_workers_merge_and_three_passes_reach_exact_pca(sorted_faces):
    rank, parts = with_spares(50, passes=3), np.array_split(sorted_faces, 4)
    space = reduce(lambda a, b: merge(a, b, rank), (streamed(part, 400, rank) for part in parts))
    assert captured(space, sorted_faces, 50) > 0.998
    for _ in range(2):
        space = refined(space, reduce(add, (refinement(space, part) for part in parts)))
    assert captured(space, sorted_faces, 50) > 0.9999
    assert space.weight == len(sorted_faces)
    assert_allclose(space.variances[:50], space.project(sorted_faces).var(axis=0)[:50], rtol=5e-3)
    assert_allclose(space.total_variance, sorted_faces.var(axis=0).sum(), rtol=1e-5)


@given(st.integers(1, 14), st.integers(0, 1000))
def test_rounding_never_passes_for_a_direction_in_tall_blocks(rank, seed):
    rows = decaying(600, 160, seed, rank)
    assert_summarises(streamed(rows, 200, 16), rows)
    assert_summarises(streamed(rows.astype(np.float32), 200, 16), rows, tolerance=2e-5)
