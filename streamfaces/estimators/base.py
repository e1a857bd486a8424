"""What the estimators share: checking input block by block, and transforming it with a fitted result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state, column_or_1d, get_tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted, validate_data

from streamfaces.errors import StreamfacesError
from streamfaces.subspace.batch import Projection, Rows, slices

FLOATS = [np.float64, np.float32]
COUNT = Interval(Integral, 1, None, closed="left")


@dataclass(frozen=True)
class CheckedRows:
    """Converts and checks rows as they are read, so that a table on disk is never loaded whole."""

    table: Any
    finite: bool = True
    converted: bool = True  # to floats, which can take eight times the memory

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape

    def __getitem__(self, index: Any) -> np.ndarray:
        block = self.table[index]
        block = block.toarray() if issparse(block) else block
        return check_array(
            block, dtype=FLOATS if self.converted else None, ensure_all_finite=self.finite, input_name="X"
        )


def checked_rows(estimator: BaseEstimator, X: Any, *, reset: bool, at_least: int = 1) -> CheckedRows:
    """Validates `X` as scikit-learn does, and with `reset` the estimator's parameters too."""
    if reset:
        estimator._validate_params()
    numeric = isinstance(getattr(X, "dtype", None), np.dtype) and X.dtype.kind in "biuf"
    options = {"reset": reset, "dtype": FLOATS, "ensure_min_samples": at_least}
    if numeric and len(X.shape) == 2 and not issparse(X) and not hasattr(X, "columns"):
        validate_data(estimator, X[:at_least], **options)
        return CheckedRows(X)
    sparse = "csr" if get_tags(estimator).input_tags.sparse else False
    return CheckedRows(validate_data(estimator, X, accept_sparse=sparse, **options))


@contextmanager
def naming_bad_values(rows: CheckedRows) -> Iterator[None]:
    """Where the maths fails on rows that nobody has checked, raises scikit-learn's error for what is wrong in them."""
    try:
        yield
    except StreamfacesError:
        for part in slices(rows):
            rows[part]
        raise


def checked_labels(estimator: BaseEstimator, y: Any, rows: Rows) -> np.ndarray:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    if len(labels) != rows.shape[0]:
        raise ValueError(f"X has {rows.shape[0]} rows but y has {len(labels)} labels. Give one for each row.")
    return labels


def seed_of(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def map_rows(estimator: BaseEstimator, X: Any, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The results of `function` for each block of `X`, joined, in the precision of `X`."""
    check_is_fitted(estimator)
    rows = checked_rows(estimator, X, reset=False)
    first = rows[:1]
    results = np.empty((rows.shape[0], *function(first).shape[1:]), first.dtype)
    for part in slices(rows):
        results[part] = function(rows[part])
    return results


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Transforms with `model_`, the fitted result from `streamfaces.subspace`."""

    model_: Any
    n_components_: int

    def transform(self, X: Any) -> np.ndarray:
        return map_rows(self, X, lambda block: self.model_.project(block))

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class LinearTransformer(Transformer):
    def inverse_transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.reconstruct(check_array(X, dtype=FLOATS))

    def _adopt(self, projection: Projection) -> None:
        self.model_ = projection
        self.mean_, self.components_, self.mixing_ = projection.mean, projection.filters, projection.images.T
        self.n_components_ = len(projection.filters)
