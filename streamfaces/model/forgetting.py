"""Whether a basis holds a person, so that forgetting them must make it anew.

A basis of many people holds statistics, from which nobody can be rebuilt. One of a few is little more than their
pictures. Taking one person's directions out of it would leave a hole of just their shape.
"""

from copy import replace

import numpy as np

from streamfaces.model.basis import Basis, Origin
from streamfaces.model.gallery import Person
from streamfaces.model.matching.metric import FACES_PER_DIRECTION
from streamfaces.model.model import Model
from streamfaces.model.projection import rows_of
from streamfaces.model.starter import cut_to, different_faces, packaged_metric, packaged_starter
from streamfaces.model.teaching import learns_from_enrolment
from streamfaces.subspace.pca import Eigenspace

MANY_PEOPLE = 1000  # different faces
LARGE_FIT = 10_000  # faces; more work than this is never thrown away unasked
# The share of a person's mean Gabor features that a basis rebuilds only if it has seen them.
HELD_BY_OWN_BASIS, HELD_BY_STARTER = 0.7, 0.88
JPEG_LOSS = 0.02  # the share of a stored sample's features by which it differs from the face that was fitted


def holds(model: Model, person: Person) -> bool:
    basis, features = model.basis, model.settings.features
    space, starter = basis.space, features.kind.starter
    if basis.origin is Origin.PACKAGE or not space.rank or space.weight > LARGE_FIT:
        return False
    if starter:
        mean = rows_of(features, person.samples).mean(axis=0)
        held = _rebuilt_share(space, mean) >= (HELD_BY_STARTER if basis.knows_people else HELD_BY_OWN_BASIS)
        return bool(held) and different_faces(space, packaged_metric(starter)) < MANY_PEOPLE
    if learns_from_enrolment(model.settings, basis) and basis.origin is Origin.NOTHING:
        return True
    if space.weight > FACES_PER_DIRECTION * model.settings.components:
        return False
    best = _rebuilt_share(space, rows_of(features, person.samples)).max()
    return bool(best >= basis.variance_explained(space.rank) - JPEG_LOSS)


def made_anew(model: Model) -> Basis:
    """The packaged starter if the model's features have one, and otherwise nothing."""
    settings, old = model.settings, model.basis
    starter = settings.features.kind.starter
    basis = packaged_starter(starter).basis if starter else Basis.empty(len(old.space.mean))
    return replace(cut_to(settings, basis), generation=old.generation + 1)


def _rebuilt_share(space: Eigenspace, rows: np.ndarray) -> np.ndarray:
    return np.square(space.project(rows)).sum(axis=-1) / (np.square(rows - space.mean).sum(axis=-1) + 1e-20)
