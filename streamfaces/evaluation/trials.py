"""One fold's work: fit the basis and every method on its training faces, and name the others."""

import time
from collections.abc import Callable, Sequence
from copy import replace
from dataclasses import dataclass, field

import numpy as np

from streamfaces.evaluation.classifiers import CLASSIFIERS, nearest_neighbour
from streamfaces.evaluation.faces import Described
from streamfaces.evaluation.splits import Fold
from streamfaces.model.basis import Basis
from streamfaces.model.matching.methods import METHODS, Method, Training
from streamfaces.model.matching.metric import unit
from streamfaces.subspace.batch import fit_pca

COMPONENT_COUNTS = (2, 5, 10, 20, 40, 80, 160, 320)


@dataclass(eq=False)
class Answers:
    """What one method said about a fold's test faces. Times are the thread's processor seconds."""

    width: int  # of the method's coordinates
    fit_seconds: float  # with the basis
    predictions: dict[str, np.ndarray] = field(default_factory=dict)  # by classifier
    naming_seconds: dict[str, float] = field(default_factory=dict)  # to project all faces, train and predict
    right_by_components: dict[int, int] = field(default_factory=dict)


def closed_trial(
    kind: Described, labels: np.ndarray, fold: Fold, methods: Sequence[str], classifiers: Sequence[str], sweep: bool
) -> dict[str, Answers | str]:
    """For each method its answers, or what it needs and the fold lacks."""
    start = time.thread_time()
    training, test = _training(kind, labels, fold.train), kind.rows[fold.test]
    basis_seconds = time.thread_time() - start
    outcomes: dict[str, Answers | str] = {}
    for name in methods:
        if lack := _lack(METHODS[name], training):
            outcomes[name] = lack
            continue
        start = time.thread_time()
        describe, nested = METHODS[name].describer(training)
        fitted = time.thread_time()
        known, asked = describe(training.rows), describe(test)
        projecting = time.thread_time() - fitted
        outcomes[name] = answers = Answers(known.shape[1], basis_seconds + fitted - start)
        for classifier in classifiers:
            start = time.thread_time()
            answers.predictions[classifier] = CLASSIFIERS[classifier](unit(known), training.labels, unit(asked))
            answers.naming_seconds[classifier] = projecting + time.thread_time() - start
        most = known.shape[1] if nested else training.space.rank
        for count in [*(count for count in COMPONENT_COUNTS if count < most), most] if sweep else ():
            if nested or count == most:
                cut = slice(count if nested else None)
                fewer_known, fewer_asked = known[:, cut], asked[:, cut]
            else:
                describe = _with_fewer(METHODS[name], training, count)
                fewer_known, fewer_asked = describe(training.rows), describe(test)
            named = nearest_neighbour(unit(fewer_known), training.labels, unit(fewer_asked))
            answers.right_by_components[count] = int((named == labels[fold.test]).sum())
    return outcomes


def _training(kind: Described, labels: np.ndarray, faces: np.ndarray) -> Training:
    """From nothing, since a starter basis may have seen the test faces."""
    rows, settings = kind.rows[faces], kind.settings
    basis = replace(Basis.empty(rows.shape[1]), space=fit_pca(rows, settings.components))
    return Training(basis, settings.components, rows, labels[faces])


def _lack(method: Method, training: Training) -> str | None:
    need = method.requirement(training.counts)
    return need.what if need else None if training.space.rank else "two different training faces"


def _with_fewer(method: Method, training: Training, count: int) -> Callable[[np.ndarray], np.ndarray]:
    basis = training.basis.limited(
        count, training.basis.unmixing.shape[1] if count >= len(training.basis.unmixing) else 0
    )
    return method.describer(replace(training, basis=basis, components=count))[0]
