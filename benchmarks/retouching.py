"""Teaches the retoucher on faces with drawn covers. Each of its steps learns from the results of those before."""

from collections.abc import Iterator
from copy import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.covers import Random, with_cover
from benchmarks.landmarks import CANVAS, LFW_GUESS, MARGIN, perhaps_mirrored, regression_of, ridge, shaken
from streamfaces.faces.crops import CROP_SIDE, grey
from streamfaces.faces.detection.detector import FaceDetector
from streamfaces.faces.geometry import TEMPLATE, Detection, moved, similarity, warp
from streamfaces.faces.retouching import GUESSED_FROM, LANDMARK_VIEW, LOG_LEVELS, Retoucher, clues_of
from streamfaces.model.creation import new_model

COVERS_PER_PHOTO = 4
GUESS_SIDE = 28
PIXELS_PER_FACE = 60
COVERED_FROM = 0.15  # of a pixel; a trace of the edge does more harm than a pixel too many that is painted over
LANDMARK_STAGES = 2


class Example(NamedTuple):
    face: np.ndarray  # a grey crop, as the detector has aligned it
    hidden: np.ndarray  # the truth, as are the landmarks
    landmarks: np.ndarray
    cover: np.ndarray  # what the independent components say that it adds, as coefficients of the starter
    coefficients: np.ndarray  # of the whole face


def retoucher_of(photos: list[Path]) -> Retoucher:
    random, finder = np.random.default_rng(0), FaceDetector("yunet")
    images = (cv2.imread(str(photo)) for photo in photos)
    found = [(grey(image), face.landmarks) for image in images if (face := finder.near(image, LFW_GUESS))]
    bare = [warp(image, similarity(landmarks, TEMPLATE), CROP_SIDE) for image, landmarks in found]
    average = np.mean([cv2.LUT(face, LOG_LEVELS) for face in bare], axis=0)
    usual_view = LANDMARK_VIEW.look(bare, [TEMPLATE] * len(bare))[0].mean(axis=0)

    examples, not_yet = list(_examples(found * COVERS_PER_PHOTO, finder, random)), np.zeros(0)
    retoucher = Retoucher((average + average[:, ::-1]) / 2, usual_view, _guesses(examples), not_yet, not_yet)
    retoucher = replace(retoucher, clue_weights=_clue_weights(retoucher, examples, random))
    return replace(retoucher, regressions=_regressions(retoucher, examples, random))


def _examples(found: list[tuple[np.ndarray, np.ndarray]], finder: FaceDetector, random: Random) -> Iterator[Example]:
    """Those of the covered faces that the detector finds, and whose cover the independent components notice."""
    model = new_model(network="none")
    leading, covers = model.basis.space.truncated(GUESSED_FROM), model.matcher.metric.usual.covers
    for image, landmarks in found:
        upright = similarity(landmarks, TEMPLATE + MARGIN)
        picture, truth = perhaps_mirrored(warp(image, upright, CANVAS), moved(landmarks, upright), random)
        picture, hidden = with_cover(picture, random, MARGIN)
        guess = Detection(LFW_GUESS.box, shaken(truth, 1, random))
        if detected := finder.near(cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), guess):
            to_crop = similarity(detected.landmarks, TEMPLATE)
            face, hidden = (warp(part, to_crop, CROP_SIDE) for part in (picture, hidden))
            row = model.features(face[None])[0]
            added, worn = covers.on(row - leading.mean)
            if worn:
                yield Example(face, hidden, moved(truth, to_crop), leading.components @ added, leading.project(row))


def _guesses(examples: list[Example]) -> np.ndarray:
    """Whole faces are among the inputs, so that the map also fits the components that a later refresh finds."""
    size = (GUESS_SIDE, GUESS_SIDE)
    maps = [cv2.resize(example.hidden, size, interpolation=cv2.INTER_AREA).ravel() for example in examples]
    inputs = [example.cover for example in examples] + [example.coefficients for example in examples]
    return ridge(np.array(inputs), np.array(maps * 2)).reshape(-1, *size)


def _clue_weights(retoucher: Retoucher, examples: list[Example], random: Random) -> np.ndarray:
    clues, truths = [], []
    for example in examples:
        down, across = random.integers(CROP_SIDE, size=(2, PIXELS_PER_FACE))
        clues.append(clues_of(example.face, retoucher.guessed(example.cover))[:, down, across].T)
        truths.append(example.hidden[down, across] > COVERED_FROM)
    fitted = LogisticRegression(solver="newton-cholesky").fit(np.vstack(clues, dtype=float), np.hstack(truths))
    return np.append(fitted.coef_, fitted.intercept_).astype(np.float32)


def _regressions(retoucher: Retoucher, examples: list[Example], random: Random) -> np.ndarray:
    """Each face starts twice: about where the detector put it, and anywhere near the truth."""
    hidden = [retoucher.traced(example.face, retoucher.guessed(example.cover)) for example in examples]
    faces = [retoucher.painted_over(example.face, part) for example, part in zip(examples, hidden, strict=True)]
    truths, regressions = [example.landmarks for example in examples], []
    guesses = [shaken(TEMPLATE, 0.5, random) for _ in truths] + [shaken(truth, 1, random) for truth in truths]
    for _ in range(LANDMARK_STAGES):
        descriptions, transforms = retoucher.look(faces * 2, hidden * 2, guesses)
        regressions.append(regression_of(LANDMARK_VIEW, descriptions, transforms, truths * 2))
        corrected = LANDMARK_VIEW.corrected(descriptions, transforms, regressions[-1])
        guesses = [shaken(guess, 0.5, random) for guess in corrected]
    return np.array(regressions)
