"""Comparing the methods under two classifiers, and summing the answers up as plain data."""

import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from streamfaces.errors import StreamfacesError
from streamfaces.evaluation.faces import Described, LabelledFaces
from streamfaces.evaluation.splits import Fold, Protocol
from streamfaces.evaluation.trials import Answers, closed_trial
from streamfaces.system.pool import on_threads
from streamfaces.system.process_settings import single_threaded
from streamfaces.system.progress import Progress

type Record = dict[str, Any]  # as it goes into the JSON file

MOST_THREADS = 8
VALUES_IN_FLIGHT = 2**27  # of the feature tables that the threads copy from
DEVIATIONS = 1.96  # for 95% intervals


def trial_count(faces: LabelledFaces, protocol: Protocol) -> int:
    coarse = 0 if protocol.coarse is protocol.folds else len(protocol.coarse)
    return len(faces.features) * (len(protocol.folds) + coarse)


def thread_count() -> int:
    return min(os.process_cpu_count() or 1, MOST_THREADS)


def compare(
    faces: LabelledFaces,
    protocol: Protocol,
    methods: Sequence[str],
    classifiers: Sequence[str],
    progress: Progress = lambda done: None,
) -> Record:
    if not protocol.folds:
        raise StreamfacesError(
            f"{faces.source}: the split ({protocol.title}) leaves no face to test. "
            "Train on fewer, or add pictures that are no duplicates."
        )
    start, results, skipped = time.perf_counter(), list[Record](), list[Record]()
    for features, kind in faces.features.items():
        closed, swept = _trials(faces, kind, protocol, methods, classifiers, progress)
        for method in methods:
            name = {"features": features, "method": method}
            answers = [outcomes[method] for outcomes in closed]
            if lacks := [answer for answer in answers if isinstance(answer, str)]:
                skipped.append(name | {"needs": lacks[0]})
                continue
            by_components = _by_components(protocol.coarse, [outcomes[method] for outcomes in swept])
            closed_set = _closed(faces, protocol.folds, answers, classifiers)
            results.append(name | closed_set | {"accuracy_by_components": by_components})
    if not results:
        raise StreamfacesError(
            f"{faces.source}: {skipped[0]['method']} needs {skipped[0]['needs']} in every fold. "
            "Add pictures, train on more, or choose another method."
        )
    return {
        "source": faces.source,
        "faces": len(faces.labels),
        "people": len(faces.names),
        "protocol": protocol.title,
        "folds": len(protocol.folds),
        "tested": sum(len(fold.test) for fold in protocol.folds),
        "duplicates": [[faces.origins[faces.groups[face]], faces.origins[face]] for face in faces.repeats],
        "passed_over": list(faces.passed_over),
        "seconds": time.perf_counter() - start,
        "results": results,
        "skipped": skipped,
    }


def _trials(
    faces: LabelledFaces,
    kind: Described,
    protocol: Protocol,
    methods: Sequence[str],
    classifiers: Sequence[str],
    progress: Progress,
) -> tuple[list[Any], list[Any]]:
    """The outcomes of the folds, and of the folds that sweep the number of components."""
    labels, sweep_with_folds = faces.labels, protocol.coarse is protocol.folds
    closed = [
        partial(closed_trial, kind, labels, fold, methods, classifiers, sweep_with_folds) for fold in protocol.folds
    ]
    sweeps = [
        partial(closed_trial, kind, labels, fold, methods, (), True) for fold in protocol.coarse if not sweep_with_folds
    ]
    tasks: list[Callable[[], Any]] = [*closed, *sweeps]
    threads = max(min(thread_count(), VALUES_IN_FLIGHT // kind.rows.size), 1)
    outcomes = []
    with single_threaded(), closing(on_threads(tasks, threads)) as finished:
        for outcome in finished:
            outcomes.append(outcome)
            progress(1)
    of_folds, of_sweeps = outcomes[: len(closed)], outcomes[len(closed) :]
    return of_folds, of_sweeps or of_folds


def interval(right: int, count: int) -> tuple[float, float]:
    """Wilson's interval for a share."""
    middle = (right + DEVIATIONS**2 / 2) / (count + DEVIATIONS**2)
    half = DEVIATIONS * (right * (count - right) / count + DEVIATIONS**2 / 4) ** 0.5 / (count + DEVIATIONS**2)
    return max(middle - half, 0.0), min(middle + half, 1.0)


def _closed(faces: LabelledFaces, folds: list[Fold], answers: list[Answers], classifiers: Sequence[str]) -> Record:
    tested = np.concatenate([fold.test for fold in folds])
    scored = {}
    for classifier in classifiers:
        named = np.concatenate([answer.predictions[classifier] for answer in answers])
        wrong = sorted(
            (face, person) for face, person in zip(tested.tolist(), named, strict=True) if person != faces.labels[face]
        )
        scored[classifier] = {
            "accuracy": (len(tested) - len(wrong)) / len(tested),
            "interval": list(interval(len(tested) - len(wrong), len(tested))),
            "seconds_per_fold": float(np.mean([answer.naming_seconds[classifier] for answer in answers])),
            "confusions": [
                {"face": faces.origins[face], "is": faces.names[faces.labels[face]], "named": faces.names[person]}
                for face, person in wrong
            ],
        }
    return {
        "dimensions": round(float(np.median([answer.width for answer in answers]))),
        "fit_seconds_per_fold": float(np.mean([answer.fit_seconds for answer in answers])),
        "classifiers": scored,
    }


def _by_components(folds: list[Fold], answers: list[Answers | str]) -> list[list[float]]:
    """Pairs of a number of components and the nearest neighbour's accuracy with so many."""
    curves = [answer.right_by_components for answer in answers if not isinstance(answer, str)]
    if len(curves) < len(folds):
        return []
    right = Counter[int]()
    most = min(max(curve) for curve in curves)  # folds of unequal size end at slightly different numbers
    for curve in curves:
        right.update({count: number for count, number in curve.items() if count < most} | {most: curve[max(curve)]})
    tested = sum(len(fold.test) for fold in folds)
    return [[count, right[count] / tested] for count in sorted(right)]
