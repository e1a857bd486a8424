"""Naming test faces from training faces. Both classifiers see the same cosines between a method's coordinates."""

from collections.abc import Callable

import numpy as np

from streamfaces.system.extras import require

SVM_PENALTY = 100.0
# The SVM holds all pairs of training faces, and has a machine for each pair of people.
SVM_MAX_FACES, SVM_MAX_PEOPLE = 8000, 500


def nearest_neighbour(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    return labels[(test @ train.T).argmax(axis=1)]


def linear_svm(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    if labels.min() == labels.max():
        return np.full(len(test), labels[0])
    machine = require("sklearn.svm", "sklearn").SVC(C=SVM_PENALTY, kernel="precomputed")
    return machine.fit(train @ train.T, labels).predict(test @ train.T)


CLASSIFIERS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]] = {
    "nn": nearest_neighbour,
    "svm": linear_svm,
}
