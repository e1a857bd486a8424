"""Mini-batch FastICA beside scikit-learn's FastICA."""

from functools import partial

import numpy as np
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, headline, table
from streamfaces.estimators import MiniBatchFastICA

SOURCES = 48
ROWS = 300_000
TRIAL_ROWS = 60_000


def mixture(sources: int, rows: int, seed: int = 0, flat_share: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """Rows that mix peaked and flat sources of unit variance, and the mixing matrix."""
    flat_sources = int(flat_share * sources)
    random = np.random.default_rng(seed)
    peaked = random.laplace(size=(rows, sources - flat_sources)) / 2**0.5
    flat = random.uniform(-1, 1, size=(rows, flat_sources)) * 3**0.5
    mixing = random.standard_normal((sources, sources))
    return np.hstack([peaked, flat]) @ mixing.T, mixing


def amari_distance(unmixing: np.ndarray, mixing: np.ndarray) -> float:
    """From 0, where their product is a scaled permutation, to 1."""
    product = np.abs(unmixing @ mixing)
    excess = sum((product.sum(axis) / product.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * len(product) * (len(product) - 1)))


def _peer(rows, solver, threads, repeats):
    with threadpool_limits(threads):
        return best_time(partial(FastICA(whiten_solver=solver, random_state=0).fit, rows), repeats)


def report() -> str:
    mixed, mixing = mixture(SOURCES, ROWS, flat_share=0)
    rows, headlines = [], []
    for dtype in ("float32", "float64"):
        data = mixed.astype(dtype)
        trial = {solver: _peer(data[:TRIAL_ROWS], solver, None, 2)[0] for solver in ("eigh", "svd")}
        solver = min(trial, key=trial.get)
        trials = [_peer(data, solver, threads, 3) for threads in (1, None)]
        peer_seconds, peer = min(trials, key=lambda trial: trial[0])
        seconds, ours = best_time(partial(MiniBatchFastICA(random_state=0).fit, data), 6)
        for name, time, fitted in (
            (f"scikit-learn `FastICA`, {solver}", peer_seconds, peer),
            ("`MiniBatchFastICA`", seconds, ours),
        ):
            distance = amari_distance(fitted.components_, mixing)
            rows.append((name, dtype, f"{time:.2f}", f"{peer_seconds / time:.1f}x", f"{distance:.5f}"))
        work = f"`MiniBatchFastICA`, {SOURCES} sources in {ROWS:,} rows of {dtype}"
        headlines.append(headline(work, f"{seconds:.2f} s", f"{peer_seconds / seconds:.1f} times scikit-learn"))
    return (
        f"## FastICA\n\n{headlines[0]}\n\n{SOURCES} Laplacian sources, mixed into {ROWS:,} rows. "
        f"The peer uses the whitening solver that is faster on {TRIAL_ROWS:,} rows, on one thread or all. "
        "Each side has the best of six runs. A lower Amari distance is better.\n\n"
        + table(["Method", "Input", "Seconds", "Speed", "Amari distance"], rows)
    )


if __name__ == "__main__":
    print(report())
