"""Incremental PCA beside scikit-learn's."""

import tracemalloc
from functools import partial

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, headline, table
from benchmarks.faces import real_faces
from streamfaces import estimators
from streamfaces.subspace.batch import fit_pca

COMPONENTS = 150
PEER_BATCHES = (256, 512, 1024)
TRIAL_ROWS = 3072
# Of float32 tables for all components: the faces, and the step from one pixel that is kept to the next.
WHOLE_TABLES = ((20_000, 4), (10_000, 2), (10_000, 1), (2000, 1))
# Of batches for `partial_fit`: the same, then the type and the components.
BATCHES = (
    (1000, 1, "float32", COMPONENTS),
    (5000, 1, "float32", COMPONENTS),
    (5000, 1, "uint8", COMPONENTS),
    (5000, 4, "float32", None),
    (500, 1, "float32", None),
)


def leading_components(pixels: np.ndarray) -> tuple[str, str]:
    """A headline and the text."""
    faces = pixels.astype(np.float32)
    centred = faces - faces.mean(axis=0, dtype=np.float64).astype(np.float32)
    scatter = (centred.T @ centred).astype(np.float64)
    exact = np.linalg.eigvalsh(scatter)[-COMPONENTS:].sum()

    def peer(rows, batch, threads):
        with threadpool_limits(threads):
            return decomposition.IncrementalPCA(COMPONENTS, batch_size=batch).fit(rows).components_

    batch = min(PEER_BATCHES, key=lambda size: best_time(partial(peer, faces[:TRIAL_ROWS], size, 1), 1)[0])
    runs = {
        f"scikit-learn `IncrementalPCA`, float32, batches of {batch}": min(
            (best_time(partial(peer, faces, batch, threads), 1) for threads in (1, None)),
            key=lambda run: run[0],
        ),
        "`estimators.IncrementalPCA`, float32": best_time(
            lambda: estimators.IncrementalPCA(COMPONENTS).fit(faces).components_
        ),
        "The core on uint8, as in `fit`": best_time(lambda: fit_pca(pixels, COMPONENTS, passes=1).components),
        "The core, three passes": best_time(lambda: fit_pca(pixels, COMPONENTS, passes=3).components, 1),
    }
    peer_seconds = next(iter(runs.values()))[0]
    rows = [
        (
            name,
            f"{len(faces) / seconds:,.0f}",
            f"{peer_seconds / seconds:.1f}x",
            f"{np.vdot(basis @ scatter, basis) / exact:.4%}",
        )
        for name, (seconds, basis) in runs.items()
    ]
    seconds = runs["`estimators.IncrementalPCA`, float32"][0]
    return headline(
        f"`IncrementalPCA`, {COMPONENTS} components of {pixels.shape[1]:,} pixels",
        f"{len(faces) / seconds:,.0f} faces/s",
        f"{peer_seconds / seconds:.0f} times scikit-learn",
    ), (
        f"{len(faces):,} real faces of 64x64, sorted by person; "
        f"{COMPONENTS} components. "
        f"The peer's batch size is the fastest of {', '.join(map(str, PEER_BATCHES))} in a trial, "
        "and it runs on one thread or all, whichever is faster. "
        "Quality is the variance captured, relative to exact PCA.\n\n"
        + table(["Method", "Faces/s", "Speed", "Quality"], rows)
    )


def all_components(pixels: np.ndarray) -> tuple[str, str]:
    """A headline and the text."""
    rows, speeds = [], []
    for count, step in WHOLE_TABLES:
        faces = pixels[:count, ::step].astype(np.float32)
        peer_seconds, peer = best_time(partial(decomposition.IncrementalPCA(batch_size=count).fit, faces), 1)
        seconds, ours = best_time(partial(estimators.IncrementalPCA().fit, faces), 2)
        real = slice(min(count - 1, faces.shape[1]))  # centring takes one direction away
        difference = np.abs(ours.explained_variance_[real] / peer.explained_variance_[real] - 1).max()
        speeds.append(f"{peer_seconds / seconds:.1f}")
        times = f"{seconds:.2f}", f"{peer_seconds:.2f}", f"{speeds[-1]}x"
        rows.append((f"{count:,} x {faces.shape[1]:,}", *times, f"{difference:.2%}"))
    return headline(
        f"`IncrementalPCA()`, all components of {rows[1][0]} pixels",
        f"{rows[1][1]} s",
        f"{speeds[1]} times scikit-learn",
    ), (
        "`IncrementalPCA()` with all components, on float32. The peer takes all rows as one batch, on all threads, "
        "which is its fastest way. The wider the table, the more of our time is its one decomposition.\n\n"
        + table(["Faces x pixels", "Our s", "Their s", "Speed", "Largest difference in a variance"], rows)
    )


def memory(pixels: np.ndarray) -> str:
    rows = []
    for count, step, dtype, components in BATCHES:
        estimator, peaks = estimators.IncrementalPCA(components), []
        for first in (0, count):
            batch = pixels[first : first + count, ::step].astype(dtype)
            tracemalloc.start()
            estimator.partial_fit(batch)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        shares = (f"{size / batch.nbytes:.1f}" for size in (max(peaks), estimator.components_.nbytes))
        rows.append((f"{count:,} x {batch.shape[1]:,}, {dtype}", components or "all", *shares))
    return (
        "The peak of the arrays that `partial_fit` makes, as a multiple of its batch. It needs several copies of the "
        "components, so it takes more than twice a batch that is not much larger than they are.\n\n"
        + table(["Batch", "Components", "Memory added", "Size of the components"], rows)
    )


def report() -> str:
    pixels = real_faces()
    headlines, texts = zip(leading_components(pixels), all_components(pixels), strict=True)
    return "\n\n".join(["## Incremental PCA", *headlines, *texts, memory(pixels)])


if __name__ == "__main__":
    print(report())
