"""Graph embeddings after PCA: Fisherfaces, Laplacianfaces and a graph of your own."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from streamfaces.estimators.base import COUNT, LinearTransformer, checked_labels, checked_rows
from streamfaces.subspace.batch import coefficients, fit_pca
from streamfaces.subspace.graph import embed, fit_lda, lpp, neighbour_graph, pca_rank


class LDA(LinearTransformer):
    """Fisherfaces: PCA to `pca_components`, then the directions that best separate the classes.

    The rows are streamed, and only class statistics are kept. There is at most one component fewer than
    classes, each of unit variance within the classes.

    Args:
        n_components: The most directions to keep; by default all.
        pca_components: By default chosen from the numbers of rows and classes.
    """

    _parameter_constraints: ClassVar[dict] = {"n_components": [COUNT, None], "pca_components": [COUNT, None]}

    def __init__(self, n_components: int | None = None, *, pca_components: int | None = None) -> None:
        self.n_components = n_components
        self.pca_components = pca_components

    def fit(self, X: Any, y: Any) -> Self:
        rows = checked_rows(self, X, reset=True, at_least=2)
        labels = checked_labels(self, y, rows)
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("LDA needs at least two classes, but y holds only one class.")
        space = fit_pca(rows, self.pca_components or pca_rank(len(labels), len(self.classes_)))
        self._adopt(fit_lda(space, rows, labels, self.n_components))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class LPP(LinearTransformer):
    """Laplacianfaces: PCA to `pca_components`, then the directions that keep neighbours closest.

    Given labels, only rows of one class are neighbours, unless `supervised` is off.

    Args:
        n_components: The most directions to keep.
        n_neighbors: How many nearest rows each is joined to.
        pca_components: By default chosen from the numbers of rows and classes.
        supervised: Whether labels restrict the neighbours.
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_components": [COUNT],
        "n_neighbors": [COUNT],
        "pca_components": [COUNT, None],
        "supervised": ["boolean"],
    }

    def __init__(
        self,
        n_components: int = 30,
        *,
        n_neighbors: int = 5,
        pca_components: int | None = None,
        supervised: bool = True,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.pca_components = pca_components
        self.supervised = supervised

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True, at_least=2)
        labels = checked_labels(self, y, rows) if self.supervised and y is not None else None
        classes = 1 if labels is None else len(np.unique(labels))
        space = fit_pca(rows, self.pca_components or max(pca_rank(rows.shape[0], classes), self.n_components))
        table = coefficients(space, rows)
        self._adopt(lpp(space, table, self.n_components, neighbours=self.n_neighbors, labels=labels))
        return self


class GraphEmbedding(LinearTransformer):
    """PCA to `pca_components`, then the directions that keep close the rows that `graph` joins.

    `graph` and `penalty` (rows to move apart) are dense or sparse (N, N) weights, or functions that make
    them from the PCA coefficients and `y`; only functions suit cross-validation. The default joins each row
    and its five nearest, and holds the variance fixed.
    """

    _parameter_constraints: ClassVar[dict] = {
        "n_components": [COUNT],
        "graph": [callable, "array-like", "sparse matrix", None],
        "penalty": [callable, "array-like", "sparse matrix", None],
        "pca_components": [COUNT, None],
    }

    def __init__(
        self,
        n_components: int = 30,
        *,
        graph: Any = None,
        penalty: Any = None,
        pca_components: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.graph = graph
        self.penalty = penalty
        self.pca_components = pca_components

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True, at_least=2)
        space = fit_pca(rows, self.pca_components or max(pca_rank(rows.shape[0]), self.n_components))
        table = coefficients(space, rows)
        graph, penalty = (given(table, y) if callable(given) else given for given in (self.graph, self.penalty))
        graph = neighbour_graph(table, 5) if graph is None else graph
        self._adopt(embed(space, table, graph, self.n_components, penalty))
        return self
