"""One learning step: a model and a batch of feature rows make a new model. It depends on nothing else."""

from copy import replace
from dataclasses import dataclass

import numpy as np

from streamfaces.model.basis import RecentRows
from streamfaces.model.model import Model
from streamfaces.model.starter import with_ica_refreshed
from streamfaces.model.teaching import harms_somebody
from streamfaces.subspace.pca import update, with_spares

RECENT_ROWS = 768  # that the independent components are refreshed from
# They are refreshed whenever this share of those rows is new.
ROWS_PER_NEW_ROW = 3


@dataclass(frozen=True, eq=False)
class TrainingBatch:
    rows: np.ndarray  # (n, d) float16
    weights: np.ndarray  # (n,) float32


def learn(model: Model, batch: TrainingBatch) -> Model:
    """Updates the principal components, refreshes the independent ones if due, and makes the metric anew.

    A step that would harm an enrolled person gives the model back unchanged.
    """
    settings, basis = model.settings, model.basis
    space = update(basis.space, batch.rows, with_spares(settings.components), weights=batch.weights)
    basis = basis.moved_to(space, len(batch.rows))
    if harms_somebody(model, basis):
        return model

    earlier = basis.recent or RecentRows(batch.rows[:0], 0)
    still_recent = earlier.rows[max(len(earlier.rows) + len(batch.rows) - RECENT_ROWS, 0) :]
    recent = RecentRows(np.concatenate([still_recent, batch.rows[-RECENT_ROWS:]]), earlier.new + len(batch.rows))
    if recent.new >= len(recent.rows) // ROWS_PER_NEW_ROW:
        basis = with_ica_refreshed(settings, basis, recent.rows)
        recent = replace(recent, new=0)
    return model.with_basis(replace(basis, recent=recent))
