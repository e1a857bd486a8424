"""Probabilistic PCA (Tipping and Bishop 1999): an eigenspace read as a Gaussian with even noise around it."""

from dataclasses import dataclass

import numpy as np

from streamfaces.subspace.pca import Eigenspace


@dataclass(frozen=True, eq=False)
class Gaussian:
    mean: np.ndarray  # (d,)
    components: np.ndarray  # (k, d)
    variances: np.ndarray  # (k,), along the components, noise included
    noise: float  # the variance in every other direction

    def project(self, rows: np.ndarray) -> np.ndarray:
        """The expected latent variables, whose prior is a unit Gaussian."""
        return (rows - self.mean) @ self.components.T * (self._loadings() / self.variances)

    def reconstruct(self, latent: np.ndarray) -> np.ndarray:
        return (latent * self._loadings()) @ self.components + self.mean

    def log_likelihood(self, rows: np.ndarray) -> np.ndarray:
        rank, width = self.components.shape
        centred = rows - self.mean
        inside = centred @ self.components.T
        distances = np.vecdot(inside, inside / self.variances).astype(np.float64)
        if rank < width:
            centred -= inside @ self.components
            distances += np.vecdot(centred, centred) / np.float64(self.noise)
        volume = np.log(self.variances, dtype=np.float64).sum() + (width - rank) * np.log(self.noise)
        return -(distances + volume + width * np.log(2 * np.pi)) / 2

    def fill_in(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """The (n, d) rows with each `hidden` value replaced by its expectation, given the row's others."""
        hidden = np.broadcast_to(hidden, rows.shape)
        filled = np.where(hidden, self.mean, rows)
        loadings = self._loadings().astype(np.float64)[:, None] * self.components
        evidence = (filled - self.mean) @ loadings.T
        whole = loadings @ loadings.T + self.noise * np.eye(len(loadings))
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(hidden.any(axis=1)):
            alike.setdefault(hidden[row].tobytes(), []).append(int(row))
        for group in alike.values():
            gaps = np.flatnonzero(hidden[group[0]])
            lost = loadings[:, gaps]
            filled[np.ix_(np.array(group), gaps)] += np.linalg.solve(whole - lost @ lost.T, evidence[group].T).T @ lost
        return filled

    def _loadings(self) -> np.ndarray:
        return np.sqrt(self.variances - self.noise)


def gaussian(space: Eigenspace) -> Gaussian:
    """The most likely model of the rows that `space` summarises."""
    outside = len(space.mean) - space.rank
    left_over = space.total_variance - float(space.variances.sum(dtype=np.float64))
    # Rows that the components explain wholly would otherwise have an infinite likelihood.
    floor = float(np.finfo(space.variances.dtype).eps) * (space.total_variance or 1.0)
    noise = max(left_over, floor) / max(outside, 1)
    return Gaussian(space.mean, space.components, np.maximum(space.variances, noise), noise)
