"""Putting the result of a fit into a model that others may have changed meanwhile."""

from copy import replace
from dataclasses import dataclass

import numpy as np

from streamfaces.errors import StorageError
from streamfaces.fitting.partial_fit import PartialFit
from streamfaces.model.basis import Basis, Origin
from streamfaces.model.edits import within_sample_limit
from streamfaces.model.gallery import Person
from streamfaces.model.manifest import FitManifest
from streamfaces.model.model import Model
from streamfaces.model.starter import with_ica_refreshed
from streamfaces.model.teaching import harms_somebody, weights_of
from streamfaces.subspace.pca import Eigenspace, merge, update, with_spares
from streamfaces.system.log import log
from streamfaces.system.progress import Stage

AMPLE_SAMPLE = 2000  # faces, for ICA
LARGEST_LOOK = 0.005  # the share of a basis that faces of perhaps one person may make up
WEIGHT_SHARES = (1, 1 / 4, 1 / 16)  # that are tried in turn, until nobody is harmed


@dataclass(frozen=True, eq=False)
class FitResult:
    start: Model  # as the fit found it, with the framing that it chose
    learned: PartialFit
    sample: np.ndarray  # of its feature rows
    anew: bool  # it replaces the basis instead of continuing it
    manifest: FitManifest
    people: list[Person]


def with_fit(model: Model, result: FitResult, stage: Stage) -> Model:
    """`model` is the latest one, which may have gained people or learned from a stream since the fit began."""
    start = result.start if model.blank else model
    settings = start.settings
    if (settings.features, settings.framing) != (result.start.settings.features, result.start.settings.framing):
        raise StorageError(
            "The model was given other features or another framing while the fit ran. "
            "Move it aside, restore the earlier file if there was one, and resume."
        )
    basis = _continued(start, result)
    basis = replace(basis, origin=Origin.FIT, manifest=result.manifest, generation=model.basis.generation + 1)
    gallery = within_sample_limit(model, model.gallery.with_samples(result.people))
    with stage(len(gallery), "people", 0) as progress:
        return Model.build(settings, basis, gallery, progress, earlier=[model])


def _continued(model: Model, result: FitResult) -> Basis:
    basis, settings, space, sample = model.basis, model.settings, result.learned.space, result.sample
    if not space:
        return basis
    if result.anew:
        basis = replace(Basis.empty(len(space.mean)), ica_refreshes=basis.ica_refreshes)
    # A few new faces would give worse independent components than those that are carried along.
    due = not len(basis.unmixing) or len(sample) >= min(basis.space.weight / 4, AMPLE_SAMPLE)
    rank, faces = with_spares(settings.components), result.learned.counts.faces
    if basis.knows_people:
        basis = _safely_taught(model, _by_different_people(model, space, sample), faces)
    else:
        basis = basis.moved_to(merge(basis.space, space, rank), faces)
    basis = with_ica_refreshed(settings, basis, sample) if due else basis
    if settings.ica and not len(basis.unmixing):
        log.warning("ICA did not settle, so the model uses PCA alone. More faces or a smaller --ica may help.")
    return basis


def _by_different_people(model: Model, space: Eigenspace, sample: np.ndarray) -> Eigenspace:
    """`space` itself if nobody is in it too often. Otherwise that of its sample, in which each person counts once."""
    rows = sample[:AMPLE_SAMPLE].astype(np.float32)
    weights = weights_of(model.matcher.metric.describe(rows))
    largest_look = (1 / weights.min() - 1) * space.weight / len(rows)
    if largest_look <= LARGEST_LOOK * (space.weight + model.basis.space.weight):
        return space
    return update(Eigenspace.empty(len(space.mean)), rows, space.rank, weights=weights)


def _safely_taught(model: Model, space: Eigenspace, faces: int) -> Basis:
    basis, rank = model.basis, with_spares(model.settings.components)
    for share in WEIGHT_SHARES:
        taught = basis.moved_to(merge(basis.space, replace(space, weight=share * space.weight), rank), faces)
        if not harms_somebody(model, taught):
            return taught
    log.warning("These faces would make enrolled people harder to recognise, so the basis keeps its components.")
    return basis.moved_to(basis.space, faces)
