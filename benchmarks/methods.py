"""Each further method that scikit-learn also has, beside scikit-learn's, on the same faces."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import eigvalsh
from sklearn.decomposition import PCA, FastICA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

from benchmarks.common import best_time, table
from benchmarks.faces import labelled_faces
from streamfaces import estimators
from streamfaces.subspace.classes import class_statistics

COMPONENTS = 50
PCA_COMPONENTS = 150
KEPT_PIXELS = 1000
GAUSSIAN_LOGCOSH = 0.3745672


def report() -> str:
    pixels, labels = labelled_faces()
    faces = pixels.astype(np.float32) / 255
    rows = []
    for name, ours, peer_name, peer, measure, quality in _contests(faces, labels):
        seconds, _ = best_time(lambda ours=ours: ours.fit(faces, labels), 2)
        with warnings.catch_warnings(action="ignore"):
            peer_seconds, _ = best_time(lambda peer=peer: peer.fit(faces, labels), 1)
        times = f"{seconds:.2f}", f"{peer_seconds:.2f}", f"{peer_seconds / seconds:.1f}x"
        rows.append((name, peer_name, *times, measure, f"{quality(ours):.5g}", f"{quality(peer):.5g}"))
    header = [
        "Method",
        "scikit-learn",
        "Our s",
        "Their s",
        "Speed",
        "Quality (higher is better)",
        "Ours",
        "Theirs",
    ]
    return (
        f"## Other methods\n\nFitting {len(faces):,} real faces of 64x64 in float32. Probabilistic PCA keeps "
        f"{PCA_COMPONENTS} components, the others {COMPONENTS}; LDA follows a PCA to {PCA_COMPONENTS}. "
        "scikit-learn's PCA is the randomised one. Its kernel PCA holds a matrix of all pairs of faces; ours "
        "holds a fixed number of landmarks. The selectors rank by different ratios where classes differ in "
        "size, and the quality shown is the one that `SelectKBest` maximises.\n\n" + table(header, rows)
    )


def _contests(faces: np.ndarray, labels: np.ndarray) -> Iterator[tuple[str, object, str, object, str, Callable]]:
    def pca(count):
        return PCA(count, svd_solver="randomized", random_state=0)

    def negentropy(fitted):
        sources = fitted.transform(faces).astype(np.float64)
        sources /= sources.std(axis=0)
        return np.abs(np.log(np.cosh(sources)).mean(axis=0) - GAUSSIAN_LOGCOSH).mean()

    def separation(fitted):
        coefficients = fitted.transform(faces).astype(np.float64)
        within = class_statistics(coefficients, labels, full=True).within
        return np.mean(eigvalsh(np.cov(coefficients.T, bias=True) * len(faces), within) - 1)

    def pixel_separation(fitted):
        kept = fitted.transform(faces)
        return np.mean(kept.var(axis=0, dtype=np.float64) * len(kept) / class_statistics(kept, labels).within - 1)

    def kernel_variance(fitted):
        return fitted.eigenvalues_.sum() / len(faces)

    yield (
        "Probabilistic PCA",
        estimators.ProbabilisticPCA(PCA_COMPONENTS),
        "`PCA`",
        pca(PCA_COMPONENTS),
        "log-likelihood",
        lambda fitted: fitted.score(faces[::10]),
    )
    yield (
        "ICA, architecture II",
        estimators.BartlettICA(COMPONENTS),
        "`PCA`, `FastICA`",
        make_pipeline(pca(COMPONENTS), FastICA(whiten_solver="eigh", random_state=0)),
        "distance from a Gaussian",
        negentropy,
    )
    yield (
        "LDA",
        estimators.LDA(COMPONENTS, pca_components=PCA_COMPONENTS),
        "`PCA`, `LinearDiscriminantAnalysis`",
        make_pipeline(pca(PCA_COMPONENTS), LinearDiscriminantAnalysis(n_components=COMPONENTS)),
        "between / within scatter",
        separation,
    )
    yield (
        f"Selecting {KEPT_PIXELS:,} pixels",
        estimators.VarianceRatioSelector(KEPT_PIXELS),
        "`SelectKBest`",
        SelectKBest(k=KEPT_PIXELS),
        "between / within scatter",
        pixel_separation,
    )
    gamma = 1 / (2 * float(faces.var(axis=0, dtype=np.float64).sum()))
    yield (
        "Kernel PCA",
        estimators.KernelPCA(COMPONENTS, gamma=gamma),
        "`KernelPCA`",
        KernelPCA(COMPONENTS, kernel="rbf", gamma=gamma, eigen_solver="arpack", random_state=0),
        "variance captured",
        kernel_variance,
    )


if __name__ == "__main__":
    print(report())
