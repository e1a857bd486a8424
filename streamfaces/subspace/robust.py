"""Robust PCA: occluded values are filled in and outlying rows down-weighted before the ordinary PCA.

In pictures, covers that their texture gives away are filled in first. The rest shows in what a basis cannot explain.
A basis with room to spare learns a recurring occlusion, which then no longer stands out. So a pilot basis is
grown from no components at all, each stage learning from the rows that the stage before explains best. For
the same reason, even rows are judged by a basis of the odd ones, and the other way round.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from streamfaces.subspace.batch import Rows, carried_rank, fit_pca, is_small, slices
from streamfaces.subspace.linalg import working_dtype
from streamfaces.subspace.occlusion import texture_of
from streamfaces.subspace.pca import Eigenspace, update
from streamfaces.subspace.probabilistic import gaussian

PILOT_ROWS = 1000
PILOT_RANK = 64
CORE = 0.6  # the share of rows that the pilot learns from while it grows
FINAL_CORE = 0.75
MANY_BAD = 0.025  # the share of rows beyond the row limit
COVERED, MANY_COVERED = 0.05, 0.1  # the share of the variance that filling in changes, and of the rows
NEARLY_BARE = 0.05  # of a row's values
FILLING_RANK = 100
REPAIR_STEPS = 12
FINAL_ROUNDS = 3  # at the pilot's full rank, each on the rows that the round before cleaned
ROWS_PER_PILOT_COMPONENT = 5
ROWS_PER_FILLING_COMPONENT = 3
# Features that hardly vary must not make every small change look like damage. These shares of the mean deviation are
# the least that a feature's own counts as, and what is added to it in a row's misfit.
LEAST_DEVIATION, ADDED_DEVIATION = 0.1, 0.3
# The usual misfit is judged from these low quantiles, since the upper ones may all be damaged rows.
GOOD_QUANTILES = (0.1, 0.4)
LEAST_MISFIT_SPREAD = 0.05
DEVIATIONS_PER_MEDIAN = 1.4826  # for a Gaussian
# Trust falls from one to zero over one deviation, beginning at these many.
ROW_LIMIT = 3.0
ROW_LIMIT_AFTER_COVERS = 6.0
ROW_LIMIT_AMONG_MANY_BAD = 1.0
VALUE_LIMIT = 2.0
VALUE_LIMIT_IN_GOOD_ROWS = 8.0


@dataclass(frozen=True, eq=False)
class RobustSpace:
    space: Eigenspace
    deviations: np.ndarray  # (d,), the usual size of what the space leaves of each feature

    def repair(self, rows: np.ndarray, limit: float | np.ndarray = 3.0) -> tuple[np.ndarray, np.ndarray]:
        """The rows with values beyond `limit` deviations filled in, and the trust in each value (0 to 1)."""
        components = self.space.components
        centred = np.subtract(rows, self.space.mean, dtype=working_dtype(rows, components))
        repaired = centred
        # Few components cannot bend towards an occlusion, so they judge first.
        for rank in np.geomspace(1, self.space.rank + 1, REPAIR_STEPS).round().astype(int) - 1:
            expected = (repaired @ components[:rank].T) @ components[:rank]
            residuals = centred - expected
            trust = _trust(np.abs(residuals) / self.deviations_at(rank), limit)
            repaired = expected + trust * residuals
        return repaired + self.space.mean, trust

    def project(self, rows: np.ndarray) -> np.ndarray:
        return self.space.project(self.repair(rows)[0])

    def deviations_at(self, rank: int) -> np.ndarray:
        """The usual size of what only the first `rank` components leave."""
        return np.sqrt(self.deviations**2 + self.space.variances[rank:] @ self.space.components[rank:] ** 2)


@dataclass(frozen=True, eq=False)
class _Pilot:
    model: RobustSpace
    judges: list[Eigenspace]  # of the even rows, and of the odd rows
    usual_misfit: float
    misfit_spread: float
    row_limit: float


def fit_robust_pca(rows: Rows, rank: int, *, seed: int = 0) -> tuple[RobustSpace, np.ndarray]:
    """The fitted space, and the weight that each of the (at least two) rows had in it.

    Args:
        rows: (N, d) array, memory map or HDF5 dataset.
        rank: The most components to keep.
        seed: Chooses the sample that the pilot is fitted to.
    """
    count, width = rows.shape
    numbers = np.sort(np.random.default_rng(seed).choice(count, min(count, PILOT_ROWS), replace=False))
    sample = rows[numbers]
    sample = sample.astype(working_dtype(sample))
    uncover = _uncovering(sample)
    uncovered = uncover(sample)[0]
    pilot = _pilot(uncovered, numbers % 2)
    # Once covers account for the damage, the rows that still stand out are mostly just unusual.
    explained = np.mean(np.square(uncovered - sample).sum(axis=1) > COVERED * sample.var(axis=0).sum()) > MANY_COVERED
    row_limit = ROW_LIMIT_AFTER_COVERS if explained else pilot.row_limit
    space, weights = Eigenspace.empty(width), np.empty(count)
    for part in slices(rows):
        block, seen = uncover(rows[part].astype(sample.dtype))
        residuals = block - _expected(pilot.judges, block, np.arange(part.start, part.stop) % 2)
        excess = (_misfits(residuals, pilot.model.deviations) - pilot.usual_misfit) / pilot.misfit_spread
        good = _trust(excess, row_limit)
        limits = VALUE_LIMIT + good * (VALUE_LIMIT_IN_GOOD_ROWS - VALUE_LIMIT)
        repaired, trust = pilot.model.repair(block, limits[:, None])
        # A mended row counts by how much of it is its own.
        weights[part] = np.maximum((trust * seen).mean(axis=1), 1e-3) ** 2
        space = update(space, repaired, carried_rank(rank, width), weights=weights[part], exact=is_small(rows))
    return RobustSpace(space.truncated(rank), pilot.model.deviations_at(rank)), weights


def _uncovering(sample: np.ndarray) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | bool]]:
    """A function from rows to the same with their covers filled in, and to which values are their own."""
    texture = texture_of(sample)
    bare = sample[texture.covers(sample).mean(axis=1) < NEARLY_BARE] if texture else sample
    # Where most pictures have flat parts, as in drawings, those are no covers.
    if texture is None or len(bare) <= max(len(sample) // 2, 2):
        return lambda rows: (rows, True)
    model = gaussian(fit_pca(bare, min(FILLING_RANK, len(bare) // ROWS_PER_FILLING_COMPONENT)))

    def uncover(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = texture.covers(rows)
        return model.fill_in(rows, hidden), ~hidden

    return uncover


def _pilot(rows: np.ndarray, parity: np.ndarray) -> _Pilot:
    """Grows a basis by doubling its rank. Each round learns from the rows that the last one explains best."""
    empty = Eigenspace.empty(rows.shape[1])
    full_rank = max(min(PILOT_RANK, rows.shape[1] // 2, len(rows) // ROWS_PER_PILOT_COMPONENT), 1)
    growing = [2**power for power in range(full_rank.bit_length() - 1)]
    expected = np.median(rows, axis=0)
    floor = max(1e-4 * float(np.abs(rows - expected).mean()), 1e-15)  # for rows that a basis explains exactly
    for rank in growing + [full_rank] * FINAL_ROUNDS:
        residuals = rows - expected
        deviations = DEVIATIONS_PER_MEDIAN * np.median(np.abs(residuals), axis=0)
        deviations = np.maximum(deviations, max(LEAST_DEVIATION * float(deviations.mean()), floor))
        misfits = _misfits(residuals, deviations)
        core = misfits <= np.quantile(misfits, CORE if rank < full_rank else FINAL_CORE)
        cleaned = expected + _trust(np.abs(residuals) / deviations, VALUE_LIMIT_IN_GOOD_ROWS) * residuals
        others = (core & (parity != own) for own in (0, 1))
        judges = [update(empty, cleaned[chosen if chosen.any() else core], rank) for chosen in others]
        expected = _expected(judges, cleaned, parity)

    misfits = _misfits(rows - _expected(judges, rows, parity), deviations)
    usual, spread = _usual_misfit(misfits)
    # Mending a good row does harm too, so suspicion is worth it only where bad rows abound.
    many_bad = np.mean(misfits > usual + ROW_LIMIT * spread) > MANY_BAD
    model = RobustSpace(update(empty, cleaned[core], full_rank), deviations)
    return _Pilot(model, judges, usual, spread, ROW_LIMIT_AMONG_MANY_BAD if many_bad else ROW_LIMIT)


def _usual_misfit(misfits: np.ndarray) -> tuple[float, float]:
    """The mean and deviation of the Gaussian that has the same GOOD_QUANTILES."""
    low, high = np.quantile(misfits, GOOD_QUANTILES).tolist()
    standard_low, standard_high = map(NormalDist().inv_cdf, GOOD_QUANTILES)
    spread = max((high - low) / (standard_high - standard_low), LEAST_MISFIT_SPREAD)
    return high - standard_high * spread, spread


def _expected(judges: list[Eigenspace], rows: np.ndarray, parity: np.ndarray) -> np.ndarray:
    expected = np.empty_like(rows)
    for own, judge in enumerate(judges):
        expected[parity == own] = judge.reconstruct(judge.project(rows[parity == own]))
    return expected


def _misfits(residuals: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The log of each row's mean squared residual, in which the steadiest features do not drown the rest."""
    scaled = (residuals / (deviations + ADDED_DEVIATION * deviations.mean())).astype(np.float64)
    return np.log(np.vecdot(scaled, scaled) / scaled.shape[1] + 1e-6).astype(residuals.dtype)


def _trust(sizes: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    return np.clip(limit + 1 - sizes, 0, 1)
