"""scikit-learn's IncrementalPCA on our core."""

from copy import replace
from typing import Any, Self

import numpy as np
from sklearn import decomposition

from streamfaces.estimators.base import CheckedRows, checked_rows, map_rows, naming_bad_values
from streamfaces.subspace.batch import NARROW, blocks, carried_rank, is_small, pca_blocks, settled
from streamfaces.subspace.linalg import finite, peak_signs
from streamfaces.subspace.moments import centred_chunks
from streamfaces.subspace.pca import Eigenspace, update
from streamfaces.subspace.scatter import Scatter

DECOMPOSED = ("components_", "singular_values_", "explained_variance_", "explained_variance_ratio_", "noise_variance_")


class IncrementalPCA(decomposition.IncrementalPCA):
    """A faster `sklearn.decomposition.IncrementalPCA`, with its parameters, attributes and signs.

    `X` may also be a memory map or an h5py dataset, and is never changed. Spare components are carried
    between batches, so results are those of exact PCA for small or narrow data and close to them otherwise.
    `fit` chooses its own blocks of bounded size, whatever `batch_size` is.
    Where most components of wide rows are wanted, `partial_fit` only adds to their scatter matrix, and the
    attributes that need its decomposition are computed when one of them is next read.
    """

    _summary: Eigenspace | Scatter
    _scatters: np.ndarray  # of each column

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = checked_rows(self, X, reset=True)
        self.batch_size_ = self.batch_size or 5 * rows.shape[1]
        self._begin(min(self.batch_size_, rows.shape[0]), rows)
        if isinstance(self._summary, Scatter):
            self._add(self._summary, rows, quickly=True)
            if self._summary.dtype == np.float32 and not self._summary.suits_single():
                self._add(Scatter(rows.shape[1]), rows)
        else:
            self._update(self._summary, rows)
            self._summary = settled(self._summary, rows, self.n_components_)
        return self._publish()

    def partial_fit(self, X: Any, y: Any = None, check_input: bool = True) -> Self:
        """Learn from more rows. Unlike scikit-learn's, the first batch may be smaller than `n_components`."""
        first = not hasattr(self, "n_samples_seen_")
        rows = checked_rows(self, X, reset=first)
        if first:
            self._begin(rows.shape[0], rows, more_to_come=True)
        elif self.n_components not in (None, self.n_components_):
            raise ValueError(
                f"n_components has changed from {self.n_components_} to {self.n_components} between calls "
                "to partial_fit. Set it back, or start again with fit."
            )
        if isinstance(self._summary, Eigenspace):
            self._update(self._summary, rows)
            return self._publish()
        self._add(self._summary, rows)
        for name in DECOMPOSED:
            self.__dict__.pop(name, None)
        return self

    def __getattr__(self, name: str) -> Any:
        """Python calls this for attributes that are not set."""
        if name in DECOMPOSED and "n_samples_seen_" in vars(self):
            return vars(self._publish())[name]
        return object.__getattribute__(self, name)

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
        self._scatters = np.zeros(width)
        # A scatter matrix is as large as all the components, and decomposing it takes as long as for `width` rows.
        carried = carried_rank(rank, width)
        repays = count > width or (more_to_come and carried >= width)
        self._summary = Scatter(width) if repays and NARROW < width <= 2 * carried else Eigenspace.empty(width)
        for name in ("n_samples_seen_", *DECOMPOSED):
            self.__dict__.pop(name, None)

    def _add(self, scatter: Scatter, rows: CheckedRows, *, quickly: bool = False) -> None:
        stored = replace(rows, finite=False, converted=False)
        # All rows are checked first, since what was added cannot be taken back.
        with naming_bad_values(rows), np.errstate(invalid="ignore", over="ignore"):
            for block in blocks(stored):
                if block.dtype.kind == "f":
                    finite(np.square(np.abs([block.min(), block.max()]), dtype=np.float64).sum() * block.size)
        for block in blocks(stored, at_least=4 * rows.shape[1]):
            scatter.add(block, quickly=quickly)
        self._summary = scatter
        self._count(scatter.count, scatter.mean, scatter.diagonal)

    def _update(self, space: Eigenspace, rows: CheckedRows) -> None:
        rank, scatters = carried_rank(self.n_components_, rows.shape[1]), self._scatters
        for block in pca_blocks(replace(rows, finite=False, converted=False), rank):
            dtype = np.float32 if block.dtype == np.float32 else np.float64
            # The squares reveal what is not finite, which saves a pass over the rows to look for it.
            with naming_bad_values(rows), np.errstate(invalid="ignore", over="ignore"):
                few = block[:: len(block) // 64 + 1]
                origin = (space.mean if space.weight else few.mean(axis=0, dtype=np.float64)).astype(dtype)
                for chunk in centred_chunks(block, origin):
                    scatters = scatters + np.einsum("ij,ij->j", chunk, chunk)
                finite(scatters.sum())
            # The components' precision is that of the update, also for integers.
            space = replace(
                space, components=space.components.astype(np.result_type(space.components, dtype), copy=False)
            )
            space = update(space, block, rank, exact=is_small(rows))
            scatters = np.maximum(scatters - space.weight * np.square(space.mean - origin, dtype=np.float64), 0)
        self._summary = space
        self._count(round(space.weight), space.mean, scatters)

    def _count(self, count: int, mean: np.ndarray, scatters: np.ndarray) -> None:
        self._scatters = scatters
        self.n_samples_seen_, self.mean_, self.var_ = count, mean.astype(np.float64), scatters / count

    def _publish(self) -> Self:
        rank, count, width, summary = self.n_components_, self.n_samples_seen_, len(self.mean_), self._summary
        space = summary.eigenspace(rank) if isinstance(summary, Scatter) else summary.truncated(rank)
        components = _completed(space.components, rank)
        variances = np.pad(space.variances, (0, rank - space.rank))
        unbiased = count / max(count - 1, 1)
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
    others = others.astype(components.dtype)
    for _ in range(2):
        others = np.linalg.qr((others - (others @ components.T) @ components).T)[0].T
    return np.concatenate([components, others])
