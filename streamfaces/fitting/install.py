"""Putting the result of a fit into a model that others may have changed meanwhile."""

from dataclasses import dataclass, replace

import numpy as np

from streamfaces.basis import Basis
from streamfaces.errors import StorageError
from streamfaces.fitting.labels import with_labelled
from streamfaces.fitting.ledger import Ledger
from streamfaces.fitting.stages import Stage
from streamfaces.fitting.summary import Summary
from streamfaces.gallery import Person
from streamfaces.keeper import Keeper
from streamfaces.model import Model, Settings
from streamfaces.sources.base import log
from streamfaces.subspace.pca import merge, with_spares

AMPLE_SAMPLE = 2000  # faces, for ICA


@dataclass(frozen=True, eq=False)
class Fitted:
    settings: Settings
    learned: Summary
    sample: np.ndarray  # of its feature rows
    anew: bool  # it replaces the basis instead of continuing it
    ledger: Ledger
    people: list[Person]


def install(keeper: Keeper, fitted: Fitted, stage: Stage) -> None:
    """The file is locked only for saving, since projecting a large gallery takes a while."""
    keeper.refresh()
    _check_same_rows(keeper, fitted.settings)
    before = keeper.model
    settings = fitted.settings if before.blank else before.settings
    basis, gallery = _continued(before.basis, settings, fitted), with_labelled(before.gallery, fitted.people)
    with stage(len(gallery), "people", 0) as progress:
        model = Model.build(settings, basis, gallery, progress)
    with keeper.transaction():
        _check_same_rows(keeper, settings)
        basis = replace(basis, inputs=fitted.ledger.stored(), lineage=keeper.model.basis.lineage + 1)
        keeper.adopt(before, replace(model, basis=basis))


def _continued(basis: Basis, settings: Settings, fitted: Fitted) -> Basis:
    space, sample = fitted.learned.space, fitted.sample
    if not space:
        return basis
    if fitted.anew:
        basis = replace(Basis.empty(len(space.mean)), ica_refreshes=basis.ica_refreshes)
    # A few new faces would give worse independent components than those that are carried along.
    due = not len(basis.unmixing) or len(sample) >= min(basis.space.weight / 4, AMPLE_SAMPLE)
    basis = basis.moved_to(merge(basis.space, space, with_spares(settings.components)), fitted.learned.tally.faces)
    basis = basis.refreshed(sample, settings.ica) if due else basis
    if settings.ica and not len(basis.unmixing):
        log.warning("ICA did not settle, so the model uses PCA alone. More faces or a smaller --ica may help.")
    return basis


def _check_same_rows(keeper: Keeper, settings: Settings) -> None:
    assert keeper.file
    stored = keeper.file.model
    if stored is None or stored.blank:
        return
    if (stored.settings.features, stored.settings.framing) != (settings.features, settings.framing):
        raise StorageError(
            f"{keeper.file.path} was given other features or another framing while the fit ran. "
            "Move it aside, restore the earlier file if there was one, and resume."
        )
