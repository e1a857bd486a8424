"""scikit-learn's IncrementalPCA on our core."""

from copy import replace
from typing import Any, Self

import numpy as np
from sklearn import decomposition
from sklearn.utils import assert_all_finite

from streamfaces.estimators.base import CheckedRows, checked_rows, map_rows
from streamfaces.subspace.batch import carried_rank, is_small, pca_blocks, settled
from streamfaces.subspace.linalg import peak_signs
from streamfaces.subspace.moments import centred_chunks
from streamfaces.subspace.pca import Eigenspace, update


class IncrementalPCA(decomposition.IncrementalPCA):
    """A faster `sklearn.decomposition.IncrementalPCA`, with its parameters, attributes and signs.

    `X` may also be a memory map or an h5py dataset, and is never changed. Spare components are carried
    between batches, so results are those of exact PCA for small or narrow data and close to them otherwise.
    `fit` chooses its own blocks of bounded size, whatever `batch_size` is.
    """

    _space: Eigenspace
    _scatters: np.ndarray

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True)
        self.batch_size_ = self.batch_size or 5 * rows.shape[1]
        self._begin(min(self.batch_size_, rows.shape[0]), rows)
        self._learn(rows)
        self._space = settled(self._space, rows, self.n_components_)
        return self._publish()

    def partial_fit(self, X: Any, y: Any = None, check_input: bool = True) -> Self:
        """Learn from more rows. Unlike scikit-learn's, the first batch may be smaller than `n_components`."""
        first = not hasattr(self, "components_")
        rows = checked_rows(self, X, reset=first)
        if first:
            self._begin(rows.shape[0], rows, more_to_come=True)
        elif self.n_components not in (None, self.n_components_):
            raise ValueError(
                f"n_components has changed from {self.n_components_} to {self.n_components} between calls "
                "to partial_fit. Set it back, or start again with fit."
            )
        self._learn(rows)
        return self._publish()

    def transform(self, X: Any) -> np.ndarray:
        return map_rows(self, X, self._project)

    def _project(self, block: np.ndarray) -> np.ndarray:
        coefficients = (block - self.mean_.astype(block.dtype)) @ self.components_.T
        if self.whiten:
            # A padded component has no variance to scale to one.
            coefficients /= np.sqrt(np.where(self.explained_variance_ > 0, self.explained_variance_, np.inf))
        return coefficients

    def _begin(self, first_batch: int, rows: CheckedRows, *, more_to_come: bool = False) -> None:
        count, width = rows.shape
        rank = self.n_components or min(first_batch, width)
        if rank > width or (rank > count and not more_to_come):
            raise ValueError(
                f"n_components={rank} invalid for n_samples={count} and n_features={width}: it can exceed neither."
            )
        self.n_components_ = rank
        self._space = Eigenspace.empty(width)
        self._scatters = np.zeros(width)

    def _learn(self, rows: CheckedRows) -> None:
        space, scatters = self._space, self._scatters
        rank = carried_rank(self.n_components_, rows.shape[1])
        # The squares reveal what is not finite, which saves a pass over the rows to look for it.
        for block in pca_blocks(replace(rows, finite=False), rank):
            with np.errstate(invalid="ignore", over="ignore"):
                origin = (space.mean if space.weight else block[:: len(block) // 64 + 1].mean(axis=0)).astype(
                    block.dtype
                )
                for chunk in centred_chunks(block, origin):
                    scatters = scatters + np.einsum("ij,ij->j", chunk, chunk)
            if not np.isfinite(scatters).all():
                assert_all_finite(block, input_name="X")
            space = update(space, block, rank, exact=is_small(rows))
            scatters = np.maximum(scatters - space.weight * np.square(space.mean - origin, dtype=np.float64), 0)
        self._space, self._scatters = space, scatters

    def _publish(self) -> Self:
        space = self._space.truncated(self.n_components_)
        rank, count, width = self.n_components_, round(space.weight), len(space.mean)
        components = _completed(space.components, rank)
        variances = np.pad(space.variances, (0, rank - space.rank))
        unbiased = count / max(count - 1, 1)
        self.n_samples_seen_ = count
        self.mean_ = space.mean.astype(np.float64)
        self.var_ = self._scatters / count
        self.components_ = components * peak_signs(components)[:, None]
        self.singular_values_ = np.sqrt(variances * count)
        self.explained_variance_ = variances * unbiased
        self.explained_variance_ratio_ = variances / (space.total_variance or 1.0)
        left_over = max(space.total_variance - float(variances.sum(dtype=np.float64)), 0.0)
        outside = min(count, width) - rank
        self.noise_variance_ = left_over * unbiased / outside if outside > 0 else 0.0
        return self


def _completed(components: np.ndarray, rank: int) -> np.ndarray:
    """`rank` orthonormal rows that begin with `components`, for data that spans fewer directions."""
    if len(components) == rank:
        return components
    others = np.random.default_rng(0).standard_normal((rank - len(components), components.shape[1]))
    for _ in range(2):
        others = np.linalg.qr((others - (others @ components.T) @ components).T)[0].T
    return np.concatenate([components, others.astype(components.dtype)])
