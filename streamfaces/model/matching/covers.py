"""Finding a mask or dark glasses by the independent components.

Faces vary in many small ways at once, and a cover in one large way at one place. So where a basis has seen covers,
ICA gives each kind a component of its own, which is near zero for every bare face. A face that lies far out along
such a component wears that cover, and the component's pattern says what the cover has added, and where.
"""

from dataclasses import dataclass

import numpy as np

from streamfaces.model.basis import Basis
from streamfaces.subspace.pca import Eigenspace

# A component stands for a cover if the basis has seen this many times the variance along it that bare faces have.
LEAST_EXCESS = 2.0
# A room's light can have that too, but it changes the whole face. A cover's pattern lies within this share of it.
LARGEST_EXTENT = 0.45
# In deviations of bare faces: from where a face may wear the cover, and where it surely does.
WORN = (3.0, 4.0)


@dataclass(frozen=True, eq=False)
class Covers:
    filters: np.ndarray  # (n, d), from a centred row to each cover's strength, in deviations of bare faces
    patterns: np.ndarray  # (n, d), what a strength of one adds to a row

    @classmethod
    def known_to(cls, basis: Basis, bare_faces: Eigenspace, grid: tuple[int, int]) -> Covers | None:
        """Those of the basis's independent components that stand for covers, if any do."""
        if not len(basis.unmixing):
            return None
        space = basis.space.truncated(basis.unmixing.shape[1])
        filters, patterns = basis.unmixing @ space.components, basis.independent_components()
        bare = np.square(filters @ bare_faces.components.T) @ bare_faces.variances
        seen = basis.unmixing**2 @ space.variances
        is_cover = (seen > LEAST_EXCESS * bare) & (_extents(patterns, grid) < LARGEST_EXTENT)
        if not is_cover.any():
            return None
        deviations = np.sqrt(bare[is_cover, None], dtype=np.float32)
        return cls(filters[is_cover] / deviations, patterns[is_cover] * deviations)

    def on(self, centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What covers have added to each of the (..., d) rows, and from 0 to 1 how surely it has any."""
        strengths = centred @ self.filters.T
        worn = _worn(strengths)
        return (strengths * worn) @ self.patterns, worn.max(axis=-1)

    def worn_by(self, coefficients: np.ndarray, components: np.ndarray) -> np.ndarray:
        """How surely each face has a cover, for faces that are given by their coefficients."""
        return _worn(coefficients @ (components @ self.filters.T)).max(axis=-1)


def _worn(strengths: np.ndarray) -> np.ndarray:
    return ((np.abs(strengths) - WORN[0]) / (WORN[1] - WORN[0])).clip(0, 1)


def _extents(patterns: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """For a pattern that is even in one part of the face and absent elsewhere, that part's share of the places."""
    energy = np.square(patterns).reshape(len(patterns), -1, grid[0] * grid[1]).sum(axis=1)
    return energy.mean(axis=1) ** 2 / (np.square(energy).mean(axis=1) + 1e-20)
