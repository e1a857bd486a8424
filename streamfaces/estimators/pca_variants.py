"""PCA's descendants: probabilistic, robust and kernel PCA."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_array
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from streamfaces.estimators.base import COUNT, FLOATS, Transformer, checked_rows, map_rows, seed_of
from streamfaces.subspace.batch import blocks, carried_rank, fit_pca
from streamfaces.subspace.kernel import KERNELS, LANDMARKS, Kernel, KernelSpace, fit_kernel_pca, stream_kernel
from streamfaces.subspace.pca import Eigenspace, update
from streamfaces.subspace.probabilistic import gaussian
from streamfaces.subspace.robust import fit_robust_pca


class ProbabilisticPCA(Transformer):
    """PCA as a Gaussian model, fitted by maximum likelihood. `transform` gives the expected latent values.

    Args:
        n_components: The number of latent values.
    """

    _parameter_constraints: ClassVar[dict] = {"n_components": [COUNT]}
    _space: Eigenspace

    def __init__(self, n_components: int = 50) -> None:
        self.n_components = n_components

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True)
        return self._adopt(fit_pca(rows, carried_rank(self.n_components, rows.shape[1])))

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        if not hasattr(self, "model_"):
            return self.fit(X)
        space = self._space
        for block in blocks(checked_rows(self, X, reset=False)):
            space = update(space, block, carried_rank(self.n_components, block.shape[1]))
        return self._adopt(space)

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.reconstruct(check_array(X, dtype=FLOATS))

    def score_samples(self, X: Any) -> np.ndarray:
        """The log-likelihood of each row."""
        return map_rows(self, X, lambda block: self.model_.log_likelihood(block))

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean(dtype=np.float64))

    def fill_in(self, X: Any, hidden: Any = False) -> np.ndarray:
        """`X` with each NaN, and each value where `hidden` is true, replaced by its expectation."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=FLOATS, ensure_all_finite="allow-nan")
        return self.model_.fill_in(rows, np.isnan(rows) | np.asarray(hidden, bool))

    def _adopt(self, space: Eigenspace) -> Self:
        self._space = space
        # One direction at least is left outside, to measure the noise in.
        self.model_ = model = gaussian(space.truncated(min(self.n_components, max(space.rank - 1, 1))))
        self.mean_, self.components_ = model.mean, model.components
        self.explained_variance_, self.noise_variance_ = model.variances, model.noise
        self.n_components_ = len(model.components)
        return self


class RobustPCA(Transformer):
    """PCA that fills in occluded values and down-weights outlying rows (`weights_`, from 0 to 1).

    Args:
        n_components: The most components to keep.
        random_state: Chooses the sample from which damage is first judged.
    """

    _parameter_constraints: ClassVar[dict] = {"n_components": [COUNT], "random_state": ["random_state"]}

    def __init__(self, n_components: int = 50, *, random_state: Any = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True, at_least=2)
        self.model_, self.weights_ = fit_robust_pca(rows, self.n_components, seed=seed_of(self.random_state))
        space = self.model_.space
        self.mean_, self.components_, self.explained_variance_ = space.mean, space.components, space.variances
        self.n_components_ = space.rank
        return self

    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.space.reconstruct(check_array(X, dtype=FLOATS))

    def trust(self, X: Any) -> np.ndarray:
        """For each value of `X`, from 0 where it looks occluded to 1 where it fits."""
        return map_rows(self, X, lambda block: self.model_.repair(block)[1])


class KernelPCA(Transformer):
    """Kernel PCA through at most `n_landmarks` rows, in memory that does not grow with the data.

    It is exact up to that many rows. `fit` draws the landmarks at random; `partial_fit` takes the first rows.
    `gamma=None` is one over the mean squared distance between rows.

    Args:
        n_components: The most components to keep.
        kernel: "rbf", "poly", "cosine" or "linear".
        gamma: The scale of the first two.
        degree: Of the polynomial.
        coef0: Its constant term.
        n_landmarks: How many rows to describe the others by.
        random_state: Chooses the landmarks.
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_components": [COUNT],
        "kernel": [StrOptions(set(KERNELS))],
        "gamma": [Interval(Real, 0, None, closed="neither"), None],
        "degree": [COUNT],
        "coef0": [Interval(Real, 0, None, closed="left")],
        "n_landmarks": [COUNT],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_components: int = 50,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int = LANDMARKS,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True)
        seed = seed_of(self.random_state)
        return self._adopt(
            fit_kernel_pca(rows, self.n_components, self._kernel(), landmarks=self.n_landmarks, seed=seed)
        )

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        model = getattr(self, "model_", None)
        rows = checked_rows(self, X, reset=model is None)
        return self._adopt(stream_kernel(model, rows, self.n_components, self._kernel(), self.n_landmarks))

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, self.gamma, self.degree, self.coef0)

    def _adopt(self, model: KernelSpace) -> Self:
        space = model.space.truncated(model.rank)
        self.model_, self.gamma_, self.n_components_ = model, model.kernel.gamma, space.rank
        self.eigenvalues_ = space.variances * space.weight
        return self
