"""Mini-batch FastICA (Hyvärinen 1999).

One step per fresh small batch never settles, so the iteration runs on a random batch that grows fourfold and
is whitened anew each time. On data that is no true mixture, such as faces, the plain fixed point oscillates.
Each step is therefore corrected from the last few, and shortened if it overshoots (as in Ablin et al. 2018).
On a true mixture, one step on all rows finishes what the batches began, and the last batch can tell that it has.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamfaces.subspace.linalg import (
    RESOLVED_IN_SINGLE,
    finite,
    nearest_rotation,
    peak_signs,
    spectrum,
    working_dtype,
)
from streamfaces.subspace.moments import CACHED_VALUES, centred_chunks
from streamfaces.system.pool import on_threads
from streamfaces.system.process_settings import single_threaded

# Takes sources (n, rows), which it must not change; gives g(sources) and the mean of g' for each source.
type Nonlinearity = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

FIRST_BATCH_PER_COMPONENT = 48
ROUGH_TOLERANCE = 0.01  # a batch's optimum is further than this from that of all rows
ROUGH_STEPS = 40
REMEMBERED_STEPS = 7
MIN_CURVATURE = 0.01
MAX_ANGLE = 0.5
ESTIMATE_MARGIN = 4  # by this factor an estimated step must be within the tolerance
PART_VALUES, MOST_PARTS = 1 << 18, 16


@dataclass(frozen=True, eq=False)
class IcaFit:
    unmixing: np.ndarray  # (n, k), acts on centred rows and gives sources of unit variance
    mean: np.ndarray  # (k,)
    converged: bool
    iterations: int

    def project(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.mean) @ self.unmixing.T


def logcosh(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The hyperbolic tangent, as 1 - 2 / (1 + exp(2x)), which NumPy computes in two thirds of the time.
    with np.errstate(over="ignore"):
        bent = sources + sources
        np.exp(bent, out=bent)
    bent += 1
    np.divide(-2, bent, out=bent)
    bent += 1
    return bent, 1 - np.vecdot(bent, bent) / bent.shape[1]


def fit_ica(
    rows: np.ndarray,
    n_components: int,
    *,
    start: np.ndarray | None = None,
    seed: int = 0,
    tolerance: float = 1e-4,
    max_iterations: int = 500,
    nonlinearity: Nonlinearity = logcosh,
) -> IcaFit:
    """Independent components within the leading `n_components` principal directions of the (N, k) `rows`.

    There are no more components than the rows have numerical rank. `start` is an earlier unmixing matrix in
    the coordinates of `rows`; its components keep their places and signs. The fit has converged when a full
    FastICA step on all rows would turn no component by more than `tolerance`, as 1 - cosine.
    `max_iterations` holds for each batch size; `iterations` counts those of the last.
    """
    # The products are too narrow for BLAS to share among cores, and its idle threads would slow those of `_in_parts`.
    with single_threaded():
        dtype = working_dtype(rows)
        with np.errstate(invalid="ignore", over="ignore"):
            mean, covariance = _moments(rows)
        variances, axes = (part[:n_components] for part in spectrum(covariance))
        whitening = axes / np.sqrt(variances)[:, None]
        if not len(whitening):
            return IcaFit(whitening.astype(dtype), mean, False, 0)
        random = np.random.default_rng(seed)
        first = _first_rotation(start, axes.T * np.sqrt(variances), random)
        # Sampling noise dwarfs single precision's, unless the tolerance is unusually tight.
        precision = np.dtype(np.float32 if tolerance > 1e-9 else np.float64)
        search = _Search(rows, mean, whitening, precision, nonlinearity, tolerance, max_iterations)
        if start is None:
            rotation, converged, iterations = search.on_growing_batches(first, random)
            rotation *= peak_signs(rotation @ whitening)[:, None]
        else:  # a warm start is already better than what a small batch would find
            rotation, converged, iterations = search.on_all_rows(first)
            rotation = _in_places_of(first, rotation)
        return IcaFit((rotation @ whitening).astype(dtype), mean, converged, iterations)


@dataclass(frozen=True, eq=False)
class _Search:
    """For the rotation of the whitened rows. Its result says if it converged, and after how many steps."""

    rows: np.ndarray
    mean: np.ndarray
    whitening: np.ndarray
    precision: np.dtype
    nonlinearity: Nonlinearity
    tolerance: float
    limit: int

    def on_growing_batches(self, rotation: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, bool, int]:
        batch, settled = None, False
        for size in _batch_sizes(len(self.rows), len(rotation)):
            batch = self._whitened(self.rows[random.choice(len(self.rows), size, replace=False)])
            values, vectors = spectrum(batch.T @ batch / size)
            if len(values) == len(rotation):
                white = batch @ ((vectors.T / np.sqrt(values)) @ vectors).astype(self.precision)
                limit = min(self.limit, ROUGH_STEPS)
                rotation, settled, _ = _rotate(white, rotation, self.nonlinearity, ROUGH_TOLERANCE, limit)
        if batch is None or not settled:
            return self.on_all_rows(rotation)
        # One step may be all that is needed, and then a whitened copy of the rows is not worth making.
        expectations = _expectations(self.rows, rotation @ self.whitening, self.nonlinearity, self.precision, self.mean)
        stepped = nearest_rotation(np.eye(len(rotation)) + _fixed_point(expectations)) @ rotation
        # The batch's sampling error is nearly the same before and after a small step, so it drops out of the change.
        before, after = (_expectations(batch, one, self.nonlinearity, self.precision) for one in (rotation, stepped))
        if ESTIMATE_MARGIN * _largest_turn(_fixed_point(expectations + after - before)) < self.tolerance:
            return stepped, True, 1
        return self.on_all_rows(rotation, expectations)

    def on_all_rows(self, rotation: np.ndarray, expectations: np.ndarray | None = None) -> tuple[np.ndarray, bool, int]:
        white = self._whitened(self.rows)
        return _rotate(white, rotation, self.nonlinearity, self.tolerance, self.limit, expectations)

    def _whitened(self, rows: np.ndarray) -> np.ndarray:
        white = np.empty((len(rows), len(self.whitening)), self.precision)
        columns, size = np.ascontiguousarray(self.whitening.T, self.mean.dtype), _chunk_rows(rows)

        def fill(part: slice) -> None:
            for number, chunk in enumerate(_chunks(rows[part], self.mean)):
                np.matmul(chunk, columns, out=white[part][number * size : (number + 1) * size])

        _in_parts(fill, rows)
        return white


def _first_rotation(start: np.ndarray | None, colouring: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`start` carried into the new whitening, whose inverse is `colouring`, and filled up at random."""
    count = colouring.shape[1]
    rotation = random.standard_normal((count, count))
    if start is not None:
        carried = nearest_rotation(start[:count] @ colouring)
        others = rotation[len(carried) :]
        rotation = np.concatenate([carried, others - others @ carried.T @ carried])
    return nearest_rotation(rotation)


def _batch_sizes(total: int, components: int) -> list[int]:
    sizes: list[int] = []
    while (total := total // 4) >= max(FIRST_BATCH_PER_COMPONENT * components, 1000):
        sizes.insert(0, total)
    # Once two batches have come this close, a quarter of the rows would save no step on all of them.
    return sizes[:-1] if len(sizes) > 2 else sizes


def _chunk_rows(rows: np.ndarray) -> int:
    return max(CACHED_VALUES // max(rows.shape[1], 1), 1024)


def _chunks(rows: np.ndarray, origin: np.ndarray | None) -> Iterator[np.ndarray]:
    size = _chunk_rows(rows)
    if origin is None:
        return (rows[first : first + size] for first in range(0, len(rows), size))
    return centred_chunks(rows, origin, size * rows.shape[1])


def _in_parts[T](work: Callable[[slice], T], rows: np.ndarray) -> list[T]:
    """Its results for parts of the rows, which the cores share."""
    size = max(PART_VALUES // max(rows.shape[1], 1), -(-len(rows) // MOST_PARTS))
    tasks = [partial(work, slice(first, first + size)) for first in range(0, len(rows), size)]
    if len(tasks) == 1:
        return [tasks[0]()]
    return list(on_threads(tasks, os.process_cpu_count() or 1))


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the float64 covariance, less any direction that holds only the rows' rounding."""
    dtype, width = working_dtype(rows), rows.shape[1]
    if not rows.size:
        return np.zeros(width, dtype), np.zeros((width, width))
    origin = rows[:: len(rows) // 64 + 1].mean(axis=0, dtype=np.float64)
    # Single precision is twice as fast, and will do for many rows that vary enough in every direction.
    values = np.zeros(0)
    if dtype == np.float32 and rows.size > PART_VALUES:
        mean, covariance = _moments_about(origin.astype(dtype), rows)
        values, axes = spectrum(covariance) if np.isfinite(covariance).all() else (values, covariance)
    if len(values) < width or values[-1] < RESOLVED_IN_SINGLE * values[0]:
        mean, covariance = _moments_about(origin, rows)
        finite(np.trace(covariance))
        values, axes = spectrum(covariance)
    real = values > (8 * np.finfo(dtype).eps) ** 2 * (values.sum() + np.square(axes) @ np.square(mean))
    return mean.astype(dtype), (axes[real].T * values[real]) @ axes[real]


def _moments_about(origin: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance. Each chunk is summed in the precision of `origin`."""

    def sums(part: slice) -> np.ndarray:
        result = np.zeros((1 + len(origin), len(origin)))
        with np.errstate(invalid="ignore", over="ignore"):
            for chunk in _chunks(rows[part], origin):
                result[0] += np.ones(len(chunk), chunk.dtype) @ chunk
                result[1:] += chunk.T @ chunk
        return result

    (shift,), scatter = np.split(np.sum(_in_parts(sums, rows), axis=0) / len(rows), [1])
    return origin + shift, scatter - np.outer(shift, shift)


def _expectations(
    rows: np.ndarray,
    unmixing: np.ndarray,
    nonlinearity: Nonlinearity,
    precision: np.dtype,
    mean: np.ndarray | None = None,
) -> np.ndarray:
    """FastICA's update E[g(y) y'] - diag E[g'(y)] for the sources y. Without a `mean`, the rows are centred."""
    unmixing = unmixing.astype(precision if mean is None else np.result_type(mean, precision))

    def sums(part: slice) -> np.ndarray:
        result = np.zeros((1 + len(unmixing), len(unmixing)))
        for chunk in _chunks(rows[part], mean):
            sources = (unmixing @ chunk.T).astype(precision, copy=False)
            bent, slope = nonlinearity(sources)
            result[0] += slope * len(chunk)
            result[1:] += bent @ sources.T
        return result

    (slopes,), products = np.split(np.sum(_in_parts(sums, rows), axis=0), [1])
    return (products - np.diag(slopes)) / len(rows)


def _gradient(expectations: np.ndarray, signs: np.ndarray) -> np.ndarray:
    signed = signs[:, None] * expectations
    return signed - signed.T


def _signs(expectations: np.ndarray) -> np.ndarray:
    return np.where(np.diag(expectations) < 0, -1.0, 1.0)


def _curvature(expectations: np.ndarray) -> np.ndarray:
    peakedness = np.abs(np.diag(expectations))
    return np.maximum(np.add.outer(peakedness, peakedness), MIN_CURVATURE)


def _fixed_point(expectations: np.ndarray) -> np.ndarray:
    """FastICA's step, as the angle by which it turns each pair of components."""
    return _gradient(expectations, _signs(expectations)) / _curvature(expectations)


def _largest_turn(step: np.ndarray) -> float:
    """Of any component, as 1 - cosine."""
    return float(np.vecdot(step, step).max() / 2)


def _rotate(
    white: np.ndarray,
    rotation: np.ndarray,
    nonlinearity: Nonlinearity,
    tolerance: float,
    limit: int,
    expectations: np.ndarray | None = None,
) -> tuple[np.ndarray, bool, int]:
    """`expectations` are those at `rotation`, if they are known."""
    identity = np.eye(len(rotation))
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=REMEMBERED_STEPS)
    if expectations is None:
        expectations = _expectations(white, rotation, nonlinearity, white.dtype)
    for iteration in range(1, limit + 1):
        signs, curvature = _signs(expectations), _curvature(expectations)
        gradient = _gradient(expectations, signs)
        fixed_point = gradient / curvature
        if _largest_turn(fixed_point) < tolerance:
            return nearest_rotation(identity + fixed_point) @ rotation, True, iteration
        step = _corrected_step(gradient, curvature, history)
        step *= min(1.0, MAX_ANGLE / np.sqrt(np.vecdot(step, step).max()))
        for shortened in (step, step / 3, step / 9, step / 27):
            candidate = np.linalg.solve(identity - shortened / 2, (identity + shortened / 2) @ rotation)
            expectations = _expectations(white, candidate, nonlinearity, white.dtype)
            arrived = _gradient(expectations, signs)
            if np.vdot(gradient + arrived, shortened) > 0:  # the contrast rose, by the trapezoid rule
                break
        rotation = candidate
        if np.any(np.diag(expectations) * signs < 0):
            history.clear()
        elif np.vdot(gradient - arrived, shortened) > 0:
            history.append((shortened, gradient - arrived))
    return rotation, False, limit


def _corrected_step(
    gradient: np.ndarray, curvature: np.ndarray, history: deque[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """The L-BFGS recursion around FastICA's step, which it equals while there is no history."""
    shares = []
    for step, change in reversed(history):
        shares.append(np.vdot(step, gradient) / np.vdot(step, change))
        gradient = gradient - shares[-1] * change
    direction = gradient / curvature
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction


def _in_places_of(earlier: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The rows of `rotation`, ordered and signed like the rows of `earlier`, best matches first."""
    overlap = earlier @ rotation.T
    free = np.abs(overlap)
    placed = np.empty_like(rotation)
    for _ in rotation:
        place, row = np.unravel_index(free.argmax(), free.shape)
        placed[place] = np.copysign(1, overlap[place, row]) * rotation[row]
        free[place] = free[:, row] = -1
    return placed
