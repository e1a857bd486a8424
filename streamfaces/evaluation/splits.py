"""Dividing faces into those that are fitted and those that are tested. Duplicates always stay on one side."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Fold:
    """Numbers of faces. Only people with a training face are tested."""

    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Protocol:
    title: str
    folds: list[Fold]
    coarse: list[Fold]  # those that are run for every number of components: `folds` itself, or fewer if they are many
    enrolment: Fold  # for the trials of real models, which want many test faces


COARSE_FOLDS = 5
MANY_FOLDS = 10


def k_fold(labels: np.ndarray, groups: np.ndarray, count: int, seed: int = 0) -> Protocol:
    return _cross_validation(f"{count}-fold", _stratified_folds(labels, groups, count, seed), labels, groups, seed)


def leave_one_out(labels: np.ndarray, groups: np.ndarray, seed: int = 0) -> Protocol:
    return _cross_validation("leave-one-out", _folds(labels, groups), labels, groups, seed)


def first_of_each(labels: np.ndarray, groups: np.ndarray, count: int) -> Protocol:
    """Trains on each person's first `count` different pictures."""
    firsts, chosen = np.unique(groups), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        chosen[firsts[labels[firsts] == label][:count]] = True
    return fixed(f"the first {count} of each person against the others", labels, groups, chosen)


def fixed(title: str, labels: np.ndarray, groups: np.ndarray, training: np.ndarray) -> Protocol:
    """`training` marks the faces to fit. Their duplicates join them."""
    fold = _fold(labels, ~np.isin(groups, groups[training]))
    folds = [fold] if len(fold.test) else []
    return Protocol(title, folds, folds, fold)


def _cross_validation(title: str, folds: list[Fold], labels: np.ndarray, groups: np.ndarray, seed: int) -> Protocol:
    coarse = folds if len(folds) <= MANY_FOLDS else _stratified_folds(labels, groups, COARSE_FOLDS, seed)
    return Protocol(title, folds, coarse, _fold(labels, _fold_ids(labels, groups, 2, seed) == 1))


def _stratified_folds(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> list[Fold]:
    return _folds(labels, _fold_ids(labels, groups, count, seed))


def _fold_ids(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deals each person's shuffled pictures out in turn, so that every fold holds everybody alike."""
    firsts = np.random.default_rng(seed).permutation(np.unique(groups))
    firsts = firsts[np.argsort(labels[firsts], kind="stable")]
    fold_ids = np.empty(len(labels), np.intp)
    fold_ids[firsts] = np.arange(len(firsts)) % count
    return fold_ids[groups]


def _folds(labels: np.ndarray, fold_ids: np.ndarray) -> list[Fold]:
    folds = (_fold(labels, fold_ids == fold) for fold in np.unique(fold_ids))
    return [fold for fold in folds if len(fold.test)]


def _fold(labels: np.ndarray, held_out: np.ndarray) -> Fold:
    known = np.isin(labels, labels[~held_out])
    return Fold(np.flatnonzero(~held_out).astype(np.int32), np.flatnonzero(held_out & known))
