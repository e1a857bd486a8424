"""FastICA in mini-batches, and Bartlett's two architectures for faces."""

import warnings
from copy import replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, Options, StrOptions

from streamfaces.estimators.base import (
    COUNT,
    LinearTransformer,
    checked_labels,
    checked_rows,
    naming_bad_values,
    seed_of,
)
from streamfaces.subspace.bartlett import independent_coefficients, independent_images, ordered_by_class
from streamfaces.subspace.batch import NARROW, Projection, Rows, coefficients, fit_pca, slices
from streamfaces.subspace.ica import Nonlinearity, fit_ica, logcosh
from streamfaces.subspace.reservoir import Reservoir


class MiniBatchFastICA(LinearTransformer):
    """`sklearn.decomposition.FastICA` on growing batches, with `partial_fit`.

    `partial_fit` keeps a uniform sample of `reservoir_size` rows and refits on it from the last result, so
    components keep their places. `algorithm` and `whiten_solver` are accepted so that existing calls work;
    all components are always found together. There are no more components than the data's rank.
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_components": [COUNT, None],
        "algorithm": [StrOptions({"parallel", "deflation"})],
        "whiten": [StrOptions({"unit-variance", "arbitrary-variance"}), Options(bool, {False})],
        "fun": [StrOptions({"logcosh", "exp", "cube"}), callable],
        "fun_args": [dict, None],
        "max_iter": [COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
        "w_init": ["array-like", None],
        "whiten_solver": [StrOptions({"svd", "eigh"})],
        "random_state": ["random_state"],
        "reservoir_size": [COUNT],
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: Any = "logcosh",
        fun_args: dict | None = None,
        max_iter: int = 500,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
        reservoir_size: int = 20_000,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state
        self.reservoir_size = reservoir_size

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True, at_least=2)
        self._begin()
        # Solving reveals values that are not finite, which saves a pass over the rows to look for them.
        unchecked: Rows = replace(rows, finite=False)
        if rows.shape[1] <= NARROW:  # solving holds such a table whole anyway
            unchecked = unchecked[:]
        self._remember(unchecked)
        with naming_bad_values(rows):
            return self._solve(unchecked, None)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        first = not hasattr(self, "components_")
        rows = checked_rows(self, X, reset=first)
        if first:
            self._begin()
        self._remember(rows)
        return self._solve(self._reservoir.sample(), None if first else self.components_)

    def _begin(self) -> None:
        self._reservoir = Reservoir(self.reservoir_size, seed_of(self.random_state))
        self.n_samples_seen_ = 0

    def _remember(self, rows: Rows) -> None:
        for part in [slice(0, len(rows))] if isinstance(rows, np.ndarray) else slices(rows):
            self._reservoir.add(rows[part], self.n_samples_seen_ + part.start)
        self.n_samples_seen_ += rows.shape[0]

    def _solve(self, rows: Rows, start: np.ndarray | None) -> Self:
        count, width = rows.shape
        rank = (self.n_components if self.whiten else None) or width
        space = fit_pca(rows, rank) if width > NARROW else None
        table = coefficients(space, rows) if space else rows[:]
        if start is None and self.w_init is not None:
            start = self._first_unmixing(table, rank)
        elif start is not None and space:
            start = start @ space.components.T
        fit = fit_ica(
            table,
            rank,
            start=start,
            seed=self._reservoir.seed,
            tolerance=self.tol,
            max_iterations=self.max_iter,
            nonlinearity=_nonlinearity(self.fun, self.fun_args or {}),
        )
        if len(fit.unmixing):
            _warn_unless(fit.converged, "Raise max_iter or tol, or ask for fewer components.")
        # Any whitening that the unmixing is a rotation of can be read off its singular values.
        left, lengths, axes = np.linalg.svd(fit.unmixing, full_matrices=False)
        axes, mean = (axes @ space.components, space.mean) if space else (axes, fit.mean)
        self.whitening_ = (lengths[:, None] * axes)[::-1] / count**0.5
        if self.whiten == "arbitrary-variance":
            lengths = lengths / count**0.5
        mean = mean if self.whiten else np.zeros_like(mean)
        self._adopt(Projection(mean, (left * lengths) @ axes, (left / lengths) @ axes))
        self.n_iter_ = fit.iterations
        return self

    def _first_unmixing(self, table: np.ndarray, rank: int) -> np.ndarray:
        """`w_init` acts on whitened rows, as in scikit-learn."""
        rotation = np.asarray(self.w_init, np.float64)
        if rotation.shape != (rank, rank):
            raise ValueError(f"w_init has invalid shape {rotation.shape}: it should be {(rank, rank)}.")
        if not self.whiten and table.shape[1] == rank:
            return rotation
        space = fit_pca(table, rank)
        return rotation[:, : space.rank] @ (space.components / np.sqrt(space.variances)[:, None])


class BartlettICA(LinearTransformer):
    """ICA of faces after PCA. Architecture 1 finds independent basis images, 2 independent coefficients.

    Given labels, the components are ordered by their class-variance ratio (`ratios_`), and `n_selected`
    keeps the best. The basis images are the columns of `mixing_`.

    Args:
        n_components: The size of the PCA, and the number of independent components.
        architecture: 1 or 2.
        n_selected: How many to keep; by default all.
        random_state: Makes the random start repeatable.
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_components": [COUNT],
        "architecture": [Options(int, {1, 2})],
        "n_selected": [COUNT, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_components: int = 50,
        *,
        architecture: int = 2,
        n_selected: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.architecture = architecture
        self.n_selected = n_selected
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True, at_least=2)
        labels = None if y is None and self.n_selected is None else checked_labels(self, y, rows)
        space, seed = fit_pca(rows, self.n_components), seed_of(self.random_state)
        if self.architecture == 1:
            projection, converged = independent_images(space, seed=seed)
        else:
            projection, converged = independent_coefficients(space, rows, seed=seed)
        _warn_unless(converged or space.rank < 2, "Ask for fewer components.")
        self.ratios_ = None
        if labels is not None:
            projection, ratios = ordered_by_class(projection, rows, labels)
            self.ratios_ = ratios[: self.n_selected]
        self._adopt(projection.selected(slice(self.n_selected)))
        return self


def _warn_unless(converged: bool, advice: str) -> None:
    if not converged:
        warnings.warn(f"ICA did not converge. {advice}", ConvergenceWarning, stacklevel=3)


def _nonlinearity(fun: Any, arguments: dict) -> Nonlinearity:
    if callable(fun):
        return lambda sources: fun(sources.copy(), **arguments)  # scikit-learn lets it work in place
    if fun == "logcosh":
        return partial(_steep_logcosh, arguments["alpha"]) if "alpha" in arguments else logcosh
    return _exp if fun == "exp" else _cube


def _steep_logcosh(alpha: float, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bent, slopes = logcosh(alpha * sources)
    return bent, alpha * slopes


def _exp(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    bell = np.exp(-np.square(sources) / 2)
    bent = sources * bell
    return bent, (bell.sum(axis=1) - np.vecdot(sources, bent)) / sources.shape[1]


def _cube(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = np.square(sources)
    return squares * sources, 3 * squares.mean(axis=1)
