"""The packaged starter, and how a basis that knows few people leans on it."""

from copy import replace
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from streamfaces.faces.starter import STARTER_WEIGHT, packaged_arrays
from streamfaces.model.basis import Basis
from streamfaces.model.basis_codec import decode_basis, encode_basis
from streamfaces.model.matching.covers import Covers
from streamfaces.model.matching.metric import Metric, fit_metric
from streamfaces.model.settings import Settings
from streamfaces.subspace.pca import Eigenspace, merge, with_spares
from streamfaces.system.arrays import Arrays, floats, halved_if_lossless

STILL_NOTICED = 0.97  # of the starter's covered examples


@dataclass(frozen=True, eq=False)
class Starter:
    """A basis that has seen many faces, bare and covered. `benchmarks/starter.py` makes it."""

    basis: Basis
    # The principal components of the bare faces alone, over those of the basis.
    bare_axes: np.ndarray
    bare_variances: np.ndarray
    bare_total_variance: float
    # Imagined faces, some of them covered, as coefficients of the basis's first components.
    examples: np.ndarray

    @cached_property
    def bare_faces(self) -> Eigenspace:
        """What any face is measured against, to tell whether it is covered or unusual."""
        space = self.basis.space
        components = self.bare_axes @ space.components
        return Eigenspace(space.mean, components, self.bare_variances, space.weight, self.bare_total_variance)

    def examples_among(self, space: Eigenspace) -> np.ndarray:
        """The examples as coefficients of another space's components."""
        return self.examples @ (self.basis.space.components[: self.examples.shape[1]] @ space.components.T)

    def arrays(self) -> Arrays:
        return {
            **encode_basis(self.basis),
            "bare_axes": halved_if_lossless(self.bare_axes),
            "bare_variances": self.bare_variances,
            "bare_total_variance": np.array([self.bare_total_variance]),
            "examples": halved_if_lossless(self.examples),
        }


@cache
def packaged_starter(name: str) -> Starter:
    arrays = packaged_arrays(name)
    axes, variances = floats(arrays, "bare_axes", -1, -1), floats(arrays, "bare_variances", -1)
    total_variance, examples = floats(arrays, "bare_total_variance", 1).item(), floats(arrays, "examples", -1, -1)
    return Starter(decode_basis(arrays), axes, variances, total_variance, examples)


@cache
def packaged_importance() -> np.ndarray:
    """How much each place of the Gabor features counts. The brows and the nose say more than the face's outline."""
    return packaged_arrays("places")["importance"]


@cache
def packaged_metric(name: str) -> Metric:
    basis = packaged_starter(name).basis
    return fit_metric(basis, len(basis.between))


def covers_for(name: str, basis: Basis, grid: tuple[int, int]) -> Covers | None:
    """The basis's own, as long as they notice what the starter's do.

    Many like faces can blur a cover's component in a refresh, and many bare ones drown it. The basis would go on
    whitening that cover, so it would not seem unusual either, and all who wear it would look alike.
    """
    starter, packaged = packaged_starter(name), _packaged_covers(name, grid)
    own = Covers.known_to(basis, starter.bare_faces, grid)
    if own is None or packaged is None:
        return own or packaged
    components = starter.basis.space.components[: starter.examples.shape[1]]
    covered = starter.examples[packaged.worn_by(starter.examples, components) == 1]
    return own if own.worn_by(covered, components).mean() >= STILL_NOTICED else packaged


@cache
def _packaged_covers(name: str, grid: tuple[int, int]) -> Covers | None:
    starter = packaged_starter(name)
    return Covers.known_to(starter.basis, starter.bare_faces, grid)


def with_ica_refreshed(settings: Settings, basis: Basis, rows: np.ndarray) -> Basis:
    """A basis that began as the starter goes over its examples again, or a day without masks would unlearn them."""
    starter, rehearsed = settings.features.kind.starter, None
    if starter and basis.knows_people:
        rehearsed = packaged_starter(starter).examples_among(basis.space.truncated(settings.ica))
    return basis.refreshed(rows, settings.ica, rehearsed)


def cut_to(settings: Settings, basis: Basis) -> Basis:
    """The basis with the numbers of components that the settings ask for."""
    cut = basis.limited(with_spares(settings.components), settings.ica)
    if len(cut.unmixing) or not cut.knows_people:
        return cut
    # Another number of independent components can be had from the starter's examples, without a face.
    no_rows = cut.space.components[:0]
    return replace(with_ica_refreshed(settings, cut, no_rows), ica_refreshes=cut.ica_refreshes)


def leaning_on(name: str, own: Basis) -> Basis:
    """The starter, and as much of a basis that was fitted from nothing as can be trusted.

    To a basis of a few people, all that they do not show looks like identity, and what sets them apart looks like
    noise. So it counts by the number of different faces that it is worth, and by less while that number is small.
    """
    starter = packaged_starter(name).basis
    if not own.space.rank:
        return starter
    worth = different_faces(own.space, packaged_metric(name))
    trusted = replace(own.space, weight=worth * min(worth / STARTER_WEIGHT, 1))
    return starter.moved_to(merge(starter.space, trusted, starter.space.rank), 0)


def different_faces(space: Eigenspace, metric: Metric) -> float:
    """How many unrelated faces would be as alike, under the metric, as the faces that `space` was made from.

    Among n of them, the mean squared cosine is that of chance plus 1/n. It follows from their covariance.
    """
    factor = np.sqrt(space.variances)[:, None] * space.components
    whitened = metric.whitened(factor)
    residual = max(space.total_variance - float(space.variances.sum()), 0)
    mean_square = float(np.square(whitened @ whitened.T).sum()) / (float(np.square(whitened).sum()) + residual) ** 2
    return min(1 / max(mean_square - metric.noise**2, 1e-9), space.weight)
