"""From feature rows to the coefficients of a model's basis."""

from dataclasses import dataclass

import numpy as np

from streamfaces.errors import StorageError
from streamfaces.model.model import Model


@dataclass(frozen=True, eq=False)
class Projection:
    mean: np.ndarray  # (d,)
    columns: np.ndarray  # (d, k)

    @classmethod
    def of(cls, model: Model, ica: bool) -> Projection:
        """To the principal components, or to the independent ones."""
        basis = model.basis
        axes = basis.space.components[: basis.unmixing.shape[1] if ica else model.settings.components]
        return cls(basis.space.mean, np.ascontiguousarray((basis.unmixing @ axes if ica else axes).T, np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        centred = rows.astype(np.float32)
        centred -= self.mean
        return centred @ self.columns


def check_can_project(model: Model, name: object, ica: bool) -> None:
    if not model.basis.space.rank:
        raise StorageError(f"{name} has no basis yet. Run `streamfaces fit` first.")
    if ica and not len(model.basis.unmixing):
        raise StorageError(f"{name} has no independent components. Do without them, or fit a model with --ica N.")
