"""Incremental PCA beside scikit-learn's."""

from functools import partial

import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, table
from benchmarks.faces import real_faces
from streamfaces import estimators
from streamfaces.subspace.batch import fit_pca

COMPONENTS = 150
PEER_BATCHES = (256, 512, 1024)
TRIAL_ROWS = 3072


def report() -> str:
    pixels = real_faces()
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
    return (
        f"## Incremental PCA\n\n{len(faces):,} real faces of 64x64, sorted by person; "
        f"{COMPONENTS} components. "
        f"The peer's batch size is the fastest of {', '.join(map(str, PEER_BATCHES))} in a trial, "
        "and it runs on one thread or all, whichever is faster. "
        "Quality is the variance captured, relative to exact PCA.\n\n"
        + table(["Method", "Faces/s", "Speed", "Quality"], rows)
    )


if __name__ == "__main__":
    print(report())
