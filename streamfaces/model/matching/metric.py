"""How alike two faces are: the cosine after whitening, in the manner of probabilistic PCA.

The leading directions of the basis are shrunk to the level of the weakest, and what lies outside the basis
is kept as it is. Variance known to lie between people is partly spared. Where a starter says what is usual, hidden
parts of a face are left out, and those that tell people apart best count for more.
"""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamfaces.model.basis import Basis
from streamfaces.model.matching.calibration import ANY_METRIC, STARTER, EigenCalibration
from streamfaces.model.matching.covers import Covers
from streamfaces.model.matching.unusualness import (
    Signs,
    beyond,
    energy_map,
    from_covers,
    lengthening_by_pattern,
    unusualness,
    visibility,
    visibility_beside,
)
from streamfaces.subspace.pca import Eigenspace

WHITENED_SHARE = 0.75  # of the components; the rest is room for what the stream teaches
FACES_PER_DIRECTION = 4  # fewer cannot estimate a direction's variance
BETWEEN_SPARED = 0.7
PEOPLE_FOR_HALF_TRUST = 10  # in what a gallery says about how faces vary
# The spectrum outside the whitened directions falls away from their level, and is taken to lie this far below it.
RESIDUAL_LEVEL = 0.25
# Few faces span few directions, which makes unrelated ones seem more often alike than they are. So the estimate of
# the noise is halved for a new basis, and counts in full from this many faces on.
FACES_FOR_FULL_NOISE = 1000
LEADING_DIRECTIONS = 100  # along which a pattern shows better than noise does
PLAINLY_ODD = (0.15, 0.3)  # the unusualness from which a face may be, and from which it surely is
NETWORK_DIMENSIONS = 128  # that a network really uses, however many numbers it gives


@dataclass(frozen=True, eq=False)
class Embedded:
    """One face or many, under a metric."""

    vector: np.ndarray  # (..., width), of unit length
    unusualness: np.ndarray  # (...), from 0 to 1
    from_covers: np.ndarray  # (...), the part of that which a known cover explains

    @classmethod
    def without_covers(cls, vector: np.ndarray, unusualness: np.ndarray) -> Embedded:
        return cls(vector, unusualness, np.zeros_like(unusualness))

    @classmethod
    def stacked(cls, faces: Sequence[Embedded]) -> Embedded:
        parts = zip(*((face.vector, face.unusualness, face.from_covers) for face in faces), strict=True)
        return cls(*map(np.array, parts))

    def __getitem__(self, faces: int | slice | np.ndarray) -> Embedded:
        return Embedded(self.vector[faces], self.unusualness[faces], self.from_covers[faces])

    def likeness(self, others: Embedded) -> np.ndarray:
        """The cosine of each of these with each of the others, less what their unusualness may explain."""
        return beyond(self.vector @ others.vector.T, np.multiply.outer(self.unusualness, others.unusualness))

    def in_common_with(self, unusualness: np.ndarray, from_covers: np.ndarray) -> np.ndarray:
        """The cosine that each of these may have by chance with each enrolled person who is this unusual.

        A mask has nothing in common with the little that is odd about a bare face, so the two parts are compared apart.
        If both are plainly odd, one thing may have passed for a cover in only one of them, so the parts count as one.
        """
        as_one = self.unusualness[..., None] * unusualness
        if not (self.from_covers.any() or from_covers.any()):
            return as_one
        ours = np.sqrt(np.maximum(self.unusualness**2 - self.from_covers**2, 0))
        theirs = np.sqrt(np.maximum(unusualness**2 - from_covers**2, 0))
        apart = ours[..., None] * theirs + self.from_covers[..., None] * from_covers
        doubt = np.interp(np.minimum(self.unusualness[..., None], unusualness), PLAINLY_ODD, (0, 1))
        return apart + doubt * (as_one - apart)


@dataclass(frozen=True, eq=False)
class Usual:
    """What an ordinary face is like under a metric."""

    length: float  # squared, once whitened
    leading_length: float  # the part of that along the leading directions
    energy: np.ndarray  # (2, rows, columns): at each place of the face, before and after whitening
    importance: np.ndarray  # (rows, columns): how much each place counts; the squares have a mean of one
    covers: Covers | None = None


@dataclass(frozen=True, eq=False)
class Metric:
    mean: np.ndarray  # (d,)
    directions: np.ndarray  # (k, d), orthonormal
    gains: np.ndarray  # (k,), what each direction is multiplied by
    noise: float  # the deviation of the cosine between unrelated faces
    usual: Usual | None  # None for features without a starter, to which no face is unusual

    @classmethod
    def plain(cls, width: int) -> Metric:
        """The cosine of the rows as they are."""
        empty, noise = np.zeros((0, width), np.float32), min(width, NETWORK_DIMENSIONS) ** -0.5
        return cls(np.zeros(width, np.float32), empty, np.zeros(0, np.float32), noise, None)

    @property
    def calibration(self) -> EigenCalibration:
        return STARTER if self.usual and type(self) is Metric else ANY_METRIC

    def embed(self, rows: np.ndarray) -> np.ndarray:
        return self.describe(rows).vector

    def describe(self, rows: np.ndarray, unpainted: np.ndarray | None = None) -> Embedded:
        """`unpainted` goes with rows whose covers have been painted over. See model/describing.py."""
        if self.usual is None:
            vectors = unit(self.whitened(np.subtract(rows, self.mean, dtype=np.float32)))
            return Embedded.without_covers(vectors, np.zeros(rows.shape[:-1], np.float32))
        vectors, signs = self.inspect(rows, self.usual, unpainted)
        return Embedded(vectors, unusualness(signs), from_covers(signs))

    def inspect(self, rows: np.ndarray, usual: Usual, unpainted: np.ndarray | None) -> tuple[np.ndarray, Signs]:
        """The unit vectors of what is visible of these faces, and their signs of something unknown."""
        whole, leading, covered, shown = self._without_covers(rows, usual)
        if unpainted is not None:
            covered, shown = np.maximum(covered, 1 - unpainted.mean(axis=-1)), np.minimum(shown, unpainted)
        weights = shown * np.resize(usual.importance, shown.shape[-1])
        visible = whole * weights
        length = np.vecdot(visible, visible) / np.vecdot(weights, weights) * (shown.shape[-1] / usual.length)
        length *= lengthening_by_pattern(visible, usual.importance.size)
        trust = leading.shape[-1] / LEADING_DIRECTIONS  # along a few directions, any face may lie far out
        leading_length = trust * np.vecdot(leading, leading) / usual.leading_length + (1 - trust) * length
        return unit(visible), Signs(length, leading_length, covered)

    def visibility(self, rows: np.ndarray) -> np.ndarray:
        """For each feature, from 0 where something hides the face to 1 where nothing does."""
        if self.usual is None:
            return np.ones(rows.shape, np.float32)
        return self._without_covers(rows, self.usual)[-1]

    def _without_covers(self, rows: np.ndarray, usual: Usual) -> tuple[np.ndarray, ...]:
        """The whitened rows, their leading part, the share that known covers hide, and each feature's visibility.

        A known cover is taken out before whitening, which would spread it over the face. Anything else that hides a
        part stands out afterwards.
        """
        centred = np.subtract(rows, self.mean, dtype=np.float32)
        if usual.covers:
            added, worn = usual.covers.on(centred)
            if worn.any():
                uncovered = visibility_beside(added, usual.energy[0])
                whole, leading = self._whitened_and_leading((centred - added) * uncovered)
                otherwise_hidden = (1 - worn[..., None]) * (1 - visibility(whole, usual.energy[1]))
                return whole, leading, 1 - uncovered.mean(axis=-1), np.minimum(uncovered, 1 - otherwise_hidden)
        whole, leading = self._whitened_and_leading(centred)
        return whole, leading, np.zeros(whole.shape[:-1]), visibility(whole, usual.energy[1])

    def knowing_the_usual(self, faces: Eigenspace, importance: np.ndarray, covers: Covers | None = None) -> Metric:
        """`faces` describes many ordinary ones, and `importance` has the shape of the places among their features."""
        residual = (faces.total_variance - faces.variances.sum()) / len(faces.mean)
        whitened, along_leading = self._whitened_and_leading(faces.components)
        before, after = (
            np.einsum("k,kd,kd->d", faces.variances, axes, axes) + residual for axes in (faces.components, whitened)
        )
        energy = energy_map(np.array([before, after], np.float32), importance.shape).reshape(2, *importance.shape)
        length = float(after @ np.resize(importance, len(after)) ** 2)
        leading = float(faces.variances @ np.square(along_leading).sum(axis=1))
        return replace(self, usual=Usual(length, max(leading, 1e-20), energy, importance, covers))

    def whitened(self, centred: np.ndarray) -> np.ndarray:
        return self._whitened_and_leading(centred)[0]

    def _whitened_and_leading(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The whitened rows, and their coefficients along the leading directions."""
        coefficients = centred @ self.directions.T
        rows = (coefficients * (self.gains - 1)) @ self.directions
        rows += centred
        return rows, (coefficients * self.gains)[..., self._leading]

    @cached_property
    def _leading(self) -> np.ndarray:
        return np.argsort(self.gains, kind="stable")[:LEADING_DIRECTIONS]


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.sqrt(np.vecdot(rows, rows) + 1e-20)[..., None]


def fit_metric(basis: Basis, components: int, people: Sequence[np.ndarray] = ()) -> Metric:
    """The metric that whitens how one person's face varies, as far as the basis can tell that.

    Args:
        basis: What is known of faces.
        components: The size of the basis, without its spares.
        people: Each person's feature rows, for a basis that does not know how people differ.
    """
    space = basis.space
    estimable = max(int(space.weight) // FACES_PER_DIRECTION, 1)
    rank = min(space.rank, int(components * WHITENED_SHARE), estimable)
    variances = space.variances[:rank].astype(np.float64)
    floor = max(variances[-1] if rank else 0.0, 1e-6 * space.total_variance, 1e-12)  # the level that all are shrunk to

    levels, axes = np.linalg.eigh(_covariance_to_whiten(basis, variances, people))
    gains = np.sqrt(floor / np.maximum(levels, floor))

    whitened_variances = np.full(rank, floor) if basis.knows_people else gains**2 * (variances @ axes**2)
    residual = max(space.total_variance - variances.sum(), 0.0)
    noise = _noise(whitened_variances, residual, floor, space.weight)
    directions = axes.T.astype(np.float32) @ space.components[:rank].astype(np.float32, copy=False)
    # Half precision is what the model file keeps, so a saved model decides exactly as this one.
    directions[:] = directions.astype(np.float16)
    return Metric(space.mean.astype(np.float32), directions, gains.astype(np.float32), noise, None)


def _covariance_to_whiten(basis: Basis, variances: np.ndarray, people: Sequence[np.ndarray]) -> np.ndarray:
    """That of the leading coefficients, less what is known to tell people apart."""
    rank, covariance = len(variances), np.diag(variances)
    if basis.knows_people:
        known = min(rank, len(basis.between))
        covariance[:known, :known] -= BETWEEN_SPARED * basis.between[:known, :known]
    elif rank and people:
        deviations = np.concatenate([rows - rows.mean(axis=0) for rows in people]) @ basis.space.components[:rank].T
        within = deviations.T @ deviations / (len(deviations) - len(people))
        trust = len(people) / (len(people) + PEOPLE_FOR_HALF_TRUST)
        covariance += trust * (within - covariance)
    return covariance


def _noise(variances: np.ndarray, residual: float, floor: float, faces: float) -> float:
    """The deviation of the cosine of two independent Gaussian rows: the norm of their spectrum over its sum."""
    squares = variances @ variances + residual * floor * RESIDUAL_LEVEL
    noise = np.sqrt(squares) / max(variances.sum() + residual, 1e-12)
    return float(noise * (1 + min(faces / FACES_FOR_FULL_NOISE, 1)) / 2)
