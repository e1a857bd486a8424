"""Mini-batch FastICA (Hyvärinen 1999).

One step per fresh small batch never settles, so the iteration runs on a random batch that grows fourfold and
is whitened anew each time. On data that is no true mixture, such as faces, the plain fixed point oscillates.
Each step is therefore corrected from the last few, and shortened if it overshoots (as in Ablin et al. 2018).
"""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamfaces.subspace.linalg import nearest_rotation, peak_signs, spectrum, working_dtype
from streamfaces.subspace.moments import CACHED_VALUES, centred_chunks
from streamfaces.system.pool import on_threads
from streamfaces.system.process_settings import single_threaded

# Takes sources (n, rows), which it may overwrite; gives g(sources) and the mean of g' for each source.
type Nonlinearity = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

FIRST_BATCH_PER_COMPONENT = 48
ROUGH_TOLERANCE = 0.01  # a batch's optimum is further than this from that of all rows
ROUGH_STEPS = 40
REMEMBERED_STEPS = 7
MIN_CURVATURE = 0.01
MAX_ANGLE = 0.5
PART_VALUES, MOST_PARTS = 1 << 19, 16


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
        bent = np.exp(np.add(sources, sources, out=sources), out=sources)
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
    dtype = working_dtype(rows)
    mean, covariance = _moments(rows)
    variances, axes = (part[:n_components] for part in spectrum(covariance))
    whitening = axes / np.sqrt(variances)[:, None]
    count = len(variances)
    if not count:
        return IcaFit(whitening.astype(dtype), mean, False, 0)
    random = np.random.default_rng(seed)
    rotation = first = _first_rotation(start, axes.T * np.sqrt(variances), random)
    # Sampling noise dwarfs single precision's, unless the tolerance is unusually tight.
    precision = np.dtype(np.float32 if tolerance > 1e-9 else np.float64)
    white = _whiten(rows, mean, whitening, precision)
    # A warm start is already better than what a small batch would find.
    for size in _batch_sizes(len(rows), count) if start is None else []:
        batch = white.take(random.choice(len(rows), size, replace=False), axis=0)
        values, vectors = spectrum(batch.T @ batch / size)
        if len(values) == count:
            batch = batch @ ((vectors.T / np.sqrt(values)) @ vectors).astype(precision)
            rotation, _, _ = _rotate(batch, rotation, nonlinearity, ROUGH_TOLERANCE, min(max_iterations, ROUGH_STEPS))
    rotation, converged, iterations = _rotate(white, rotation, nonlinearity, tolerance, max_iterations)
    if start is not None:
        rotation = _in_places_of(first, rotation)
    else:
        rotation *= peak_signs(rotation @ whitening)[:, None]
    return IcaFit((rotation @ whitening).astype(dtype), mean, converged, iterations)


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


def _in_parts[T](work: Callable[[slice], T], rows: np.ndarray) -> list[T]:
    """Its results for parts of the rows. The products are too narrow for BLAS to share among cores, so parts are."""
    size = max(PART_VALUES // max(rows.shape[1], 1), -(-len(rows) // MOST_PARTS))
    tasks = [partial(work, slice(first, first + size)) for first in range(0, len(rows), size)]
    if len(tasks) == 1:
        return [tasks[0]()]
    with single_threaded():
        return list(on_threads(tasks, os.process_cpu_count() or 1))


def _moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the float64 covariance, less any direction that holds only the rows' rounding."""
    dtype, width = working_dtype(rows), rows.shape[1]
    if not len(rows):
        return np.zeros(width, dtype), np.zeros((width, width))
    origin = rows[0].astype(np.float64)

    def sums(part: slice) -> np.ndarray:
        result = np.zeros((1 + width, width))
        for chunk in centred_chunks(rows[part], origin, _chunk_rows(rows) * width):
            result[0] += np.ones(len(chunk)) @ chunk
            result[1:] += chunk.T @ chunk
        return result

    (total,), scatter = np.split(np.sum(_in_parts(sums, rows), axis=0), [1])
    shift = total / len(rows)
    values, axes = spectrum(scatter / len(rows) - np.outer(shift, shift))
    mean = origin + shift
    real = values > (8 * np.finfo(dtype).eps) ** 2 * (values.sum() + np.square(axes) @ np.square(mean))
    return mean.astype(dtype), (axes[real].T * values[real]) @ axes[real]


def _whiten(rows: np.ndarray, mean: np.ndarray, whitening: np.ndarray, dtype: np.dtype) -> np.ndarray:
    white = np.empty((len(rows), len(whitening)), dtype)
    columns, size = np.ascontiguousarray(whitening.T, mean.dtype), _chunk_rows(rows)

    def fill(part: slice) -> None:
        for number, chunk in enumerate(centred_chunks(rows[part], mean, size * rows.shape[1])):
            np.matmul(chunk, columns, out=white[part][number * size : (number + 1) * size])

    _in_parts(fill, rows)
    return white


def _expectations(white: np.ndarray, rotation: np.ndarray, nonlinearity: Nonlinearity) -> np.ndarray:
    """FastICA's update E[g(y) y'] - diag E[g'(y)], in the coordinates of the sources y."""
    turned, size = rotation.astype(white.dtype), _chunk_rows(white)

    def sums(part: slice) -> np.ndarray:
        result, rows = np.zeros((1 + len(turned), len(turned))), white[part]
        for first in range(0, len(rows), size):
            chunk = rows[first : first + size]
            bent, slope = nonlinearity(turned @ chunk.T)
            result[0] += slope * len(chunk)
            result[1:] += bent @ chunk
        return result

    (slopes,), products = np.split(np.sum(_in_parts(sums, white), axis=0), [1])
    return (products @ rotation.T - np.diag(slopes)) / len(white)


def _gradient(expectations: np.ndarray, signs: np.ndarray) -> np.ndarray:
    signed = signs[:, None] * expectations
    return signed - signed.T


def _rotate(
    white: np.ndarray, rotation: np.ndarray, nonlinearity: Nonlinearity, tolerance: float, limit: int
) -> tuple[np.ndarray, bool, int]:
    identity = np.eye(len(rotation))
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=REMEMBERED_STEPS)
    expectations = _expectations(white, rotation, nonlinearity)
    for iteration in range(1, limit + 1):
        peakedness = np.diag(expectations)
        signs = np.where(peakedness < 0, -1.0, 1.0)
        gradient = _gradient(expectations, signs)
        curvature = np.maximum(np.add.outer(np.abs(peakedness), np.abs(peakedness)), MIN_CURVATURE)
        fixed_point = gradient / curvature
        if np.vecdot(fixed_point, fixed_point).max() / 2 < tolerance:
            return nearest_rotation(identity + fixed_point) @ rotation, True, iteration
        step = _corrected_step(gradient, curvature, history)
        step *= min(1.0, MAX_ANGLE / np.sqrt(np.vecdot(step, step).max()))
        for shortened in (step, step / 3, step / 9, step / 27):
            candidate = np.linalg.solve(identity - shortened / 2, (identity + shortened / 2) @ rotation)
            expectations = _expectations(white, candidate, nonlinearity)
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
