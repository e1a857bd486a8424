"""What faces may teach a basis that tells people apart. `watch`, `fit` and enrolment all follow this.

Whitening shrinks whatever the basis has seen often. So faces that may show one person share the weight of a single
face, however many there are, and an enrolled face never teaches. A step that would still wear away what sets an
enrolled person apart is left out.
"""

import numpy as np

from streamfaces.faces.starter import STARTER_WEIGHT
from streamfaces.model.basis import Basis
from streamfaces.model.matching.metric import Embedded, Metric, fit_metric
from streamfaces.model.model import Model
from streamfaces.model.projection import rows_of
from streamfaces.model.settings import Settings
from streamfaces.model.starter import packaged_metric
from streamfaces.model.training import TRAINING_PEOPLE

# Unrelated faces seldom reach this likeness. Photos of one person from different years often do.
MAYBE_ONE_PERSON = 0.15
# Of what sets an enrolled person apart under the packaged starter, learning must leave this share.
LEAST_DISTINCTNESS = 0.85
NEGLIGIBLE_LOSS = 0.005


def weights_of(faces: Embedded) -> np.ndarray:
    """For a sample of faces that is known whole. Each shares one face's weight with those that are like it."""
    return 1 / np.maximum((faces.likeness(faces) > MAYBE_ONE_PERSON).sum(axis=1), 1)


def weight_of_next(likeness: np.ndarray) -> float:
    """For a stream, given a face's likeness to the earlier ones. The sum comes to about that of `weights_of`."""
    return 1 / (1 + np.count_nonzero(likeness > MAYBE_ONE_PERSON)) ** 2


def learns_from_enrolment(settings: Settings, basis: Basis) -> bool:
    """With no starter, a basis that has seen few faces has nothing else to learn from, as in textbook eigenfaces."""
    kind = settings.features.kind
    return kind.needs_basis and not kind.starter and basis.space.weight < STARTER_WEIGHT


def harms_somebody(model: Model, learned: Basis) -> bool:
    """Whether `learned`, in place of the model's basis, would make an enrolled person harder to tell from others."""
    starter = model.features.starter
    if not (starter and learned.knows_people and model.gallery):
        return False
    people = [rows_of(model.settings.features, person.samples) for person in model.gallery.people[:TRAINING_PEOPLE]]
    means, reference = np.array([rows.mean(axis=0) for rows in people]), packaged_metric(starter)
    # What is unusual about a person's pictures is their camera's and not their own, and may well be learned away.
    ordinary = 1 - model.matcher.unusualness[:TRAINING_PEOPLE] ** 2
    least = LEAST_DISTINCTNESS * ordinary * _distinctness(means, reference)
    after = _distinctness(means, fit_metric(learned, model.settings.components))
    if (after >= least).all():
        return False
    before = _distinctness(means, fit_metric(model.basis, model.settings.components))
    return bool((after < np.minimum(least, (1 - NEGLIGIBLE_LOSS) * before)).any())


def _distinctness(rows: np.ndarray, metric: Metric) -> np.ndarray:
    """How far each row lies from the average face, once whitened."""
    return np.square(metric.whitened(rows - metric.mean)).sum(axis=1)
