"""Every subspace method as a small step before or after the one PCA, for models and for `evaluate` alike."""

from collections.abc import Callable
from copy import replace
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.model.basis import Basis
from streamfaces.model.matching.metric import FACES_PER_DIRECTION, WHITENED_SHARE, Metric, fit_metric
from streamfaces.model.matching.variants import SelectedMetric, Steps, SubspaceMetric, blended, through
from streamfaces.subspace.bartlett import independent_coefficients, independent_images, ordered_by_class
from streamfaces.subspace.batch import Projection, fit_pca
from streamfaces.subspace.classes import class_statistics, select_features
from streamfaces.subspace.kernel import fit_kernel_pca
from streamfaces.subspace.linalg import principal_axes
from streamfaces.subspace.pca import Eigenspace
from streamfaces.subspace.robust import fit_robust_pca

MOST_INDEPENDENT = 64  # FastICA's time grows with the square, and its accuracy no longer does
INDEPENDENT_KEPT = 0.75
FEATURES_KEPT = 0.5
LANDMARKS = 512
LEAST_FACES = 6


@dataclass(frozen=True, eq=False)
class Training:
    """What a method is fitted from."""

    basis: Basis
    components: int
    rows: np.ndarray  # (n, d) features
    labels: np.ndarray  # (n,) a number for each row's person

    @property
    def space(self) -> Eigenspace:
        return self.basis.space.truncated(self.components)

    @property
    def counts(self) -> list[int]:
        return np.unique(self.labels, return_counts=True)[1].tolist()


@dataclass(frozen=True)
class Requirement:
    faces: int  # how many more, at the least
    what: str


def _nothing(counts: list[int]) -> Requirement | None:
    return None


def _faces(counts: list[int]) -> Requirement | None:
    missing = LEAST_FACES - sum(counts)
    return Requirement(missing, f"{LEAST_FACES} enrolled samples") if missing > 0 else None


def _classes(counts: list[int]) -> Requirement | None:
    missing = sum(max(2 - count, 0) for count in sorted([*counts, 0, 0])[-2:])
    return Requirement(missing, "two people with two samples each") if missing else None


@dataclass(frozen=True)
class Method:
    """`fit` gives a whole metric, or else the steps to the method's own coordinates."""

    fit: Callable[[Training], Metric | Steps]
    requirement: Callable[[list[int]], Requirement | None] = _nothing  # given each person's number of samples
    frozen: bool = False  # fitted offline, and left alone by `watch`
    slow: bool = False
    learns_variation: bool = False  # of faces from the enrolled samples, where the basis does not know it
    finds_covers: bool = False  # by the independent components

    @property
    def uses_gallery(self) -> bool:
        return self.requirement is not _nothing

    def metric(self, training: Training) -> Metric:
        """What a model decides with. Until the method can be fitted, that is `ppca`."""
        if self.requirement(training.counts) or not training.space.rank:
            return _ppca(training)
        fitted = self.fit(training)
        return fitted if isinstance(fitted, Metric) else blended(_ppca(training), fitted, training.space)

    def metric_without_basis(self, training: Training) -> Metric:
        """For features that need no basis, such as a network's: the method works from the enrolled faces' own PCA."""
        plain = Metric.plain(training.rows.shape[1])
        if not self.uses_gallery or self.requirement(training.counts):
            return plain
        if not (space := fit_pca(training.rows, training.components)).rank:
            return plain
        fitted = self.fit(replace(training, basis=replace(Basis.empty(len(space.mean)), space=space)))
        if isinstance(fitted, SelectedMetric):
            return SelectedMetric(**vars(Metric.plain(len(fitted.kept))), kept=fitted.kept)
        return fitted if isinstance(fitted, Metric) else blended(plain, fitted, space)

    def describer(self, training: Training) -> tuple[Callable[[np.ndarray], np.ndarray], bool]:
        """The method alone, from rows to coordinates, and whether the first few of those stand on their own."""
        fitted = self.fit(training)
        return (fitted.embed, False) if isinstance(fitted, Metric) else (partial(through, fitted), True)


def _ppca(training: Training) -> Metric:
    return fit_metric(training.basis, training.components)


def _ica(training: Training) -> Metric:
    basis = training.basis
    people = (training.rows[training.labels == label] for label in np.unique(training.labels))
    varied = [] if basis.knows_people else [rows for rows in people if len(rows) > 1]
    return fit_metric(basis, training.components, varied)


def _pca(training: Training) -> Metric:
    whitened, space = _ppca(training), training.space
    rank = len(whitened.gains)
    weak = space.components[rank:].astype(np.float16).astype(np.float32)
    gains = np.concatenate([whitened.gains, np.ones(len(weak), np.float32)])
    levels = np.minimum(space.variances, space.variances[max(rank - 1, 0)]).astype(np.float64)
    # Without the residual, which sets strangers apart, all cosines grow.
    noise = float(np.linalg.norm(levels) / levels.sum()) / training.basis.variance_explained(space.rank)
    return SubspaceMetric(whitened.mean, np.concatenate([whitened.directions, weak]), gains, noise, None)


def _eigenfaces(training: Training) -> Steps:
    return (training.space,)


def _ica1(training: Training) -> Steps:
    return _most_discriminative(independent_images(training.space.truncated(MOST_INDEPENDENT))[0], training)


def _ica2(training: Training) -> Steps:
    space = training.space.truncated(min(MOST_INDEPENDENT, len(training.rows) // 2))
    return _most_discriminative(independent_coefficients(space, training.rows)[0], training)


def _most_discriminative(projection: Projection, training: Training) -> Steps:
    if _classes(training.counts):
        return (projection,)
    ordered = ordered_by_class(projection, training.rows, training.labels)[0]
    return (ordered.selected(slice(max(round(INDEPENDENT_KEPT * len(ordered.filters)), 1))),)


def _select(training: Training) -> Metric:
    whole, width = training.basis.space, training.rows.shape[1]
    statistics = class_statistics(training.rows, training.labels)
    kept = np.sort(select_features(statistics, round(FEATURES_KEPT * width)).kept)
    # The basis already holds the covariance of the kept features, and need not see the faces again.
    factor = np.sqrt(whole.variances)[:, None] * whole.components[:, kept]
    variances, axes, _ = principal_axes(factor, whole.rank)
    total = whole.total_variance * float(variances.sum() / whole.variances.sum())
    space = Eigenspace(whole.mean[kept], axes, variances.astype(np.float32), whole.weight, total)
    metric = fit_metric(replace(Basis.empty(len(kept)), space=space), training.components)
    return SelectedMetric(**vars(metric), kept=kept)


def _lda(training: Training) -> Steps:
    from streamfaces.subspace.graph import fit_lda

    return (fit_lda(_embedded_from(training), training.rows, training.labels),)


def _lpp(training: Training) -> Steps:
    from streamfaces.subspace.graph import lpp

    space = _embedded_from(training)
    return (lpp(space, space.project(training.rows), len(training.counts) - 1, labels=training.labels),)


def _embedded_from(training: Training) -> Eigenspace:
    from streamfaces.subspace.graph import pca_rank

    return training.space.truncated(pca_rank(len(training.rows), len(training.counts)))


def _kpca(training: Training) -> Steps:
    fitted = fit_kernel_pca(training.space.project(training.rows), training.components, landmarks=LANDMARKS)
    return training.space, fitted, _whitening(fitted.space.truncated(training.components))


def _rpca(training: Training) -> Steps:
    fitted = fit_robust_pca(training.rows, training.components)[0]
    return fitted, _whitening(fitted.space)


def _whitening(space: Eigenspace) -> Projection:
    """Levels the leading coefficients in `space`, as `pca` does."""
    levelled = max(min(int(space.rank * WHITENED_SHARE), int(space.weight) // FACES_PER_DIRECTION), 1)
    gains = np.sqrt(np.minimum(space.variances[:levelled][-1:] / space.variances, 1))
    return Projection(np.zeros(space.rank, np.float32), np.diag(gains), np.diag(1 / gains))


METHODS = {
    "ica": Method(_ica, learns_variation=True, finds_covers=True),
    "ppca": Method(_ppca),
    "pca": Method(_pca),
    "eigenfaces": Method(_eigenfaces),
    "ica1": Method(_ica1, _faces, frozen=True, slow=True),
    "ica2": Method(_ica2, _faces, slow=True),
    "select": Method(_select, _classes),
    "lda": Method(_lda, _classes),
    "lpp": Method(_lpp, _classes, frozen=True),
    "kpca": Method(_kpca, _faces, frozen=True),
    "rpca": Method(_rpca, _faces, frozen=True, slow=True),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise StreamfacesError(f"{name!r} is no method. Choose from {', '.join(METHODS)}.")
    return METHODS[name]
