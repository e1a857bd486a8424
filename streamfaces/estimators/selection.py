"""Feature selection by the class-variance ratio."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from streamfaces.estimators.base import COUNT, checked_labels, checked_rows
from streamfaces.subspace.classes import ClassStatistics, class_statistics, select_features


class VarianceRatioSelector(SelectorMixin, BaseEstimator):
    """Keeps the `k` features whose class means differ most, measured against the spread within classes.

    `k=None` keeps the better half. `scores_` holds every feature's ratio: reshape it to draw the map.
    """

    _parameter_constraints: ClassVar[dict] = {"k": [COUNT, None]}
    statistics_: ClassStatistics

    def __init__(self, k: int | None = None) -> None:
        self.k = k

    def fit(self, X: Any, y: Any) -> Self:
        return self._learn(X, y, first=True)

    def partial_fit(self, X: Any, y: Any) -> Self:
        return self._learn(X, y, first=not hasattr(self, "statistics_"))

    def _learn(self, X: Any, y: Any, *, first: bool) -> Self:
        rows = checked_rows(self, X, reset=first)
        statistics = class_statistics(rows, checked_labels(self, y, rows))
        self.statistics_ = statistics if first else self.statistics_ + statistics
        self.model_ = select_features(self.statistics_, self.k or (rows.shape[1] + 1) // 2)
        self.scores_ = self.model_.ratios
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(len(self.scores_)), self.model_.kept)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
