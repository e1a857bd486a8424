"""The one way from settings, a basis and enrolled faces to a metric."""

from collections.abc import Callable, Sequence

import numpy as np

from streamfaces.model.basis import Basis
from streamfaces.model.matching.methods import Method, Training, method_named
from streamfaces.model.matching.metric import Metric
from streamfaces.model.settings import Settings
from streamfaces.model.starter import covers_for, cut_to, leaning_on, packaged_importance, packaged_starter
from streamfaces.subspace.linalg import in_row_order

TRAINING_PEOPLE = 128
TRAINING_ROWS = 1024  # the most that a method is fitted from


def metric_for(
    settings: Settings,
    basis: Basis,
    counts: Sequence[int],
    rows_of: Callable[[int, int], np.ndarray],
) -> Metric:
    """`counts` is each person's number of samples, and `rows_of(person, n)` gives the features of their first n."""
    features, method = settings.features.load(), method_named(settings.method)
    starter = features.starter
    if starter and not basis.knows_people:
        basis = cut_to(settings, leaning_on(starter, basis))
    people = [rows_of(person, count) for person, count in training_counts(method, basis, counts).items()]
    rows = np.concatenate([np.zeros((0, features.width), np.float32), *people])
    labels = np.repeat(np.arange(len(people)), [len(own) for own in people]).astype(np.intp)
    training = Training(basis, settings.components, rows, labels)
    if not features.needs_basis and basis.space.weight < features.least_faces:
        metric = method.metric_without_basis(training)
    else:
        metric = method.metric(training)
    if starter:
        covers = covers_for(starter, basis, features.grid) if method.finds_covers and settings.ica else None
        metric = metric.knowing_the_usual(packaged_starter(starter).bare_faces, packaged_importance(), covers)
    return in_row_order(metric)


def training_counts(method: Method, basis: Basis, counts: Sequence[int]) -> dict[int, int]:
    """How many samples of which people a method is fitted from.

    The first people who have several come first, so that enrolling into a large gallery refits nothing.
    """
    if method.uses_gallery:
        people = sorted(range(len(counts)), key=lambda person: counts[person] < 2)[:TRAINING_PEOPLE]
        return {person: min(counts[person], TRAINING_ROWS // len(people)) for person in people}
    if method.learns_variation and not basis.knows_people:
        return dict([(person, count) for person, count in enumerate(counts) if count > 1][:TRAINING_PEOPLE])
    return {}
