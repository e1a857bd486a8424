"""Trains the landmark regressions to agree with YuNet, also where a face is harshly lit, cut tight or covered."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.covers import covered
from streamfaces.faces.detection.base import SEARCH_LANDMARKS, SEARCH_SIDE
from streamfaces.faces.detection.yunet import YuNet
from streamfaces.faces.geometry import TEMPLATE, Detection, moved, similarity, warp
from streamfaces.faces.landmarks import FROM_LANDMARKS, VIEWS, LandmarkStage, guess_for_cropped, mirrored

LFW_GUESS = Detection((0, 0, 1, 1), (TEMPLATE - (55.5, 51.6)) * 1.2 + (85, 73))
MARGIN = 24
CANVAS = 112 + 2 * MARGIN
BARE_EXAMPLES, COVERED_EXAMPLES = 10, 6  # of each photo

type Example = tuple[np.ndarray, np.ndarray, np.ndarray]  # a picture, its true landmarks, and a guess at them


def landmark_regressions(photos: list[Path]) -> list[np.ndarray]:
    random, detector = np.random.default_rng(0), YuNet()
    shadings = [_shading(random) for _ in range(300)]
    examples, under_covers = [], []
    for photo in photos:
        image = cv2.imread(str(photo))
        rough = _detected(detector, image, LFW_GUESS.landmarks)
        if rough is None or (truth := _detected(detector, image, rough)) is None:
            continue
        upright = similarity(truth, TEMPLATE + MARGIN)
        face = warp(image[..., 0].copy(), upright, CANVAS), moved(truth, upright)
        examples += [_example(*perhaps_mirrored(*face, random), shadings, random) for _ in range(BARE_EXAMPLES)]
        for _ in range(COVERED_EXAMPLES):
            picture, landmarks = perhaps_mirrored(*face, random)
            picture = covered(picture, random, MARGIN)
            guess = _detected(detector, cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR), shaken(landmarks, 1, random))
            under_covers += [] if guess is None else [(picture, landmarks, guess)]

    regressions = []
    for stage, view in enumerate(VIEWS):
        if stage in FROM_LANDMARKS:  # these also start from a detector's landmarks, which err in other ways
            examples = [(*known, shaken(guess, 1 / (stage - 1), random)) for *known, guess in examples]
        if stage == FROM_LANDMARKS[0]:
            examples += under_covers
        images, truths, guesses = zip(*examples, strict=True)
        descriptions, transforms = view.look(images, guesses)
        regressions.append(regression_of(view, descriptions, transforms, truths))
        guesses = view.corrected(descriptions, transforms, regressions[-1])
        examples = list(zip(images, truths, guesses, strict=True))
    return regressions


def regression_of(
    view: LandmarkStage, descriptions: np.ndarray, transforms: Sequence[np.ndarray], truths: Sequence[np.ndarray]
) -> np.ndarray:
    """From what a stage has seen of each face to the errors of its landmarks."""
    errors = [moved(truth, to_view) - view.landmarks for truth, to_view in zip(truths, transforms, strict=True)]
    return ridge(descriptions, np.array(errors, np.float32).reshape(-1, 10))


def _detected(detector: YuNet, image: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
    to_window = similarity(guess, SEARCH_LANDMARKS)
    found = detector.central(warp(image, to_window, SEARCH_SIDE))
    return moved(found.landmarks, cv2.invertAffineTransform(to_window)) if found else None


def perhaps_mirrored(
    image: np.ndarray, landmarks: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    return (image[:, ::-1], mirrored(landmarks, CANVAS)) if random.random() < 0.5 else (image, landmarks)


def ridge(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    sizes = np.linalg.norm(outputs, axis=1, keepdims=True)
    weights = 1 / np.maximum(sizes / np.median(sizes), 1)  # lost faces must not lead
    centre, offset = inputs.mean(axis=0), np.average(outputs, 0, weights[:, 0] ** 2)
    inputs = (inputs - centre) * weights
    penalty = 0.002 * len(inputs) * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ ((outputs - offset) * weights))
    return np.vstack([slopes, offset - centre @ slopes]).astype(np.float32)


def shaken(landmarks: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    angle, scale = random.normal(0, 3 * strength), random.normal(1, 0.05 * strength)
    turn = cv2.getRotationMatrix2D(landmarks.mean(axis=0).tolist(), angle, scale)
    return moved(landmarks, turn) + random.normal(0, 2 * strength, 2)


def _example(image: np.ndarray, truth: np.ndarray, shadings: list[np.ndarray], random: np.random.Generator) -> Example:
    """An upright face, perhaps harshly lit or cut tight, with a rough guess at its landmarks."""
    if random.random() < 0.25:
        lit = image * shadings[random.integers(len(shadings))] * random.uniform(0.3, 1.2)
        image = (lit + random.normal(random.uniform(0, 8), random.uniform(0, 1.5), lit.shape)).clip(0, 255)
    side, stretch = np.exp(random.uniform(np.log(60), np.log(128))), np.exp(random.uniform(0, 0.13))
    width, height = int(side / stretch), int(side * stretch)
    left = max(int(random.normal(79.5, 4) - width / 2), 0)
    top = max(int(random.normal(87, 5) - (side - 92) * 0.2 - height / 2), 0)
    guess = guess_for_cropped(height, width)
    if random.random() < 0.6:
        image, truth = image[top : top + height, left : left + width], truth - (left, top)
    else:
        guess += (left, top)
    tilt = cv2.getRotationMatrix2D(guess.mean(axis=0).tolist(), random.normal(0, 7), 1)
    return image.astype(np.uint8, order="C"), truth, moved(guess, tilt)


def _shading(random: np.random.Generator) -> np.ndarray:
    """One lamp's light and shadows on a crude head: an ellipsoid with a nose, eye sockets and lips."""
    y, x = np.mgrid[:CANVAS, :CANVAS] - MARGIN
    relief = 45 * np.sqrt(np.maximum(1 - ((x - 55.5) / 46) ** 2 - ((y - 58) / 75) ** 2, 0))
    bumps = [
        (13, 55.5, 70, 5.5, 6),
        (7, 55.5, 58, 3.5, 9),
        (-6, 38, 51, 8, 5),
        (-6, 73, 51, 8, 5),
        (3, 55.5, 91, 11, 5),
    ]
    for rise, across, down, width, height in bumps:
        relief += rise * np.exp(-0.5 * (((x - across) / width) ** 2 + ((y - down) / height) ** 2))
    azimuth, elevation = np.clip(random.normal((0, -0.2), (1.1, 0.6)), (-2, -1.4), (2, 1.4))
    lamp = np.array([np.sin(azimuth), np.tan(elevation), np.cos(azimuth)]) * np.cos(elevation)
    slope_down, slope_across = np.gradient(relief)
    normals = np.dstack([-slope_across, -slope_down, np.ones_like(relief)])
    light = np.maximum(normals @ lamp, 0) / np.linalg.norm(normals, axis=2)
    for step in range(2, 40, 2):
        towards = cv2.warpAffine(relief, np.column_stack([np.eye(2), -step * lamp[:2]]), relief.shape)
        light *= towards < relief + step * lamp[2] + 1
    return cv2.GaussianBlur(light, (0, 0), 1) + random.uniform(0.01, 0.15)
