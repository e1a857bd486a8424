"""What a model has learned about faces in general, as opposed to who is enrolled."""

from copy import replace
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from streamfaces.model.manifest import FitManifest
from streamfaces.subspace.ica import fit_ica
from streamfaces.subspace.pca import Eigenspace

ROWS_PER_COMPONENT = 24  # that a refresh of the independent components wants
BLOCK = 128  # rows that are projected at a time, since that takes a copy of them


class Origin(StrEnum):
    """What a basis began as. The values are stored in model files."""

    NOTHING = "nothing"  # it knows only the faces that were enrolled or watched
    PACKAGE = "package"  # the starter that comes with streamfaces
    STARTER = "starter"  # another model's basis
    FIT = "fit"  # `fit` has made or continued it


@dataclass(frozen=True, eq=False)
class RecentRows:
    """The latest rows that streams have taught, for the next refresh of the independent components."""

    rows: np.ndarray  # (n, d) float16
    new: int  # how many have come since the last refresh


@dataclass(frozen=True, eq=False)
class Basis:
    space: Eigenspace  # with spare components
    # (k, k), over the first k components: the part of their covariance known to lie between people.
    between: np.ndarray
    # (n, m), over the first m components: coefficients to independent components.
    unmixing: np.ndarray
    origin: Origin = Origin.NOTHING
    faces_seen: int = 0
    ica_refreshes: int = 0
    generation: int = 0  # raised whenever the basis is made anew, which outranks anything learned by watching
    manifest: FitManifest | None = None
    recent: RecentRows | None = None  # only while a stream is open, and never in a model file

    @classmethod
    def empty(cls, width: int) -> Basis:
        nothing = np.zeros((0, 0), np.float32)
        return cls(Eigenspace.empty(width), nothing, nothing)

    @property
    def knows_people(self) -> bool:
        """Whether it knows which of its variance lies between people, as the packaged starter does."""
        return bool(len(self.between))

    def limited(self, rank: int, independent: int) -> Basis:
        unmixing = self.unmixing if self.unmixing.shape[1] == independent else self.unmixing[:0, :0]
        return replace(self, space=self.space.truncated(rank), between=self.between[:rank, :rank], unmixing=unmixing)

    def moved_to(self, space: Eigenspace, faces: int) -> Basis:
        """This basis once `faces` more have led to `space`, with all statistics in the new coordinates."""
        known, mixed = len(self.between), self.unmixing.shape[1]
        turn = space.components[: max(known, mixed)] @ self.space.components[: max(known, mixed)].T
        kept = min(self.space.weight / space.weight, 1.0) if space.weight else 1.0
        return replace(
            self,
            space=space,
            between=(turn[:known, :known] @ self.between @ turn[:known, :known].T * kept).astype(np.float32),
            unmixing=(self.unmixing @ turn[:mixed, :mixed].T).astype(np.float32),
            faces_seen=self.faces_seen + faces,
        )

    def refreshed(self, rows: np.ndarray, count: int, rehearsed: np.ndarray | None = None) -> Basis:
        """With `count` independent components of these feature rows, or unchanged if they do not settle.

        `rehearsed` are further faces to learn from, given by their coefficients.
        """
        count = min(count, self.space.rank)
        start = self.unmixing if self.unmixing.shape == (count, count) else None
        if not count:
            return self
        leading = self.space.truncated(count)
        blocks = [leading.project(rows[first : first + BLOCK]) for first in range(0, len(rows), BLOCK)]
        if rehearsed is not None:
            blocks.append(rehearsed[:, :count])
        coefficients = np.concatenate(blocks or [np.zeros((0, count), np.float32)])
        if len(coefficients) < (2 * count if start is None else count):
            return self
        if start is not None and (missing := ROWS_PER_COMPONENT * count - len(coefficients)) > 0:
            # A few faces must not throw out what many have taught, so draws from the present components fill up.
            sources = np.random.default_rng(self.faces_seen).laplace(0, 0.5**0.5, (missing, count))
            coefficients = np.concatenate([coefficients, sources @ np.linalg.pinv(start).T], dtype=np.float32)
        fit = fit_ica(coefficients, count, start=start, seed=self.faces_seen)
        if not fit.converged:
            return self
        return replace(self, unmixing=fit.unmixing.astype(np.float32), ica_refreshes=self.ica_refreshes + 1)

    def independent_components(self) -> np.ndarray:
        """(n, d): the direction among feature rows that each independent component stands for."""
        return np.linalg.pinv(self.unmixing).T @ self.space.components[: self.unmixing.shape[1]]

    def variance_explained(self, components: int) -> float:
        return float(self.space.variances[:components].sum()) / max(self.space.total_variance, 1e-30)
